package executor

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

// A planner works out how to launch claude for an agent, and which environment
// the executor's child processes get.
type planner struct {
	env      *service.Runtime
	options  Options
	cacheDir string
	mcp      *mcpHealth
	locator  claude.Locator
	gaps     gapLog
	gates    gate.Cache
}

// plan checks the workspace's files each time, so that an edit applies from the next turn.
func (pl *planner) plan(ctx context.Context, m *manifest.Manifest, agent string) (*session.Plan, error) {
	installed, err := pl.locator.Locate(ctx, pl.env.Environ)
	if errors.Is(err, claude.ErrTooOld) {
		return nil, fail(sayOldClaude, err)
	}
	if err != nil {
		return nil, fail(sayNoClaude, err)
	}
	env, err := pl.childEnviron(m, agent)
	if err != nil {
		return nil, err
	}
	extra := gate.Extra{Allow: pl.options.Allow, Deny: pl.restrictions(m, env)}
	if m.Executor.Sandbox.On() {
		extra.Home = pl.env.Environ.Get("HOME")
	}
	gates, policy, err := pl.gates.Compile(pl.env.Root, m, agent, extra)
	if err != nil {
		return nil, fail(sayBadGate, err)
	}
	var profile *sandbox.Profile
	if m.Executor.Sandbox.On() {
		login := claude.FindLogin(pl.env.Root, env, policy.Settings)
		var loginGaps []sandbox.Gap
		profile, loginGaps = newProfiles(gates, pl.env.Environ, pl.options).agent(agent, env, login)
		if err := pl.prepareProfile(m, profile, loginGaps...); err != nil {
			return nil, err
		}
	}
	observer := claude.Observer{
		Secret: pl.env.Secrets.Add, MCPServers: pl.mcp.update,
		Refused: logRefusals(pl.env.Log.With("agent", agent), pl.env.Secrets.Hide),
	}
	return session.NewPlan(&claude.Plan{
		Binary: installed.Path, Version: installed.Version, Workspace: pl.env.Root, Env: env, Policy: policy,
		MCPServers: pl.options.MCPServers, Ask: len(m.Agents[agent].Approvers) > 0,
		TurnTimeout: m.Limits.TurnTimeout, PauseAfterTools: m.WhenBusy(agent) == manifest.Steer,
		Sandbox: profile, Observer: observer, ToolServer: pl.toolServer(gates, agent),
		ManagedDir: pl.options.managedDir, MonitorInterval: pl.options.monitorInterval,
		Log: pl.env.Log,
	}), nil
}

// A pendingPlan is a turn's plan while it is being made. Its fields are valid after Wait.
type pendingPlan struct {
	sync.WaitGroup
	manifest *manifest.Manifest
	plan     *session.Plan
	err      error
}

// startPlanning reads the workspace in the background, so that the reading overlaps the claim's write.
func (r *claudeRunner) startPlanning(ctx context.Context, a *assignment) *pendingPlan {
	p, agent := &pendingPlan{manifest: r.manifest()}, a.turn.Agent
	p.Go(func() {
		ctx, cancel := a.slot.withCancel(ctx)
		defer cancel(nil)
		p.err = a.catchPanic(func() (err error) {
			p.plan, err = r.planner.plan(ctx, p.manifest, agent)
			return err
		})
	})
	return p
}

// childEnviron returns the environment of an agent's claude, or of inbound handlers if the agent
// is "". It also registers the Claude credentials in it as secrets, to keep them out of chats and logs.
func (pl *planner) childEnviron(m *manifest.Manifest, agent string) (workspace.Env, error) {
	var others []*manifest.Manifest
	if pl.options.Others != nil {
		others = pl.options.Others()
	}
	env, err := workspace.ChildEnv(pl.env.Environ, pl.env.Root, m, agent, others)
	if err != nil {
		return env, fail(sayBadEnvironment, err)
	}
	for _, secret := range env.LoginSecrets() {
		pl.env.Secrets.Add(secret)
	}
	return env, nil
}

// restrictions returns deny rules for OpenStation's own files, both for this workspace
// and for the others in the state folder. Claude already blocks reads outside
// the workspace, but not writes.
func (pl *planner) restrictions(m *manifest.Manifest, env workspace.Env) []string {
	everyState := filepath.Join(gate.Literal(filepath.Dir(filepath.Dir(pl.cacheDir))), "*")
	secret := []string{everyState + "/jetstream/**", everyState + "/server.token"}
	for _, name := range []string{bus.EnvCreds, bus.EnvKey} {
		if file, err := filepath.Abs(pl.env.Environ.Get(name)); err == nil && pl.env.Environ.Get(name) != "" {
			secret = append(secret, gate.Literal(file))
		}
	}
	// The env_file is read on every turn, so an edit of it could choose what a granted line runs.
	if file := workspace.EnvFile(pl.env.Environ, pl.env.Root, m); file != "" {
		secret = append(secret, gate.Literal(filepath.Clean(file)))
		if target, err := filepath.EvalSymlinks(file); err == nil {
			secret = append(secret, gate.Literal(target))
		}
	}
	if !env.HasClaudeCredentials() {
		login := claude.LoginDir(env)
		if !filepath.IsAbs(login) {
			login = filepath.Join(pl.env.Root, login)
		}
		secret = append(secret, gate.Literal(login)+"/**")
	}
	// The caches get no Read rule, because it would also keep the agent from
	// reading its own attachments.
	var rules []string
	for _, pattern := range []string{
		gate.Literal(pl.cacheDir) + "/**",
		everyState + "/executor/instances/**", everyState + "/executor/files/**", everyState + "/server.address",
	} {
		rules = append(rules, "Edit(/"+pattern+")")
	}
	for _, pattern := range secret {
		rules = append(rules, "Read(/"+pattern+")", "Edit(/"+pattern+")")
	}
	return rules
}
