package scheduler

import (
	"slices"
	"sync"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// maxRuns is how many runs may be without an outcome before webhooks are refused. Schedules are never
	// refused, because each has at most one run.
	maxRuns = 1000
	// sendAhead is how many more runs are sent to the bridge than can run at once. Each of them renews a
	// lease and a ticket in the permit pool while it waits, and so adds to the cost of people's turns.
	sendAhead = 32
)

// A runQueue holds the runs that have no outcome yet, oldest first, and decides when each is sent to the
// bridge. It lives in memory: a new leader builds it again from the receipts.
type runQueue struct {
	manifest func() *manifest.Manifest

	mu   sync.Mutex
	runs []*queuedRun
}

// A queuedRun implements [connector.Slot].
type queuedRun struct {
	queue *runQueue
	job   *pb.Job
	ready chan struct{}
	state runState // guarded by the queue
	// awaitsApproval is guarded by the queue too.
	awaitsApproval bool
}

type runState int

const (
	held     runState = iota // The run has not been sent to the bridge.
	sent                     // The run is on its way to the permit pool.
	admitted                 // The run has a permit, or waits for one.
)

func newRunQueue(current func() *manifest.Manifest) *runQueue { return &runQueue{manifest: current} }

func (q *runQueue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.runs)
}

// countHeld returns how many runs have not been sent to the bridge.
func (q *runQueue) countHeld() (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, run := range q.runs {
		if run.state == held {
			n++
		}
	}
	return n
}

func (q *runQueue) add(job *pb.Job) *queuedRun {
	run := &queuedRun{queue: q, job: job, ready: make(chan struct{})}
	q.change(func() { q.runs = append(q.runs, run) })
	return run
}

// recheck applies an edit of the manifest's limits.
func (q *runQueue) recheck() { q.change(func() {}) }

// change applies an edit, and then sends the next run if there is room for it.
func (q *runQueue) change(edit func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	edit()
	for run := q.nextLocked(); run != nil; run = q.nextLocked() {
		run.state = sent
		if admission.HasCondition(q.manifest(), run.job) {
			run.state = admitted // Its program may take 30 s, and the runs behind it must not wait for that.
		}
		close(run.ready)
	}
}

// nextLocked returns the run to send now, or nil. Runs are sent one at a time, so that they reach the
// permit pool in order. The runs that wait for their agent's own limit take no room from other agents,
// and those that wait for an approval take no room at all.
func (q *runQueue) nextLocked() *queuedRun {
	m := q.manifest()
	room := m.Limits.Concurrency + sendAhead
	agentOf := func(run *queuedRun) string { return admission.AgentOfJob(m, run.job) }
	used, byAgent := 0, map[string]int{}
	for _, run := range q.runs {
		if run.state == sent {
			return nil
		}
		if run.state == admitted && !run.awaitsApproval {
			agent := agentOf(run)
			byAgent[agent]++
			if limit, limited := m.Limits.AgentConcurrency[agent]; !limited || byAgent[agent] <= limit {
				used++
			}
		}
	}
	if used >= room {
		return nil
	}
	for _, run := range q.runs {
		if run.state == held && byAgent[agentOf(run)] < room {
			return run
		}
	}
	return nil
}

func (r *queuedRun) Ready() <-chan struct{} { return r.ready }

func (r *queuedRun) Admitted() { r.queue.change(func() { r.state = admitted }) }

func (r *queuedRun) AwaitsApproval(waits bool) { r.queue.change(func() { r.awaitsApproval = waits }) }

func (r *queuedRun) Release() {
	r.queue.change(func() {
		r.queue.runs = slices.DeleteFunc(r.queue.runs, func(run *queuedRun) bool { return run == r })
	})
}

// isTextReminder reports whether a run needs no agent.
func isTextReminder(job *pb.Job) bool { return job.GetReminder() != nil && !job.Reminder.Task }

// An immediateSlot is the [connector.Slot] of a run that takes no permit, and so waits for no other run.
type immediateSlot struct{}

func (immediateSlot) Ready() <-chan struct{} {
	ready := make(chan struct{})
	close(ready)
	return ready
}

func (immediateSlot) Admitted()           {}
func (immediateSlot) Release()            {}
func (immediateSlot) AwaitsApproval(bool) {}
