package store_test

import (
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// This test fails for a new field of Outcome, so that its author decides whether `forget` keeps it.
func TestWithoutTextDropsOnlyTheFieldsThatHoldText(t *testing.T) {
	t.Parallel()
	kept := store.WithoutText(&pb.Outcome{
		Status: pb.Status_STATUS_ANSWERED, Text: "text", Buttons: []*pb.Button{{}}, Files: []*pb.File{{}}, Agent: "a",
		CostUsd: 1, Calls: []*pb.ToolCall{{}}, Stops: "1", Earlier: []*pb.Passage{{}}, MergedInto: "2",
		Drops: []string{"3"}, RecordedAs: "4", CostEstimated: true, Heard: []*pb.Heard{{}},
		Silence: pb.Silence_SILENCE_NO_REPLY, PostOf: "5", AddsSignInLink: true,
	}).ProtoReflect()
	var dropped []protoreflect.Name
	for i, fields := 0, kept.Descriptor().Fields(); i < fields.Len(); i++ {
		if !kept.Has(fields.Get(i)) {
			dropped = append(dropped, fields.Get(i).Name())
		}
	}
	// adds_sign_in_link stands for text that the bridge adds later.
	testkit.Equal(t, dropped,
		[]protoreflect.Name{"text", "buttons", "files", "calls", "earlier", "heard", "adds_sign_in_link"})
}
