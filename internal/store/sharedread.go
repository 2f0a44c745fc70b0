package store

import (
	"context"
	"sync/atomic"

	"google.golang.org/protobuf/proto"
)

// A SharedRead reads one key for many callers, with one request at a time. A caller only ever gets the result
// of a request that was sent after its call began, so the result is as fresh as that of its own would be.
// It is for a record that every turn reads.
type SharedRead[M proto.Message] struct {
	read func(context.Context) (M, error)
	// started counts the requests that have been sent.
	started atomic.Uint64
	// latest is a lock, and holds the last result while it is free.
	latest chan numbered[M]
}

// A numbered record is the result of the request with that number.
type numbered[M proto.Message] struct {
	number uint64
	record M
}

// NewSharedRead returns a SharedRead of a bucket's key.
func NewSharedRead[M proto.Message](bucket *Bucket[string, M], key string) *SharedRead[M] {
	return newSharedRead(func(ctx context.Context) (M, error) {
		entry, err := bucket.Get(ctx, key)
		return entry.Record, err
	})
}

func newSharedRead[M proto.Message](read func(context.Context) (M, error)) *SharedRead[M] {
	s := &SharedRead[M]{read: read, latest: make(chan numbered[M], 1)}
	s.latest <- numbered[M]{}
	return s
}

// Get returns the record, or nil if there is none. Other callers may have the same one, so do not modify it.
func (s *SharedRead[M]) Get(ctx context.Context) (none M, _ error) {
	earlier := s.started.Load()
	var latest numbered[M]
	select {
	case latest = <-s.latest:
		defer func() { s.latest <- latest }()
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	if latest.number <= earlier {
		number := s.started.Add(1)
		record, err := s.read(ctx)
		if err != nil {
			return none, err
		}
		latest = numbered[M]{number, record}
	}
	return latest.record, nil
}
