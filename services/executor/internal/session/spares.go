package session

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/services/executor/internal/panics"
)

const (
	// Starting claude takes most of a second of processor time, which would slow
	// the turn that took a spare. So the replacement starts refillAfterTake after
	// that turn began, or refillAfterTurn after it ended.
	refillAfterTake = 3 * time.Second
	refillAfterTurn = 100 * time.Millisecond
	// recheckInterval is how often spares that are dead or out of date are replaced.
	recheckInterval = 10 * time.Second
)

// spares are processes that are pre-started for new sessions. Every agent gets
// the same number. If max_warm does not allow that, the agents that most
// recently needed a spare come first.
type spares struct {
	launcher        launcher
	manifest        func() *manifest.Manifest
	plan            func(context.Context, *manifest.Manifest, string) (*Plan, error)
	onChange        func()
	log             *slog.Logger
	perAgent, total int

	refillTimer *time.Timer
	cancel      context.CancelFunc
	refilling   sync.WaitGroup

	mu           sync.Mutex
	available    []*spare
	recentAgents []string          // the agent that last asked for a spare is first
	failedPlans  map[string]string // by agent, the fingerprint of a plan that did not start
}

type spare struct {
	process *Process
	agent   string
	ready   bool
}

func startSpares(config Config, l launcher) *spares {
	ctx, cancel := context.WithCancel(context.Background())
	sp := &spares{
		launcher: l, manifest: config.Manifest, plan: config.Plan, onChange: config.OnChange, log: config.Log,
		perAgent: config.Limits.Spares, total: max(config.Limits.Spares, config.Limits.MaxWarm),
		refillTimer: time.NewTimer(0), cancel: cancel, failedPlans: map[string]string{},
	}
	if sp.perAgent > 0 {
		sp.refilling.Go(func() { sp.runRefills(ctx) })
	}
	return sp
}

// stop ends every spare. It may be called more than once.
func (sp *spares) stop() {
	sp.cancel()
	sp.refilling.Wait()
	sp.discard(func(*spare) bool { return true })
}

// count returns how many spares are ready.
func (sp *spares) count() (ready int) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for _, s := range sp.available {
		if s.ready {
			ready++
		}
	}
	return ready
}

func (sp *spares) attachmentDirs() (dirs []string) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for _, s := range sp.available {
		dirs = append(dirs, s.process.AttachmentsDir())
	}
	return dirs
}

// take returns a spare that matches the plan and may still be starting, or nil.
// In both cases the caller calls turnEnded when its turn is over.
func (sp *spares) take(agent string, plan *Plan) *Process {
	sp.refillTimer.Reset(refillAfterTake)
	sp.mu.Lock()
	defer sp.mu.Unlock()
	others := slices.DeleteFunc(sp.recentAgents, func(name string) bool { return name == agent })
	sp.recentAgents = slices.Insert(others, 0, agent)
	delete(sp.failedPlans, agent)
	for i, s := range sp.available {
		if s.agent == agent && s.process.matchesPlan(plan) {
			sp.available = slices.Delete(sp.available, i, i+1)
			return s.process
		}
	}
	return nil
}

func (sp *spares) turnEnded() { sp.refillTimer.Reset(refillAfterTurn) }

func (sp *spares) runRefills(ctx context.Context) {
	for {
		select {
		case <-sp.refillTimer.C:
		case <-ctx.Done():
			return
		}
		sp.refillTimer.Reset(recheckInterval)
		// A refill plans and launches as a turn does, so the same bug can panic in
		// both. Catch logs the panic, and the next refill tries again.
		_ = panics.Catch(sp.log, func() error {
			sp.refill(ctx)
			return nil
		})
	}
}

// refill discards the spares that no turn could use, and starts one that is
// missing. It starts only one, to leave processor time for turns.
func (sp *spares) refill(ctx context.Context) {
	m := sp.manifest()
	agents := sp.agentsToPrestart(m)
	plans := map[string]*Plan{}
	for _, agent := range agents {
		// If planning fails, the agent gets no spare, and its turns report the error.
		plans[agent], _ = sp.plan(ctx, m, agent)
	}
	sp.discard(func(s *spare) bool { return plans[s.agent] == nil || !s.process.matchesPlan(plans[s.agent]) })
	for _, agent := range agents {
		if plan := plans[agent]; plan != nil && sp.needsSpare(agent, plan) {
			sp.add(ctx, agent, plan)
			return
		}
	}
}

// agentsToPrestart returns as many agents as there is room to keep spares for.
func (sp *spares) agentsToPrestart(m *manifest.Manifest) []string {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	var agents []string
	for _, agent := range slices.Concat(sp.recentAgents, m.AgentNames()) {
		_, exists := m.Agents[agent]
		if exists && !slices.Contains(agents, agent) && len(agents) < sp.total/sp.perAgent {
			agents = append(agents, agent)
		}
	}
	return agents
}

func (sp *spares) needsSpare(agent string, plan *Plan) bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	count := 0
	for _, s := range sp.available {
		if s.agent == agent {
			count++
		}
	}
	return count < sp.perAgent && sp.failedPlans[agent] != plan.fingerprint
}

// add launches a spare and waits until it is ready. A turn may take the spare
// before then, which is still faster than a launch of its own.
func (sp *spares) add(ctx context.Context, agent string, plan *Plan) {
	dir := sp.launcher.cache.newSessionDir()
	process, err := sp.launcher.launchNew(plan, dir)
	s := &spare{process: process, agent: agent}
	if err == nil {
		sp.mu.Lock()
		sp.available = append(sp.available, s)
		sp.mu.Unlock()
		err = process.Ready(ctx)
	} else {
		removeDir(dir)
	}
	if err != nil && ctx.Err() == nil {
		sp.log.Warn("a spare process did not start", "agent", agent, "error", err)
	}

	sp.mu.Lock()
	s.ready = err == nil
	if !s.ready {
		sp.failedPlans[agent] = plan.fingerprint
	}
	taken := process != nil && !slices.Contains(sp.available, s)
	sp.mu.Unlock()
	if err != nil {
		sp.discard(func(other *spare) bool { return other == s })
	}
	sp.onChange()
	// If a turn took the spare, take has already scheduled the next refill.
	if !taken {
		sp.refillTimer.Reset(0)
	}
}

// discard stops the spares that match. It waits for them after it has released
// the mutex, so that take is not blocked meanwhile.
func (sp *spares) discard(matches func(*spare) bool) {
	var stopping sync.WaitGroup
	defer stopping.Wait()
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.available = slices.DeleteFunc(sp.available, func(s *spare) bool {
		if !matches(s) {
			return false
		}
		stopping.Go(func() {
			s.process.Close()
			removeDir(s.process.session.Dir)
		})
		return true
	})
}
