package chaos

import (
	"slices"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
)

// A size says how much a run does, and over how long.
type size struct {
	messages, faults int
	span             time.Duration
	// restarts is how many times every process is ended and started again, besides the faults.
	restarts    int
	concurrency int
	// spares is how many processes each executor starts in advance for each agent.
	spares int
	// race is set if the binaries have the race detector.
	race bool
	// Most turns work for up to this long.
	work time.Duration
	// In the conversations that have approvers, one message in askOneIn makes a call that needs approval.
	askOneIn  int
	timeScale float64
}

const (
	shortSeed = 1

	fullMessages = 20_000
	fullFaults   = 400
	fullSpan     = 14 * time.Minute
)

// short has each kind of fault once. It keeps the timers of production, because its binaries have the race
// detector and can stall for seconds on a loaded machine.
var short = size{
	messages: 240, faults: len(clusterFaults) + len(serveFaults), span: 30 * time.Second, restarts: 1, concurrency: 10,
	spares: 1, race: true, work: time.Second, askOneIn: 5, timeScale: 1,
}

// longSize returns the size of any other run. Its timers are halved, so that the services spend less of the
// run waiting for leases to expire.
func longSize(messages, faults int, span time.Duration) size {
	return size{
		messages: max(messages, short.messages), faults: max(faults, short.faults), span: max(span, short.span),
		restarts: 1 + int(span/(5*time.Minute)), concurrency: 16, work: 300 * time.Millisecond, askOneIn: 25,
		timeScale: 0.5,
	}
}

// A deployment is one way of running the services, with its share of a run's size.
type deployment struct {
	name string
	// members are in the stack's order.
	members []stack.Kind
	kinds   []faultKind
	size
}

var (
	serviceKinds  = []stack.Kind{stack.Telegram, stack.Bridge, stack.Turnrunner, stack.Executor, stack.Scheduler}
	clusterFaults = slices.Concat(
		faultKinds(serviceKinds, kill, pause, restart, stall, disconnect),
		faultKinds([]stack.Kind{stack.NATS}, kill, pause, restart, fillDisk),
		[]faultKind{{stack.Executor, fillDisk}, {workspaceKind, breakGate}},
	)
	serveFaults = faultKinds([]stack.Kind{stack.Serve}, kill, pause, restart, fillDisk)
)

func faultKinds(kinds []stack.Kind, actions ...action) (all []faultKind) {
	for _, kind := range kinds {
		for _, a := range actions {
			all = append(all, faultKind{kind, a})
		}
	}
	return all
}

// deployments divides a run between a process per service and `serve`. The two run at the same time.
func (s size) deployments() []deployment {
	cluster := deployment{name: "cluster", kinds: clusterFaults, size: s, members: []stack.Kind{
		stack.NATS, stack.NATS, stack.NATS, stack.Telegram, stack.Telegram, stack.Bridge, stack.Bridge,
		stack.Turnrunner, stack.Turnrunner, stack.Executor, stack.Executor, stack.Executor,
		stack.Scheduler, stack.Scheduler,
	}}
	serve := deployment{name: "serve", kinds: serveFaults, size: s, members: []stack.Kind{stack.Serve}}
	serve.messages, serve.faults = s.messages*2/5, s.faults*len(serveFaults)/short.faults
	cluster.messages, cluster.faults = s.messages-serve.messages, s.faults-serve.faults
	// The race detector would also slow the embedded server, which on a loaded machine then stalls for longer
	// than a lease. The cluster's binaries have the same services. They have no spares, to save CPU.
	serve.race, cluster.spares = false, 0
	return []deployment{cluster, serve}
}

// conversations returns how many there are. None has more than 25 messages, so a run's time and memory are
// linear in its messages.
func (d deployment) conversations() int {
	each := min(25, max(4, int(d.span/(7*time.Second))))
	return max(closingConversations, (d.messages+each-1)/each)
}

// withoutDisks returns the deployment with a pause in place of each full disk.
func (d deployment) withoutDisks() deployment {
	d.kinds = slices.Clone(d.kinds)
	for i, kind := range d.kinds {
		if kind.Action == fillDisk {
			d.kinds[i].Action = pause
		}
	}
	return d
}
