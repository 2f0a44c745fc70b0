package turnrunner

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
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

func TestAnExecutorWithAFullDiskGetsTurnsOnlyIfThereIsNoOther(t *testing.T) {
	r := &executorRegistry{executors: map[string]*executor{}, changed: make(chan struct{})}
	candidates := func() []string { return r.view(&pb.Turn{Session: "s"}, false).candidates }
	r.onAnnouncement(&pb.Capacity{Instance: "full", Slots: 1, DiskFull: true, Warm: []string{"s"}})
	testkit.Equal(t, candidates(), []string{"full"}, "the candidates with no other executor")
	r.onAnnouncement(&pb.Capacity{Instance: "other", Slots: 1})
	testkit.Equal(t, candidates(), []string{"other"}, "the candidates beside a free executor")
	r.onAnnouncement(&pb.Capacity{Instance: "other", Slots: 1, Running: 1})
	testkit.Equal(t, len(candidates()), 0, "the candidates beside a busy executor")
	r.onAnnouncement(&pb.Capacity{Instance: "other", Slots: 1, Draining: true})
	testkit.Equal(t, candidates(), []string{"full"}, "the candidates beside an executor that is stopping")
}
