// Package executor runs turns: it claims each one, runs it through claude, and
// stores its outcome. It also runs the inbound handlers, because it is the only
// service that has the workspace's files.
//
// An assignment arrives in executor.execute, in serve.go, and goes to inbound.go or
// to runner.go. For a turn, turn.go gets a process from internal/session, stream.go
// follows claude's events, internal/decision decides the calls that need an
// approver, and reply.go builds the outcome. A turn waits for its approvers in
// wait.go, checkpoint.go lets it be parked meanwhile, and resume.go continues it.
package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/chat/voice"
	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/permit"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

// Options are what an executor needs to know besides the manifest.
type Options struct {
	// CacheDir holds transcripts and attachments, and may be shared between
	// executors. The default is "executor" in the workspace's state folder.
	CacheDir string
	// Others returns the other workspaces in this process, whose secrets this
	// one's children must not get. It may be nil.
	Others func() []*manifest.Manifest
	// Tag limits the executor to the turns that ask for it by that tag.
	Tag string
	// Allow holds the tool surfaces' grants.
	Allow []string
	// MCPServers holds the tool surfaces' servers, in the form of .mcp.json.
	MCPServers map[string]json.RawMessage
	// NoSpares turns off pre-started processes, for a short-lived command.
	NoSpares bool
	// QuietGaps logs the sandbox's lesser gaps at the info level, for a command that a person runs often.
	QuietGaps bool
	// Kind, if set, overrides the manifest's.
	Kind manifest.ExecutorKind

	// Tests shorten these. Zero is the default.
	handlerTimeout, monitorInterval, retryWindow, transcribeTimeout time.Duration
	// managedDir is where a test keeps its managed settings.
	managedDir string
	// landlockABI, if set, makes a test use no later version of Landlock.
	landlockABI *int
}

type executor struct {
	env      *service.Runtime
	tag      string
	store    *store.Store
	recorder *record.Recorder
	changed  signal // raised when the executor's capacity changes
	diskFull atomic.Bool

	slots    *slots
	cache    *session.Cache
	sessions *session.Pool
	mcp      *mcpHealth
	planner  *planner
	turns    *claudeRunner
	handlers *inboundHandlers
}

// Run serves turns until ctx ends. Running turns then get env.Drain to finish,
// and no child process is left when it returns.
func Run(ctx context.Context, env *service.Runtime, o Options) (err error) {
	e := &executor{env: env, tag: o.Tag, changed: newSignal()}
	e.mcp = &mcpHealth{log: env.Log, hide: env.Secrets.Hide, changed: e.changed}
	e.planner = &planner{env: env, options: o, mcp: e.mcp, gaps: gapLog{log: env.Log, quiet: o.QuietGaps}}
	m := env.Manifest.Current()
	if err := e.checkWorkspace(ctx, m); err != nil {
		return err
	}
	e.cache, err = openCache(env, o.CacheDir)
	if err != nil {
		return err
	}
	defer e.cache.Close()
	e.planner.cacheDir = e.cache.Root()
	e.store, err = store.Open(ctx, env.Bus)
	if err != nil {
		return err
	}
	e.recorder, err = record.NewRecorder(env)
	if err != nil {
		return err
	}
	permits, err := permit.Open(env.Bus, e.store, func() manifest.Limits { return env.Manifest.Current().Limits })
	if err != nil {
		return err
	}
	defer permits.Close()
	supervisor, err := proctree.NewSupervisor()
	if err != nil {
		return err
	}
	defer supervisor.Close()

	limits := o.limits(m.Executor)
	e.slots = newSlots(limits.Slots, e.changed)
	e.sessions = session.NewPool(session.Config{
		Transcripts: e.store.Transcripts, Cache: e.cache, Supervisor: supervisor, Limits: limits,
		Manifest: env.Manifest.Current, Plan: e.planner.plan, OnChange: e.changed.raise, Log: env.Log,
	})
	defer e.sessions.Close()
	e.createRunners(o, permits, supervisor, limits)
	reportGates(env)
	env.Health.ReportCredentials(func() bool {
		return Credentials(env.Root, env.Manifest.Current(), env.Environ) != ""
	})
	return e.serve(ctx)
}

// createRunners creates what runs turns and what runs inbound handlers. The stores and the pool of sessions
// must be open.
func (e *executor) createRunners(
	o Options, permits *permit.Pool, supervisor *proctree.Supervisor, limits manifest.Executor,
) {
	env, programs := e.env, &programRunner{planner: e.planner, cache: e.cache, supervisor: supervisor}
	e.turns = &claudeRunner{
		manifest: env.Manifest.Current, hide: env.Secrets.Hide, bus: env.Bus, permits: permits,
		planner: e.planner, sessions: e.sessions, metrics: newMetrics(env.Metrics, e.sessions),
		requests: approval.Requests{Store: e.store, Bus: env.Bus}, limits: limits,
		retryWindow: cmp.Or(o.retryWindow, defaultRetryWindow),
		transcriber: &transcriber{env: env, programs: programs, timeout: cmp.Or(o.transcribeTimeout, voice.Timeout)},
	}
	e.handlers = &inboundHandlers{
		root: env.Root, manifest: env.Manifest.Current, planner: e.planner, programs: programs,
		timeout: cmp.Or(o.handlerTimeout, defaultHandlerTimeout), semaphore: make(chan struct{}, maxHandlerCommands),
	}
}

// limits applies the options to the manifest's limits.
func (o Options) limits(limits manifest.Executor) manifest.Executor {
	if cmp.Or(o.Kind, limits.Kind) == manifest.Oneshot {
		limits.MaxWarm, limits.Spares = 0, 0
	}
	if o.NoSpares {
		limits.Spares = 0
	}
	return limits
}

// checkWorkspace returns the errors that keep an executor from starting. It also
// registers the login's secrets, because an inbound handler could print one
// before any claude has started.
func (e *executor) checkWorkspace(ctx context.Context, m *manifest.Manifest) error {
	if err := gate.Check(e.env.Root, m); err != nil {
		return err
	}
	for _, agent := range append([]string{""}, m.AgentNames()...) {
		child, err := e.planner.childEnviron(m, agent)
		if err != nil {
			return err
		}
		for _, secret := range claude.FindLogin(e.env.Root, child, nil).Secrets() {
			e.env.Secrets.Add(secret)
		}
	}
	if err := e.planner.checkSandbox(m); err != nil {
		return err
	}
	// A missing claude only makes the executor unready, because inbound handlers do not need it.
	if _, err := e.planner.locator.Locate(ctx, e.env.Environ); errors.Is(err, claude.ErrTooOld) {
		return err
	}
	return nil
}

// openCache opens the cache in dir, or in the workspace's state folder if dir is empty.
func openCache(env *service.Runtime, dir string) (*session.Cache, error) {
	if dir == "" {
		state, err := workspace.OpenStateDir(env.Environ.Get, env.Manifest.Current().Name, env.Root)
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(state, "executor")
	}
	return session.OpenCache(dir, env.Root, env.Instance)
}
