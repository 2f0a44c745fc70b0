package chaos

import (
	"slices"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/bus"
)

// An action is what a fault does to a process.
type action string

const (
	kill       action = "kill"       // SIGKILL, and a new process later
	pause      action = "pause"      // SIGSTOP, and SIGCONT later
	restart    action = "restart"    // SIGTERM, and a new process once it has gone
	stall      action = "stall"      // Its connection to NATS stays open, and passes no bytes.
	disconnect action = "disconnect" // Its connection to NATS is closed, and so is each new one.
	fillDisk   action = "full disk"  // Writes to its disk fail with ENOSPC.
	breakGate  action = "broken gate"
)

// workspaceKind is the target of a fault that harms no process.
const workspaceKind stack.Kind = "workspace"

// A faultKind is an action on a kind of process.
type faultKind struct {
	Kind   stack.Kind
	Action action
}

func (k faultKind) String() string { return string(k.Kind) + " " + string(k.Action) }

func (k faultKind) isPartition() bool { return k.Action == stall || k.Action == disconnect }

func (k faultKind) endsProcess() bool { return k.Action == kill || k.Action == restart }

// harmsStorage reports whether the fault can keep every service from reading and writing.
func (k faultKind) harmsStorage() bool { return k.Kind == stack.NATS || k.Kind == stack.Serve }

// failsReadiness reports whether the process goes on answering /readyz, and must say that it cannot work.
func (k faultKind) failsReadiness() bool {
	return k.isPartition() || k.Action == fillDisk && k.Kind != stack.NATS
}

// A fault is an action that was carried out.
type fault struct {
	faultKind
	PID int
	// End is when the process had ended or, for another action, when the harm was undone.
	Start, End time.Time
	// Ready is when the process, or its replacement, was ready again. It is zero if it never was.
	Ready time.Time
	// TookEffect is set if the harm was seen: the process ended, did not answer, lost bytes or failed a write.
	TookEffect bool
	// Probes are the requests to /readyz during the fault.
	Probes []probe
}

// A probe is one request to /readyz. Its status is zero if it got no answer.
type probe struct {
	Sent   time.Time
	Status int
	Body   string
}

func (h history) timing() bus.Timing { return bus.DefaultTiming().Scaled(h.TimeScale) }

// faultDuring reports whether a fault that matches can have had an effect between two times. An effect
// lasts until the process is ready again and its leases have expired.
func (h history) faultDuring(from, to time.Time, matches func(fault) bool) bool {
	lease := bus.DefaultTiming().LeaseTTL // Shorter timers do not shorten an election in NATS.
	return slices.ContainsFunc(h.Faults, func(f fault) bool {
		return !f.Start.After(to) && (f.End.Add(2*lease).After(from) || f.Ready.Add(lease).After(from)) && matches(f)
	})
}

func (h history) storageFaultDuring(from, to time.Time) bool {
	return h.faultDuring(from, to, fault.harmsStorage)
}

// deliveryFaultDuring reports whether a connector can have failed to note a part that it had sent.
func (h history) deliveryFaultDuring(from, to time.Time) bool {
	return h.faultDuring(from, to, func(f fault) bool { return f.harmsStorage() || f.Kind == stack.Telegram })
}
