package store

import (
	"context"
	"errors"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// ErrNotHeld means that a lease or a permit has expired or passed to another.
var ErrNotHeld = errors.New("no longer held")

// Leases give a key to one holder at a time, until LeaseTTL after the last
// renewal. A conversation's holder is a turn id, not a process, so any process
// that works on the turn can renew or release its lease.
type Leases[Key, Holder ~string] struct {
	bucket *Bucket[Key, *pb.Lease]
	// renewals is the same bucket, with a higher limit on the writes in flight.
	renewals *Bucket[Key, *pb.Lease]
}

// LeaderKey returns the key of the lease that the leader of a connector, or of the scheduler, holds.
func LeaderKey(connector string) string { return "connector." + connector }

// maxLeaseChanges is how many leases a service acquires or releases at a time. It is lower than maxInFlight,
// so that most of a slow disk's time goes to renewals. A late change delays a turn, but a late renewal ends one.
const maxLeaseChanges = 4

func openLeases[Key, Holder ~string](ctx context.Context, o opener) (Leases[Key, Holder], error) {
	renewals, err := openBucket[Key, *pb.Lease](ctx, o, o.settings.leases())
	if err != nil {
		return Leases[Key, Holder]{}, err
	}
	changes := *renewals.stream
	changes.reads, changes.writes = newInFlight(), make(inFlight, maxLeaseChanges)
	return Leases[Key, Holder]{bucket: &Bucket[Key, *pb.Lease]{stream: &changes, kv: renewals.kv}, renewals: renewals}, nil
}

// Acquire takes a free lease, or renews it for its holder, and returns who
// holds it now.
func (l Leases[Key, Holder]) Acquire(ctx context.Context, key Key, holder Holder) (Holder, error) {
	return l.acquire(ctx, key, holder, func() {})
}

func (l Leases[Key, Holder]) acquire(ctx context.Context, key Key, holder Holder, beforeWrite func()) (Holder, error) {
	lease, err := l.bucket.Change(ctx, key, func(current *pb.Lease) *pb.Lease {
		if current != nil && current.Holder != string(holder) {
			return nil
		}
		beforeWrite()
		lease := orEmpty(current)
		lease.Holder = string(holder)
		return lease
	})
	return Holder(lease.GetHolder()), err
}

// Renew extends a lease, or fails with ErrNotHeld.
func (l Leases[Key, Holder]) Renew(ctx context.Context, key Key, holder Holder) error {
	entry, err := l.held(ctx, key, holder)
	if err != nil {
		return err
	}
	if _, err := l.renewals.Put(ctx, key, entry.Record, entry.Revision); !errors.Is(err, ErrConflict) {
		return err
	}
	// If the holder is still the same, another process has renewed the lease since the first read. That
	// counts as this renewal, so two processes that work on one turn cannot keep each other from renewing.
	_, err = l.held(ctx, key, holder)
	return err
}

// held reads a lease, and fails with ErrNotHeld unless holder has it.
func (l Leases[Key, Holder]) held(ctx context.Context, key Key, holder Holder) (Entry[Key, *pb.Lease], error) {
	entry, err := l.renewals.Get(ctx, key)
	if err == nil && entry.Record.GetHolder() != string(holder) {
		err = ErrNotHeld
	}
	return entry, err
}

// Release frees a lease if holder still has it.
func (l Leases[Key, Holder]) Release(ctx context.Context, key Key, holder Holder) error {
	for {
		entry, err := l.bucket.Get(ctx, key)
		if err != nil || entry.Record.GetHolder() != string(holder) {
			return err
		}
		if err := l.bucket.Delete(ctx, entry); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// Holder returns who holds a lease, or "" if it is free.
func (l Leases[Key, Holder]) Holder(ctx context.Context, key Key) (Holder, error) {
	entry, err := l.bucket.Get(ctx, key)
	return Holder(entry.Record.GetHolder()), err
}

// Ping fails unless JetStream answers before ctx ends.
func (l Leases[Key, Holder]) Ping(ctx context.Context) error {
	_, err := l.Holder(ctx, "ping")
	return err
}
