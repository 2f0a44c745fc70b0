package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"google.golang.org/protobuf/proto"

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
	note := &Note[T]{notes: notes, stored: stored}
	if stored.Record != nil {
		if err := json.Unmarshal([]byte(stored.Record.Value), &note.Value); err != nil {
			note.Value = *new(T)
			return note, fmt.Errorf("%w: the note %s: %w", store.ErrUnreadable, key, err)
		}
	}
	return note, nil
}

// Exists reports whether the note is stored.
func (n *Note[T]) Exists() bool { return n.stored.Record != nil }

// Save stores the value. The error is store.ErrConflict if someone else has written the note since it was read.
func (n *Note[T]) Save(ctx context.Context) error {
	encoded, err := n.encode()
	if err != nil {
		return err
	}
	record := proto.CloneOf(cmp.Or(n.stored.Record, &pb.Note{})) // The copy keeps the fields of a newer release.
	record.Value = string(encoded)
	revision, err := n.notes.Put(ctx, n.stored.Key, record, n.stored.Revision)
	if err == nil {
		n.stored.Record, n.stored.Revision = record, revision
	}
	return err
}

// encode returns the value's JSON, with the stored fields that only a newer release knows.
func (n *Note[T]) encode() ([]byte, error) {
	stored := []byte(n.stored.Record.GetValue())
	var known T
	fields := map[string]json.RawMessage{}
	if json.Unmarshal(stored, &known) != nil || json.Unmarshal(stored, &fields) != nil || fields == nil {
		return json.Marshal(n.Value) // A new or unreadable note has no fields to keep.
	}
	old, err := fieldsOf(known)
	if err != nil {
		return nil, err
	}
	current, err := fieldsOf(n.Value)
	if err != nil {
		return nil, err
	}
	for name := range old {
		delete(fields, name)
	}
	maps.Copy(fields, current)
	return json.Marshal(fields)
}

func fieldsOf[T any](value T) (fields map[string]json.RawMessage, err error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &fields)
	}
	return fields, err
}

// noteKeys returns the keys of all stored notes.
func noteKeys(ctx context.Context, notes Notes) (keys []string, err error) {
	all, err := notes.Select(ctx, func(*pb.Note) bool { return true })
	for _, note := range all {
		keys = append(keys, note.Key)
	}
	return keys, err
}

// Delete removes a stored note. Its errors are those of Save.
func (n *Note[T]) Delete(ctx context.Context) error { return n.notes.Delete(ctx, n.stored) }
