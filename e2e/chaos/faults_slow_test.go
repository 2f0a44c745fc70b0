//go:build slow

package chaos

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	// waitingAtRestart is how many parkable requests must be waiting before every process is restarted.
	waitingAtRestart = 2
	probeInterval    = 250 * time.Millisecond
	// probeTimeout is longer than the time that /readyz gives its own checks.
	probeTimeout = 3 * time.Second
)

// await polls a condition until it holds, the timeout passes or ctx ends. It reports whether the condition held.
func await(ctx context.Context, timeout, interval time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for !holds() {
		if backoff.Sleep(ctx, interval) != nil {
			return false
		}
	}
	return true
}

// restartAll ends every process and then starts them all again, once some requests wait. No other fault
// is under way meanwhile.
func (s *runner) restartAll(ctx context.Context, planned plannedFault) (faults []fault, down time.Time) {
	s.until(ctx, planned.at)
	s.faulting.Lock()
	defer s.faulting.Unlock()
	began := time.Now()
	// If too few requests come, the restart goes ahead, and the report shows how many waited through it.
	waiting, patience := &s.audience.undecided, 15*time.Second
	if planned.at == firstRestart {
		waiting, patience = &s.audience.awaitingRestart, time.Minute
		defer close(s.audience.restarted)
	}
	await(ctx, patience, 10*time.Millisecond, func() bool { return waiting.Load() >= waitingAtRestart })

	faults = make([]fault, len(s.Members))
	var all sync.WaitGroup
	// This is the order in which an operator stops them.
	for _, kinds := range [][]stack.Kind{{stack.Executor, stack.Serve}, serviceKinds, {stack.NATS}} {
		for i, m := range s.Members {
			if slices.Contains(kinds, m.Kind) && faults[i].Kind == "" {
				faults[i] = s.newFault(m, planned.action)
				all.Go(func() { s.end(ctx, m, &faults[i]) })
			}
		}
		all.Wait()
	}
	down = time.Now()
	for _, m := range s.Members {
		m.Start()
	}
	for i, m := range s.Members {
		all.Go(func() { faults[i].Ready = s.awaitReady(ctx, m) })
	}
	all.Wait()
	s.postponed += time.Since(began)
	return faults, down
}

// injectFaults injects each planned fault, and returns once the last has been undone.
func (s *runner) injectFaults(
	ctx context.Context, planned []plannedFault, inject func(plannedFault) fault,
) (faults []fault) {
	for _, next := range planned {
		s.beginFault(ctx, next.at)
		faults = append(faults, inject(next))
		s.faulting.RUnlock()
		s.progress.faults.Add(1)
	}
	return faults
}

// beginFault waits for a fault's time, and returns with s.faulting held for reading. A restart of all
// postpones the later faults, which would otherwise all come at once.
func (s *runner) beginFault(ctx context.Context, at time.Duration) {
	for {
		s.faulting.RLock()
		due := at + s.postponed
		if time.Since(s.began) >= due || ctx.Err() != nil {
			return
		}
		s.faulting.RUnlock()
		s.until(ctx, due)
	}
}

func (s *runner) newFault(m *stack.Member, a action) fault {
	if m.Exited() {
		s.t.Errorf("the %s with pid %d ended by itself", m.Kind, m.Pid)
	}
	return fault{faultKind: faultKind{m.Kind, a}, PID: m.Pid, Start: time.Now()}
}

// inject harms a member for the planned time, and returns once it is ready again.
func (s *runner) inject(ctx context.Context, m *stack.Member, planned plannedFault) fault {
	f := s.newFault(m, planned.action)
	switch f.Action {
	case kill, restart:
		s.end(ctx, m, &f)
		_ = backoff.Sleep(ctx, planned.lasts)
		if m.Kind == stack.Executor {
			s.gate.RLock()
			defer s.gate.RUnlock()
		}
		m.Start()
	case pause:
		m.Freeze()
		_ = backoff.Sleep(ctx, planned.lasts)
		// A node has no /readyz, and nothing can ignore SIGSTOP.
		status, _ := m.Readiness(probeInterval)
		f.TookEffect = !m.Exited() && (status == 0 || m.Kind == stack.NATS)
		m.Thaw()
		f.End = time.Now()
	case stall, disconnect:
		map[action]func(){stall: m.Proxy.Stall, disconnect: m.Proxy.Disconnect}[f.Action]()
		s.probe(ctx, m, planned, &f, m.Proxy.Affected)
		m.Proxy.Restore()
		f.End = time.Now()
	case fillDisk:
		s.fillDisk(ctx, m, planned, &f)
	}
	f.Ready = s.awaitReady(ctx, m)
	return f
}

// end ends a member's process with the fault's signal.
func (s *runner) end(ctx context.Context, m *stack.Member, f *fault) {
	f.TookEffect = !m.Exited()
	if f.Action == restart {
		s.terminate(ctx, m)
	}
	m.Kill()
	f.End = time.Now()
}

func (s *runner) terminate(ctx context.Context, m *stack.Member) {
	_ = m.Signal(syscall.SIGTERM) // It fails only if the process has ended.
	if !await(ctx, servicetest.Timeout, 10*time.Millisecond, m.Exited) && ctx.Err() == nil {
		s.t.Errorf("the %s with pid %d did not stop after SIGTERM", m.Kind, m.Pid)
	}
}

// probe asks /readyz again and again for as long as a fault is to last. A failed probe does not show that
// the fault took effect, because another fault may be its cause.
func (s *runner) probe(ctx context.Context, m *stack.Member, planned plannedFault, f *fault, tookEffect func() bool) {
	await(ctx, servicetest.Timeout, probeInterval, func() bool {
		p := probe{Sent: time.Now()}
		p.Status, p.Body = m.Readiness(probeTimeout)
		f.Probes = append(f.Probes, p)
		isJudged := p.isUnready() || p.Status != 0 && p.Sent.Sub(f.Start) >= unreadyWithin
		f.TookEffect = tookEffect()
		return time.Since(f.Start) >= planned.lasts && (isJudged && f.TookEffect || !planned.awaitsEffect)
	})
}

func (s *runner) fillDisk(ctx context.Context, m *stack.Member, planned plannedFault, f *fault) {
	logged := len(m.Log())
	makeRoom, err := m.Disk.Fill()
	if err != nil {
		s.t.Errorf("fill the disk of the %s: %v", m.Kind, err)
		f.End = time.Now()
		return
	}
	writeFailed := func() bool { return strings.Contains(m.Log()[logged:], "no space left on device") }
	if m.Kind == stack.NATS {
		_ = backoff.Sleep(ctx, planned.lasts)
		await(ctx, 30*time.Second, probeInterval, func() bool { return writeFailed() || !planned.awaitsEffect })
		f.TookEffect = writeFailed()
	} else {
		s.probe(ctx, m, planned, f, func() bool {
			return writeFailed() || slices.ContainsFunc(f.Probes, func(p probe) bool {
				return strings.Contains(p.Body, "is full")
			})
		})
	}
	if err := makeRoom(); err != nil {
		s.t.Errorf("make room on the disk of the %s: %v", m.Kind, err)
	}
	if m.Kind == stack.NATS { // The operator of an external server has to do this.
		s.terminate(ctx, m)
		m.Kill()
		m.Start()
	}
	f.End = time.Now()
}

// breakGate makes the gatedAgent's gate invalid, and sends that agent a message. It repairs the gate once
// that message has a reply, or after the timeout.
func (s *runner) breakGate(ctx context.Context, timeout time.Duration) fault {
	s.gated.awaitReplies(ctx)
	s.gate.Lock()
	defer s.gate.Unlock()
	valid := s.workspace.Read(gateFile)
	s.workspace.Write(gateFile, valid[:len(valid)/2])
	f := fault{faultKind: faultKind{workspaceKind, breakGate}, Start: time.Now(), TookEffect: true}
	s.gated.sendGated()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s.gated.awaitReplies(ctx)
	s.workspace.Write(gateFile, valid)
	f.End, f.Ready = time.Now(), time.Now()
	return f
}

// awaitReady returns when a member became ready, or the zero time if it did not.
func (s *runner) awaitReady(ctx context.Context, m *stack.Member) (ready time.Time) {
	await(ctx, servicetest.Timeout, probeInterval, func() bool {
		if status, _ := m.Readiness(probeTimeout); status == http.StatusOK {
			ready = time.Now()
		}
		return !ready.IsZero() || m.Exited()
	})
	return ready
}
