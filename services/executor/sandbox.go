package executor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
)

const sayBadSandbox = "My sandbox is not set up correctly, so I cannot run until the operator fixes it."

// profiles makes the sandbox profiles of a workspace's agents and inbound handlers.
type profiles struct {
	*sandbox.Workspace
	gates    *gate.Workspace
	machine  sandbox.Machine
	programs []string // claude, and the tool surfaces' servers
}

// newProfiles takes the executor's own environment, and the files as they were when gates was loaded.
func newProfiles(gates *gate.Workspace, process workspace.Env, o Options) profiles {
	p := profiles{gates: gates, machine: sandbox.ThisMachine()}
	if o.landlockABI != nil {
		p.machine.ABI = min(p.machine.ABI, *o.landlockABI)
	}
	config := sandbox.Config{
		Machine: p.machine, Home: process.Get("HOME"), Private: privatePaths(gates, process, o), Grants: o.Allow,
	}
	if self, err := os.Executable(); err == nil {
		config.Unconfined = append(config.Unconfined, self)
	}
	// The executor asks claude for its version outside the sandbox.
	if path, err := claude.Find(process); err == nil {
		config.Unconfined, p.programs = append(config.Unconfined, path), append(p.programs, path)
	}
	for _, folder := range filepath.SplitList(process.Get("PATH")) {
		if path, err := filepath.Abs(filepath.Join(folder, "claude")); err == nil && process.Get(claude.EnvBinary) == "" {
			config.Unconfined = append(config.Unconfined, path)
		}
	}
	for _, definition := range o.MCPServers {
		var server struct{ Command string }
		if json.Unmarshal(definition, &server) == nil && server.Command != "" {
			p.programs = append(p.programs, server.Command)
		}
	}
	p.Workspace = sandbox.New(gates, config)
	return p
}

// privatePaths returns the absolute paths of OpenStation's own state and secrets.
func privatePaths(gates *gate.Workspace, process workspace.Env, o Options) (private []string) {
	root, m := gates.Root, gates.Manifest
	paths := []string{
		o.CacheDir, process.Get(bus.EnvCreds), process.Get(bus.EnvKey), workspace.EnvFile(process, root, m),
		"/etc/openstation", // The systemd unit keeps each workspace's variables here.
	}
	if o.Others != nil {
		for _, other := range o.Others() {
			paths = append(paths, workspace.EnvFile(process, root, other))
		}
	}
	if base, err := workspace.StateBase(process.Get); err == nil {
		paths = append(paths, base, filepath.Join(base, m.Name))
	}
	for _, path := range claude.LoginFiles(process) {
		if !workspace.Contains(root, path) {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil && path != "" && !workspace.Contains(absolute, root) {
			private = append(private, absolute)
		}
	}
	return private
}

// agent returns an agent's profile, and the gaps that its login adds to the profile's.
func (p profiles) agent(name string, env workspace.Env, login claude.Login) (_ *sandbox.Profile, gaps []sandbox.Gap) {
	needs, m := login.Needs(), p.gates.Manifest
	needs.Programs = p.programs
	if why, fix := login.Exposure(); why != "" {
		problem := m.Problem("tools can read Claude's credential, because "+why, fix, "executor", "sandbox")
		gaps = append(gaps, sandbox.Gap{Problem: problem, Blocking: true})
	}
	if login.UsesCloud() && m.Agents[name].Sandbox.LimitsNetwork() {
		gaps = append(gaps, sandbox.Gap{Problem: m.Problem(
			"`network` also limits claude's own calls to the cloud provider", "list the provider's hosts too",
			"agents", name, "sandbox", "network")})
	}
	return p.Agent(name, env, needs), gaps
}

// machineGaps returns the gaps that depend on the machine and on no profile.
func (p profiles) machineGaps() []sandbox.Gap {
	m := p.gates.Manifest
	limited := slices.ContainsFunc(m.Programs(), func(program manifest.Program) bool {
		return program.Sandbox.LimitsNetwork()
	})
	for _, agent := range m.Agents {
		limited = limited || agent.Sandbox.LimitsNetwork()
	}
	gaps := p.machine.Gaps(limited)
	for i, gap := range gaps {
		gaps[i].Problem = m.Problem(gap.Message, gap.Fix, "executor", "sandbox")
	}
	return gaps
}

// refusedGaps returns the gaps with which the manifest's mode does not run.
func refusedGaps(m *manifest.Manifest, gaps []sandbox.Gap) (refused manifest.Problems) {
	for _, gap := range gaps {
		if gap.Blocking && m.Executor.Sandbox == manifest.SandboxRequired {
			gap.Message = "the sandbox is required, but " + gap.Message
			refused = append(refused, gap.Problem)
		}
	}
	return refused
}

// acceptedGaps returns the gaps that refusedGaps does not.
func acceptedGaps(m *manifest.Manifest, gaps []sandbox.Gap) (accepted manifest.Problems) {
	for _, gap := range gaps {
		if !gap.Blocking || m.Executor.Sandbox != manifest.SandboxRequired {
			accepted = append(accepted, gap.Problem)
		}
	}
	return accepted
}

// checkSandbox fails if the manifest requires a sandbox that would not hold, and logs the other gaps.
func (pl *planner) checkSandbox(m *manifest.Manifest) error {
	if !m.Executor.Sandbox.On() {
		return nil
	}
	survey := surveySandbox(gate.Load(pl.env.Root, m), pl.env.Environ, pl.options)
	if err := pl.gaps.accept(m, survey.gaps()); err != nil {
		return err
	}
	for _, profile := range survey.all {
		profile.Prepare()
	}
	return nil
}

// prepareProfile checks the gaps of a profile that is about to be used, and creates its missing paths.
func (pl *planner) prepareProfile(m *manifest.Manifest, profile *sandbox.Profile, loginGaps ...sandbox.Gap) error {
	if err := pl.gaps.accept(m, slices.Concat(loginGaps, profile.Gaps)); err != nil {
		return fail(sayBadSandbox, err)
	}
	profile.Prepare()
	return nil
}
