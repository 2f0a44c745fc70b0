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
type Bucket[K ~string, M proto.Message] struct {
	stream *stream
	kv     jetstream.KeyValue
}

// An Entry is a record with the revision that a conditional write needs. A
// key that is not there has a nil record and revision zero.
type Entry[K ~string, M proto.Message] struct {
	Key      K
	Record   M
	Revision uint64
}

func openBucket[K ~string, M proto.Message](
	ctx context.Context, o opener, config jetstream.StreamConfig,
) (*Bucket[K, M], error) {
	s, err := o.open(ctx, config)
	if err != nil {
		return nil, err
	}
	b := &Bucket[K, M]{stream: s}
	return b, s.retry(ctx, func(ctx context.Context) (err error) {
		b.kv, err = s.js.KeyValue(ctx, strings.TrimPrefix(config.Name, bucketPrefix))
		return err
	})
}

// Get reads a key from the stream's leader.
func (b *Bucket[K, M]) Get(ctx context.Context, key K) (Entry[K, M], error) {
	entry, err := b.latest(ctx, key)
	if !entry.Record.ProtoReflect().IsValid() {
		entry.Revision = 0
	}
	return entry, err
}

// latest is Get, except that a deleted key has the revision of its delete marker. A write at that revision
// takes one request, whereas a write at revision zero would take three.
func (b *Bucket[K, M]) latest(ctx context.Context, key K) (Entry[K, M], error) {
	if !isValidKey(string(key)) {
		return Entry[K, M]{}, jetstream.ErrInvalidKey
	}
	var found *jetstream.RawStreamMsg
	err := b.stream.retry(ctx, func(ctx context.Context) (err error) {
		found, err = b.stream.handle.GetLastMsgForSubject(ctx, b.subject(key))
		return err
	})
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return Entry[K, M]{Key: key}, nil
	case err != nil:
		return Entry[K, M]{}, err
	case found.Header.Get(operationHeader) != "":
		return Entry[K, M]{Key: key, Revision: found.Sequence}, nil
	}
	return b.entry(key, found.Data, found.Sequence)
}

// operationHeader is the header that NATS clients put on a delete marker.
const operationHeader = "KV-Operation"

// isValidKey reports whether a key has only the characters that NATS allows. That excludes wildcards, with
// which a read could return another key's record.
func isValidKey(key string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-/_=."
	return key != "" && strings.Trim(key, allowed) == "" && !strings.Contains("."+key+".", "..")
}

func (b *Bucket[K, M]) entry(key K, data []byte, revision uint64) (Entry[K, M], error) {
	record, err := decode[M](data)
	if err != nil {
		return Entry[K, M]{}, fmt.Errorf("%s in %s: %w", key, b.kv.Bucket(), err)
	}
	return Entry[K, M]{Key: key, Record: record, Revision: revision}, nil
}

// Put writes a record if the key is still at revision, and returns the new revision. Revision zero
// requires that the key does not exist. Otherwise the error is ErrConflict.
func (b *Bucket[K, M]) Put(ctx context.Context, key K, record M, revision uint64) (written uint64, err error) {
	data, err := encode(record)
	if err != nil {
		return 0, err
	}
	for attempts := 0; ; {
		err = b.stream.write(ctx, func(ctx context.Context) (err error) {
			attempts++
			if revision == 0 {
				written, err = b.kv.Create(ctx, string(key), data)
			} else {
				written, err = b.kv.Update(ctx, string(key), data, revision)
			}
			return err
		})
		if !isConflict(err) {
			return written, err
		} else if attempts == 1 {
			return 0, ErrConflict
		}
		// The conflict may be with our own earlier attempt, whose answer was lost. On a
		// cluster that attempt may still be in flight, and not yet visible to a read.
		switch now, err := b.latest(ctx, key); {
		case err != nil:
			return 0, err
		case now.Revision == revision, revision == 0 && !now.Record.ProtoReflect().IsValid():
			_ = backoff.Sleep(ctx, 10*time.Millisecond) // If ctx ends, the next attempt says so.
		case proto.Equal(now.Record, record):
			return now.Revision, nil
		default:
			return 0, ErrConflict
		}
	}
}

// Set replaces the whole record at key, including any fields that this release does not know. To
// change part of a record, use Change or Update.
func (b *Bucket[K, M]) Set(ctx context.Context, key K, record M) error {
	data, err := encode(record)
	if err != nil {
		return err
	}
	return b.stream.write(ctx, func(ctx context.Context) error {
		_, err := b.kv.Put(ctx, string(key), data)
		return err
	})
}

// Change reads a key and writes the record that edit returns. It starts again if someone else wrote in
// between, and returns the record that is stored in the end.
//
// The edit function gets a copy of the record, or nil if there is none. It should modify and return
// that copy, so that fields from a newer release are kept. If it returns nil, nothing is written.
func (b *Bucket[K, M]) Change(ctx context.Context, key K, edit func(current M) M) (M, error) {
	current, err := b.latest(ctx, key)
	if err != nil {
		return current.Record, err
	}
	return b.changeFrom(ctx, current, edit)
}

// changeFrom is Change for a caller that has read or written the entry before. It reads the key only after
// a conflict. If edit returns nil, the result may therefore be outdated.
func (b *Bucket[K, M]) changeFrom(ctx context.Context, current Entry[K, M], edit func(current M) M) (M, error) {
	for {
		next := edit(proto.CloneOf(current.Record))
		if !next.ProtoReflect().IsValid() {
			return current.Record, nil
		}
		_, err := b.Put(ctx, current.Key, next, current.Revision)
		if !errors.Is(err, ErrConflict) {
			return next, err
		}
		if current, err = b.latest(ctx, current.Key); err != nil {
			return current.Record, err
		}
	}
}

// Update edits the record at key, or an empty record if there is none, and stores the result.
// It tries to create the record first, which saves a read for a key that is usually new.
func (b *Bucket[K, M]) Update(ctx context.Context, key K, edit func(M)) error {
	var none M
	fresh := orEmpty(none)
	edit(fresh)
	if _, err := b.Put(ctx, key, fresh, 0); !errors.Is(err, ErrConflict) {
		return err
	}
	_, err := b.Change(ctx, key, func(record M) M {
		record = orEmpty(record)
		edit(record)
		return record
	})
	return err
}

// orEmpty returns record, or a new empty record if it is nil.
func orEmpty[M proto.Message](record M) M {
	if record.ProtoReflect().IsValid() {
		return record
	}
	return record.ProtoReflect().New().Interface().(M)
}

// Delete removes an entry that has not changed since it was read. Otherwise
// the error is ErrConflict.
func (b *Bucket[K, M]) Delete(ctx context.Context, entry Entry[K, M]) error {
	err := b.stream.write(ctx, func(ctx context.Context) error {
		return b.kv.Delete(ctx, string(entry.Key), jetstream.LastRevision(entry.Revision))
	})
	if isConflict(err) {
		return ErrConflict
	}
	return err
}

// Select lists the entries that keep accepts, in no particular order. A record
// that cannot be read is logged and left where it is.
func (b *Bucket[K, M]) Select(ctx context.Context, keep func(M) bool) ([]Entry[K, M], error) {
	return b.selectUnder(ctx, "", keep)
}

// selectUnder is Select for the keys that start with group, which is empty or ends in a dot.
func (b *Bucket[K, M]) selectUnder(ctx context.Context, group string, keep func(M) bool) ([]Entry[K, M], error) {
	prefix := b.subject("")
	kept := map[K]Entry[K, M]{}
	err := b.stream.replay(ctx, prefix+group+">", 0, func(msg *jetstream.RawStreamMsg) error {
		key := K(strings.TrimPrefix(msg.Subject, prefix))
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

func (b *Bucket[K, M]) subject(key K) string { return "$KV." + b.kv.Bucket() + "." + string(key) }
