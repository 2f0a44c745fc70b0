package executor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
)

// A sandboxSurvey holds every profile of a workspace, and every gap. A gap may be listed more than once.
type sandboxSurvey struct {
	machine  sandbox.Machine
	agents   map[string]*sandbox.Profile
	programs map[string]*sandbox.Profile // by their purpose
	all      []*sandbox.Profile
	exposed  map[string]bool // the agents whose tools can read the credential
	proxied  map[string]bool // the agents whose login is known, and is one that the proxy keeps

	machineGaps, loginGaps, fileGaps []sandbox.Gap
}

func surveySandbox(gates *gate.Workspace, process workspace.Env, o Options) sandboxSurvey {
	root, m, p := gates.Root, gates.Manifest, newProfiles(gates, process, o)
	s := sandboxSurvey{
		machine: p.machine, machineGaps: p.machineGaps(), exposed: map[string]bool{}, proxied: map[string]bool{},
		agents: map[string]*sandbox.Profile{}, programs: map[string]*sandbox.Profile{},
	}
	for _, agent := range m.AgentNames() {
		var settings []byte
		if policy, err := gates.Compile(agent, gate.Extra{}); err == nil { // Another check reports the error.
			settings = policy.Settings
		}
		env := surveyedEnv(process, root, m, agent)
		login := claude.FindLogin(root, env, settings)
		profile, loginGaps := p.agent(agent, env, login)
		why, _ := login.Exposure()
		written := writtenCredentials(m, agent, env)
		s.agents[agent], s.exposed[agent] = profile, why != "" || len(written) > 0
		s.proxied[agent], loginGaps = login.Proxied(), append(loginGaps, written...)
		s.all, s.loginGaps = append(s.all, profile), append(s.loginGaps, loginGaps...)
	}
	for i, program := range m.Programs() {
		profile, name := p.Program(program, surveyedEnv(process, root, m, ""), sandbox.Needs{}), program.Purpose
		if s.programs[name] != nil { // Two inbound handlers have the same prefixes.
			name = fmt.Sprintf("%s (program %d)", name, i+1)
		}
		s.programs[name], s.all = profile, append(s.all, profile)
	}
	for _, profile := range s.all {
		s.fileGaps = append(s.fileGaps, profile.Gaps...)
	}
	if p.machine.Confines() {
		s.fileGaps = append(s.fileGaps, p.UnreadableScripts(s.all)...)
	}
	return s
}

// surveyedEnv is like diagnosedEnv, but applies the manifest's env even if a variable is missing. That env
// can choose the login, and `check` often runs without the secrets.
func surveyedEnv(process workspace.Env, root string, m *manifest.Manifest, agent string) workspace.Env {
	if child, err := workspace.ChildEnv(process, root, m, agent, nil); err == nil {
		return child
	}
	known := diagnosedEnv(process, root, m, agent)
	env := known
	for _, declared := range []map[string]manifest.Template{m.Env, m.Agents[agent].Env} {
		for name, template := range declared {
			if value, err := template.Resolve(known.Lookup); err == nil {
				env = env.With(name, value)
			} else if workspace.IsTokenVariable(name) {
				env = env.With(name, "${unknown}") // The variable's name alone says which login this is.
			}
		}
	}
	return env
}

// writtenCredentials returns a gap for each key or token of an agent that is written out in the manifest,
// which every script can read. The gap does not block, because a local gateway's token may be no secret.
func writtenCredentials(m *manifest.Manifest, agent string, env workspace.Env) (gaps []sandbox.Gap) {
	add := func(declared map[string]manifest.Template, path ...string) {
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			written, _ := declared[name].Resolve(func(string) (string, bool) { return "", true })
			if workspace.IsTokenVariable(name) && written != "" && written == env.Get(name) {
				gaps = append(gaps, sandbox.Gap{Problem: m.Problem(
					"tools can read Claude's credential, because the manifest holds the value of "+name,
					"keep the value in the environment or the env_file", append(slices.Clone(path), name)...)})
			}
		}
	}
	add(m.Env, "env")
	add(m.Agents[agent].Env, "agents", agent, "env")
	return gaps
}

func (s sandboxSurvey) gaps() []sandbox.Gap {
	return slices.Concat(s.machineGaps, s.loginGaps, s.fileGaps)
}
