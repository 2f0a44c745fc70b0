package turnrunner

import (
	"testing"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An executor announces a free slot before its outcome arrives.
func TestAnAnswerWakesTheTurnsThatWaitForItsSlot(t *testing.T) {
	for _, answered := range []bool{true, false} {
		r := &executorRegistry{executors: map[string]*executor{}, changed: make(chan struct{})}
		assignment := &pb.Assignment{Turn: &pb.Turn{}}
		call := r.beginCall("only")
		r.onAnnouncement(&pb.Capacity{Instance: "only", Slots: 1})
		waiting := r.view(assignment.Turn, false)
		if len(waiting.candidates) != 0 {
			t.Fatalf("%q is offered a turn while its one slot is taken", waiting.candidates)
		}

		call.end(answered)
		var woken bool
		select {
		case <-waiting.changed:
			woken = true
		default:
		}
		if free := r.view(assignment.Turn, false).candidates; woken != answered || len(free) != 1 {
			t.Errorf("after a call with answered=%t: woken=%t, candidates %q", answered, woken, free)
		}
	}
}
