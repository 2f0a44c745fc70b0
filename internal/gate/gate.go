// Package gate generates, validates and compiles what each agent may do.
//
// A gate is a settings file in Claude's own format, and Claude enforces it. But
// Claude drops a file or a rule that it does not understand without a word, deny
// rules included, so this package refuses such a gate before a turn can run on
// it. Every root here is a workspace's absolute path, with symlinks resolved.
package gate

import (
	"path/filepath"
	"slices"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// These are the paths of Claude's own files, relative to the workspace's root.
const (
	claudeDir      = ".claude"
	agentsDir      = ".claude/agents"
	sharedSettings = ".claude/settings.json"
	localSettings  = ".claude/settings.local.json"
	MCPConfig      = ".mcp.json"
)

// Path returns where an agent's gate is, from the workspace's root.
func Path(agent string) string { return manifest.GatePath(agent) }

// Check reports everything that would refuse some agent's turn: a gate that is
// missing, invalid or behind the manifest, a definition that Claude would not
// find, or broken workspace settings. The error is manifest.Problems.
func Check(root string, m *manifest.Manifest) error { return Load(root, m).Check() }

// Workspace is what a manifest and Claude's files say, read once. Reading never
// fails: each part keeps its own problems, so that one agent's broken gate does
// not stop the others.
type Workspace struct {
	Root          string
	Manifest      *manifest.Manifest
	gates         map[string]*Settings // by agent
	shared, Local *Settings
	skills        []Document // and commands, which the Skill tool runs too
	Subagents     []Document
	Servers       []Server
	ServersErr    error
	disk          disk
}

// Load reads the workspace at root.
func Load(root string, m *manifest.Manifest) *Workspace { return load(root, m, disk{}) }

func load(root string, m *manifest.Manifest, d disk) *Workspace {
	w := &Workspace{Root: root, Manifest: m, gates: make(map[string]*Settings, len(m.Agents)), disk: d}
	for agent := range m.Agents {
		w.gates[agent] = d.readSettings(w.Abs(Path(agent)))
	}
	w.shared, w.Local = d.readSettings(w.Abs(sharedSettings)), d.readSettings(w.Abs(localSettings))
	for _, dir := range append([]string{root}, w.projectParents()...) {
		if !d.exists(filepath.Join(dir, claudeDir)) {
			continue
		}
		w.skills = append(w.skills, d.readSkills(dir)...)
		w.Subagents = append(w.Subagents, d.readDocuments(d.markdownUnder(filepath.Join(dir, agentsDir)))...)
	}
	w.Servers, w.ServersErr = d.readServers(w.Abs(MCPConfig))
	return w
}

// Abs returns the absolute path of a name that is relative to the workspace's root.
func (w *Workspace) Abs(name string) string { return joinPath(w.Root, name) }

// AllSettings returns every gate and the workspace's own settings.
func (w *Workspace) AllSettings() []*Settings {
	var all []*Settings
	for _, agent := range w.Manifest.AgentNames() {
		all = append(all, w.gates[agent])
	}
	return append(all, w.shared, w.Local)
}

// Check reports every problem that would refuse a turn of some agent.
func (w *Workspace) Check() error { return w.Problems().Err() }

// Problems returns the problems that Check reports, in no order.
func (w *Workspace) Problems() (problems manifest.Problems) {
	for agent := range w.Manifest.Agents {
		problems = append(problems, w.problems(agent)...)
	}
	return problems
}

// problems returns the problems that prevent the agent's turns.
func (w *Workspace) problems(agent string) manifest.Problems {
	_, definition := w.definition(agent)
	return slices.Concat(w.gateProblems(agent), askListProblems(w.Manifest, agent), definition,
		w.shared.problems, w.Local.problems)
}

func (w *Workspace) gateProblems(agent string) manifest.Problems {
	const regenerate = "run `openstation gates write`"
	gate, want := w.gates[agent], declaredRules(w.Manifest, agent)
	if problems := want.problems(); len(problems) > 0 {
		return problems
	}
	refuse := func(message, fix string) manifest.Problems {
		return manifest.Problems{w.Manifest.Problem(message, fix, "agents", agent)}
	}
	switch generated := w.generates(agent); {
	case gate.missing && generated:
		return refuse("agent "+agent+" has no gate: "+Path(agent)+" is missing", regenerate)
	case gate.missing:
		return refuse("agent "+agent+" has no gate: "+Path(agent)+" is missing",
			"give the agent `allow: []` or a role and "+regenerate+", or write the file by hand")
	case len(gate.problems) > 0 || !generated || gate.hasExactly(want):
		return gate.problems
	case gate.handWritten():
		return refuse("the gate of agent "+agent+" is stale: "+Path(agent)+
			" was written by hand, and differs from the manifest",
			"move what you want to keep into the manifest or "+sharedSettings+", then run `openstation gates write --force`")
	default:
		return refuse("the gate of agent "+agent+" is stale: "+Path(agent)+" differs from the manifest ("+
			summary(difference(want, gate.Rules), difference(gate.Rules, want))+")", regenerate)
	}
}

// generates reports whether the agent's gate is generated from the manifest. A gate that was generated
// once stays so, because removing an agent's last rule from the manifest must revoke that rule.
func (w *Workspace) generates(agent string) bool {
	a := w.Manifest.Agents[agent]
	return len(w.Manifest.Roles) > 0 || a.Allow != nil || a.Deny != nil || w.gates[agent].generated
}

// rules returns the rules of an agent's gate. Each rule's Place is the file in which a person
// edits it.
func (w *Workspace) rules(agent string) Rules {
	if w.generates(agent) {
		return declaredRules(w.Manifest, agent)
	}
	return w.gates[agent].Rules
}
