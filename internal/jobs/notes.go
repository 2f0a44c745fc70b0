package jobs

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/openstation-dev/openstation/internal/note"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Notes is the scheduler's bucket of notes. A schedule's progress is stored under the schedule's name. Every
// other key has a "=", which no name can have.
type Notes = *store.Bucket[string, *pb.Note]

// A Note is a value that is stored as JSON. If nothing is stored, it has the zero value and revision zero.
type Note[T any] struct {
	Value T

	notes  Notes
	stored store.Entry[string, *pb.Note]
}

// readNote reads a note. If its JSON is unreadable, the error is store.ErrUnreadable, and the note that comes
// with that error has the zero value and can be saved.
func readNote[T any](ctx context.Context, notes Notes, key string) (*Note[T], error) {
	stored, err := notes.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	read := &Note[T]{notes: notes, stored: stored}
	if stored.Record != nil {
		if err := json.Unmarshal([]byte(stored.Record.Value), &read.Value); err != nil {
			read.Value = *new(T)
			return read, fmt.Errorf("%w: the note %s: %w", store.ErrUnreadable, key, err)
		}
	}
	return read, nil
}

// Exists reports whether the note is stored.
func (n *Note[T]) Exists() bool { return n.stored.Record != nil }

// Save stores the value. The error is store.ErrConflict if someone else has written the note since it was read.
func (n *Note[T]) Save(ctx context.Context) error {
	record, err := note.Replace(n.stored.Record, n.Value)
	if err != nil {
		return err
	}
	revision, err := n.notes.Put(ctx, n.stored.Key, record, n.stored.Revision)
	if err == nil {
		n.stored.Record, n.stored.Revision = record, revision
	}
	return err
}

// noteKeys returns the keys of all stored notes.
func noteKeys(ctx context.Context, notes Notes) (keys []string, err error) {
	all, err := notes.Select(ctx, func(*pb.Note) bool { return true })
	for _, entry := range all {
		keys = append(keys, entry.Key)
	}
	return keys, err
}

// Delete removes a stored note. Its errors are those of Save.
func (n *Note[T]) Delete(ctx context.Context) error { return n.notes.Delete(ctx, n.stored) }
