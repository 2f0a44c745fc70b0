package scheduler

import (
	"slices"
	"testing"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// newTestQueue returns a queue with room for 35 runs, and a function that adds runs of a trigger to it.
func newTestQueue() (q *runQueue, add func(trigger string, n int) []*queuedRun) {
	m := &manifest.Manifest{
		Triggers: map[string]manifest.Trigger{
			"code": {Job: manifest.Job{Agent: "coder"}},
			"ci":   {Job: manifest.Job{Agent: "helper"}},
			"mail": {Job: manifest.Job{Agent: "clerk"}},
		},
		Limits: manifest.Limits{Concurrency: 3, AgentConcurrency: map[string]int{"coder": 1}},
	}
	q = newRunQueue(func() *manifest.Manifest { return m })
	return q, func(trigger string, n int) (runs []*queuedRun) {
		for range n {
			runs = append(runs, q.add(&pb.Job{Name: &pb.Job_Trigger{Trigger: trigger}}))
		}
		return runs
	}
}

func isReady(run *queuedRun) bool {
	select {
	case <-run.Ready():
		return true
	default:
		return false
	}
}

// admit reports each ready run as admitted, in order, and returns how many there were.
func admit(runs []*queuedRun) (n int) {
	for _, run := range runs {
		if isReady(run) {
			run.Admitted()
			n++
		}
	}
	return n
}

func TestRunsAreSentOneAtATimeAndInOrder(t *testing.T) {
	q, add := newTestQueue()
	runs := slices.Concat(add("ci", 50), add("mail", 50))
	if !isReady(runs[0]) || isReady(runs[1]) {
		t.Fatal("only the first run may be sent before it is admitted")
	}
	for i, run := range runs {
		if got, want := admit(runs), min(i+35, 100); got != want || !isReady(runs[want-1]) {
			t.Fatalf("with %d runs ended, %d have been sent, want the first %d", i, got, want)
		}
		run.Release()
	}
	if q.length() != 0 {
		t.Errorf("%d runs are left", q.length())
	}
}

func TestRunsThatWaitForTheirAgentTakeNoRoomFromOthers(t *testing.T) {
	_, add := newTestQueue()
	limited, others := add("code", 100), add("ci", 100)
	if coder, helper := admit(limited), admit(others); coder != 35 || helper != 34 {
		t.Errorf("%d runs of the coder and %d others were sent, want 35 and 34", coder, helper)
	}
}

func TestRunsThatWaitForApprovalTakeNoRoom(t *testing.T) {
	_, add := newTestQueue()
	runs := add("ci", 100)
	admit(runs)
	for _, run := range runs[:10] {
		run.AwaitsApproval(true)
	}
	if got := admit(runs); got != 45 {
		t.Errorf("with 10 runs waiting for approval, %d were sent, want 45", got)
	}
	runs[0].AwaitsApproval(false)
	runs[20].Release()
	if got := admit(runs); got != 45 {
		t.Errorf("after one run went on and one ended, %d were sent, want 45", got)
	}
}

func TestAChatIsNotToldThatARunWaits(t *testing.T) {
	reply := connector.Reply{Outcome: &pb.Outcome{Text: "Your message is in line."}, WaitNotice: true}
	if parts := new(scheduler).Parts(reply); len(parts) > 0 {
		t.Errorf("the notice has %d parts", len(parts))
	}
}

func TestASlowWhenProgramHoldsUpNoOtherRun(t *testing.T) {
	q, add := newTestQueue()
	q.manifest().Schedules = map[string]manifest.Schedule{
		"orders": {When: []string{"check"}, Job: manifest.Job{Agent: "clerk"}},
	}
	checking := q.add(&pb.Job{Name: &pb.Job_Schedule{Schedule: "orders"}})
	behind := add("ci", 2)
	testkit.Equal(t, []bool{isReady(checking), isReady(behind[0]), isReady(behind[1])}, []bool{true, true, false})
}
