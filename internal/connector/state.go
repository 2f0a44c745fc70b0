package connector

import (
	"context"
	"encoding/json"

	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A StateBucket holds what a connector remembers. Each value is JSON.
type StateBucket = store.Bucket[string, *pb.Note]

// DecodeState returns the zero value for a missing record.
func DecodeState[T any](note *pb.Note) (value T) {
	_ = json.Unmarshal([]byte(note.GetValue()), &value)
	return value
}

// GetState reads a value, or returns the zero value if there is none.
func GetState[T any](ctx context.Context, state *StateBucket, key string) (T, error) {
	entry, err := state.Get(ctx, key)
	return DecodeState[T](entry.Record), err
}

// ChangeState edits a value, and stores it if it has changed.
func ChangeState[T any](ctx context.Context, state *StateBucket, key string, edit func(*T)) error {
	_, err := state.Change(ctx, key, func(note *pb.Note) *pb.Note {
		value := DecodeState[T](note)
		before, _ := json.Marshal(value) // The stored types hold nothing that could fail.
		edit(&value)
		after, _ := json.Marshal(value)
		if string(after) == string(before) {
			return nil
		}
		return &pb.Note{Value: string(after)}
	})
	return err
}
