package connector

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/openstation-dev/openstation/internal/note"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A StateBucket holds what a connector remembers. Each value is JSON.
type StateBucket = store.Bucket[string, *pb.Note]

// DecodeState returns the zero value for a missing record.
func DecodeState[T any](stored *pb.Note) (value T) {
	_ = json.Unmarshal([]byte(stored.GetValue()), &value)
	return value
}

// GetState reads a value, or returns the zero value if there is none.
func GetState[T any](ctx context.Context, state *StateBucket, key string) (T, error) {
	entry, err := state.Get(ctx, key)
	return DecodeState[T](entry.Record), err
}

// SetState stores a value. It keeps the stored fields that only a newer release knows.
func SetState[T any](ctx context.Context, state *StateBucket, key string, value T) error {
	return writeState(ctx, state, key, func(*pb.Note) (T, bool) { return value, true })
}

// ChangeState edits a value, and stores it as [SetState] does if it has changed.
func ChangeState[T any](ctx context.Context, state *StateBucket, key string, edit func(*T)) error {
	return writeState(ctx, state, key, func(stored *pb.Note) (T, bool) {
		value := DecodeState[T](stored)
		before, _ := json.Marshal(value) // The stored types hold nothing that could fail.
		edit(&value)
		after, _ := json.Marshal(value)
		return value, string(after) != string(before)
	})
}

func writeState[T any](
	ctx context.Context, state *StateBucket, key string, next func(stored *pb.Note) (value T, write bool),
) error {
	var encodeErr error
	_, err := state.Change(ctx, key, func(stored *pb.Note) (record *pb.Note) {
		if value, write := next(stored); write {
			record, encodeErr = note.Replace(stored, value)
		}
		return record
	})
	return cmp.Or(encodeErr, err)
}
