package jobs

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestANoteKeepsOnlyTheStoredFieldsThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	for stored, want := range map[string]string{
		`{"key":"old","remark":"cleared","later":[1]}`: `{"key":"new","later":[1]}`,
		`{"key":7,"later":[1]}`:                        `{"key":"new"}`,
		`null`:                                         `{"key":"new"}`,
		``:                                             `{"key":"new"}`,
	} {
		note := Note[TriggerRun]{Value: TriggerRun{Key: "new"}}
		note.stored.Record = &pb.Note{Value: stored}
		encoded, err := note.encode()
		if err != nil {
			t.Fatal(err)
		}
		testkit.Equal(t, string(encoded), want, stored)
	}
}
