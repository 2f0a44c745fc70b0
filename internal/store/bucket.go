package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/backoff"
)

// A Bucket is a key-value store of one kind of record. Its methods wait
// through an outage for as long as their context lasts.
type Bucket[M proto.Message] struct {
	stream *stream
	kv     jetstream.KeyValue
}

// An Entry is a record with the revision that a conditional write needs. A
// key that is not there has a nil record and revision zero.
type Entry[M proto.Message] struct {
	Key      string
	Record   M
	Revision uint64
}

// openBucket opens a bucket whose keys last for ttl after their last write, or
// for ever if that is zero.
func openBucket[M proto.Message](ctx context.Context, o opener, name string, ttl time.Duration) (*Bucket[M], error) {
	name = o.name(name)
	// The stream is spelt out because CreateKeyValue insists on direct reads, and
	// on roll-ups, with which the right to write one key would clear them all.
	s, err := o.open(ctx, jetstream.StreamConfig{
		Name:              "KV_" + name,
		Subjects:          []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: 1,
		MaxAge:            ttl,
		Discard:           jetstream.DiscardNew,
		DenyDelete:        true,
	})
	if err != nil {
		return nil, err
	}
	b := &Bucket[M]{stream: s}
	return b, s.retry(ctx, func(ctx context.Context) (err error) {
		b.kv, err = s.js.KeyValue(ctx, name)
		return err
	})
}

// Get reads a key from the stream's leader.
func (b *Bucket[M]) Get(ctx context.Context, key string) (Entry[M], error) {
	var found jetstream.KeyValueEntry
	err := b.stream.retry(ctx, func(ctx context.Context) (err error) {
		found, err = b.kv.Get(ctx, key)
		return err
	})
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return Entry[M]{Key: key}, nil
	} else if err != nil {
		return Entry[M]{}, err
	}
	return b.entry(key, found.Value(), found.Revision())
}

func (b *Bucket[M]) entry(key string, data []byte, revision uint64) (Entry[M], error) {
	record, err := decode[M](data)
	if err != nil {
		return Entry[M]{}, fmt.Errorf("%s in %s: %w", key, b.kv.Bucket(), err)
	}
	return Entry[M]{Key: key, Record: record, Revision: revision}, nil
}

// Put writes a key that is still at revision, or is not there if that is zero,
// and returns the new revision. Otherwise the error is ErrConflict.
func (b *Bucket[M]) Put(ctx context.Context, key string, record M, revision uint64) (written uint64, err error) {
	data, err := encode(record)
	if err != nil {
		return 0, err
	}
	for attempts := 0; ; {
		err = b.stream.retry(ctx, func(ctx context.Context) (err error) {
			if attempts++; revision == 0 {
				written, err = b.kv.Create(ctx, key, data)
			} else {
				written, err = b.kv.Update(ctx, key, data, revision)
			}
			return err
		})
		if !lostRace(err) {
			return written, err
		} else if attempts == 1 {
			return 0, ErrConflict
		}
		// An earlier attempt whose answer was lost may be what this one ran
		// into. On a cluster it may even be still in flight, and not yet show.
		switch now, err := b.Get(ctx, key); {
		case err != nil:
			return 0, err
		case now.Revision == revision:
			_ = backoff.Sleep(ctx, 10*time.Millisecond) // If ctx ends, the next attempt says so.
		case proto.Equal(now.Record, record):
			return now.Revision, nil
		default:
			return 0, ErrConflict
		}
	}
}

// Set writes a key whatever it holds.
func (b *Bucket[M]) Set(ctx context.Context, key string, record M) error {
	data, err := encode(record)
	if err != nil {
		return err
	}
	return b.stream.retry(ctx, func(ctx context.Context) error {
		_, err := b.kv.Put(ctx, key, data)
		return err
	})
}

// Change reads a key and writes what edit makes of it, starting again if
// someone else wrote in between. An edit that returns nil writes nothing.
// Change returns the record as it then stands.
func (b *Bucket[M]) Change(ctx context.Context, key string, edit func(current M) M) (M, error) {
	for {
		current, err := b.Get(ctx, key)
		if err != nil {
			return current.Record, err
		}
		next := edit(current.Record)
		if !next.ProtoReflect().IsValid() {
			return current.Record, nil
		}
		if _, err := b.Put(ctx, key, next, current.Revision); !errors.Is(err, ErrConflict) {
			return next, err
		}
	}
}

// Delete removes an entry that has not changed since it was read. Otherwise
// the error is ErrConflict.
func (b *Bucket[M]) Delete(ctx context.Context, entry Entry[M]) error {
	err := b.stream.retry(ctx, func(ctx context.Context) error {
		return b.kv.Delete(ctx, entry.Key, jetstream.LastRevision(entry.Revision))
	})
	if lostRace(err) {
		return ErrConflict
	}
	return err
}

// Select lists the entries that keep accepts, in no particular order. A record
// that cannot be read is logged and left where it is.
func (b *Bucket[M]) Select(ctx context.Context, keep func(M) bool) ([]Entry[M], error) {
	prefix := b.subject("")
	kept := map[string]Entry[M]{}
	err := b.stream.replay(ctx, prefix+">", 0, func(msg *jetstream.RawStreamMsg) error {
		key := strings.TrimPrefix(msg.Subject, prefix)
		delete(kept, key)
		if len(msg.Data) == 0 { // a delete marker
			return nil
		}
		if entry, err := b.entry(key, msg.Data, msg.Sequence); err != nil {
			b.stream.bus.Log.Error("skipped a stored record", "error", err)
		} else if keep(entry.Record) {
			kept[key] = entry
		}
		return nil
	})
	return slices.Collect(maps.Values(kept)), err
}

func (b *Bucket[M]) subject(key string) string { return "$KV." + b.kv.Bucket() + "." + key }
