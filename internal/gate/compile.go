package gate

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
)

// Extra holds the rules that come from outside the workspace.
type Extra struct {
	Allow []string // tool surfaces' grants
	Deny  []string // the executor's own restrictions
	// Home, if set, replaces ~ in the snapshot. It is for a claude whose own HOME is another folder.
	Home string
}

// Policy is all that a launch of claude needs to enforce one agent's gate.
type Policy struct {
	// Settings is the snapshot for --settings: the gate, the workspace's allow
	// rules and the platform's restrictions. The same files give the same bytes.
	Settings []byte
	// Tools is the list for --tools. It has no tool that starts turns or waits for a person.
	Tools []string
	// Agent is the name for --agent, or "" if the agent has no definition.
	Agent string
	// InputsHash changes with any of the files whose changes a running claude notices late or never.
	InputsHash [sha256.Size]byte

	root       string
	unreadable Rules
	denies     Rules    // These are the snapshot's deny rules.
	folders    []string // the absolute paths of additionalDirectories

	hasAskList bool
	// These are the snapshot's allow rules, its rules from the ask list, and its other ask rules.
	grants, askList, otherAsks Rules
}

// Compile returns the policy for an agent's next turn, from the files as they
// are now. It fails with manifest.Problems wherever Check would for that agent.
func Compile(root string, m *manifest.Manifest, agent string, extra Extra) (*Policy, error) {
	return Load(root, m).Compile(agent, extra)
}

// Compile is like the function Compile, for the files as they were when the workspace was loaded.
func (w *Workspace) Compile(agent string, extra Extra) (*Policy, error) {
	root, m := w.Root, w.Manifest
	if _, ok := m.Agents[agent]; !ok {
		return nil, manifest.Problems{
			m.Problem(fmt.Sprintf("there is no agent %q", agent), "add it under `agents`", "agents"),
		}
	}
	added := extra.Rules()
	if err := slices.Concat(w.problems(agent), added.problems()).Err(); err != nil {
		return nil, err
	}
	all := slices.Concat(w.EffectiveRules(agent), added).anchored(root)
	enforced := w.enforced(agent, added).atHome(extra.Home)
	definition, _ := w.definition(agent)
	var folders []string
	for _, dir := range w.ExtraFolders(agent) {
		folders = append(folders, w.Abs(ExpandHome(dir.Text)))
	}
	return &Policy{
		Settings:   w.snapshot(agent, enforced, extra.Home),
		Tools:      w.tools(agent, all),
		Agent:      definition.Get("name"),
		InputsHash: w.inputsHash(),
		root:       root,
		unreadable: all.Where(func(r Rule) bool { return r.Effect != Allow && r.Names("Read") }),
		denies:     enforced.With(Deny),
		folders:    folders,

		hasAskList: m.Agents[agent].Ask != nil,
		grants:     enforced.With(Allow),
		askList:    enforced.Where(func(r Rule) bool { return r.InAskList }),
		otherAsks:  enforced.With(Ask).Where(func(r Rule) bool { return !r.InAskList }),
	}, nil
}

// DeniesRead reports whether a rule keeps the agent from reading the file at a
// path from the workspace's root, or the file that it links to.
func (p *Policy) DeniesRead(relPath string) bool {
	path := filepath.Join(p.root, relPath)
	target := disk{}.realPath(path)
	return slices.ContainsFunc(p.unreadable, func(r Rule) bool {
		return r.covers(p.root, path) || r.covers(p.root, target)
	})
}

// EffectiveRules returns the rules of the agent's gate, of its ask list and of the workspace's settings.
func (w *Workspace) EffectiveRules(agent string) Rules {
	return slices.Concat(w.rules(agent), askList(w.Manifest, agent), w.shared.Rules, w.Local.Rules)
}

// SkillGrants returns the rules that skills can add for an agent with these rules.
func (w *Workspace) SkillGrants(rs Rules) Rules {
	var grants Rules
	for _, skill := range w.UsableSkills(rs) {
		grants = append(grants, skill.Grants()...)
	}
	return grants
}

// UsableSkills returns the skills that an agent with these rules may use.
func (w *Workspace) UsableSkills(rs Rules) []Document {
	if !rs.grant("Skill") {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.skills), func(skill Document) bool {
		return rs.has(newRule(Deny, "Skill("+skill.SkillName()+")", Place{}))
	})
}

// tools returns the built-in tools that exist for an agent. The file and command tools always
// exist, so that a call without a grant is refused and logged. The others exist only where the
// rules call for them, because Claude runs Skill and Task with no grant, and WebFetch too for some
// sites.
func (w *Workspace) tools(agent string, rs Rules) []string {
	tools := []string{"Bash", "Edit", "Glob", "Grep", "Read", "Write"}
	withSkills := slices.Concat(rs, w.SkillGrants(rs))
	a := w.Manifest.Agents[agent]
	asksAboutAnyCall := len(a.Approvers) > 0 && a.Ask == nil
	for _, tool := range []string{"NotebookEdit", "WebFetch", "WebSearch"} {
		if withSkills.grant(tool) || asksAboutAnyCall {
			tools = append(tools, tool)
		}
	}
	for _, tool := range []string{"Skill", "Task"} {
		if rs.grant(tool) {
			tools = append(tools, tool)
		}
	}
	return tools
}

// enforced returns the snapshot's rules. The workspace's allow rules are copied
// because Claude ignores them in a folder that nobody has trusted.
func (w *Workspace) enforced(agent string, added Rules) Rules {
	var restrictions []string
	for _, l := range w.Locks(added) {
		restrictions = append(restrictions, l.rule())
	}
	for _, subagent := range w.UngatedSubagents() {
		restrictions = append(restrictions, "Task("+subagent.Get("name")+")")
	}
	rs := slices.Concat(w.gates[agent].Rules, askList(w.Manifest, agent), w.shared.Rules, w.Local.Rules.With(Deny),
		added, newRules(Deny, restrictions, Place{}))
	if !w.EffectiveRules(agent).grantAll("Bash") {
		// Claude needs no grant to enter a folder of the workspace, where a granted
		// line such as python3 tools/stats.py could name a file that the agent wrote.
		rs = append(rs, newRule(Ask, "Bash(cd:*)", Place{}))
	}
	return rs.anchored(w.Root)
}

// snapshot returns the gate's settings together with the rules and restrictions that OpenStation
// adds. Claude reads the rest of the workspace's settings itself.
func (w *Workspace) snapshot(agent string, rs Rules, home string) []byte {
	const century = 36500
	gate := w.gates[agent]
	permissions := gate.Permissions().members()
	if dirs := w.ExtraFolders(agent); len(dirs) > 0 {
		texts := Node{Children: dirs}.texts()
		for i := range texts {
			texts[i] = AtHome(texts[i], home)
		}
		permissions["additionalDirectories"] = encode(texts)
	}
	for _, effect := range []Effect{Allow, Ask, Deny} {
		permissions[string(effect)] = encode(rs.With(effect).Texts())
	}
	permissions["defaultMode"] = encode("default")
	permissions["disableBypassPermissionsMode"] = encode("disable")
	permissions["blockReadsOutsideWorkingDirectories"] = encode(true)

	snapshot := gate.Root.members()
	delete(snapshot, "$comment")
	snapshot["permissions"] = encode(permissions)
	w.disableBundled(snapshot, gate.Root)
	snapshot["cleanupPeriodDays"] = encode(century)
	snapshot["claudeMdExcludes"] = encode(append(gate.Root.Get("claudeMdExcludes").texts(), w.parentInstructions()...))
	if servers := w.parentServers(); len(servers) > 0 {
		snapshot["disabledMcpjsonServers"] = encode(append(gate.Root.Get("disabledMcpjsonServers").texts(), servers...))
	}
	return encode(snapshot)
}

// ExtraFolders returns the folders outside the workspace that the agent may
// read. Claude ignores those in settings.local.json, which nobody reviews.
func (w *Workspace) ExtraFolders(agent string) []Node {
	const key = "additionalDirectories"
	return slices.Concat(w.gates[agent].Permissions().Get(key).Children, w.shared.Permissions().Get(key).Children)
}

// globSpecial matches what has a meaning in claudeMdExcludes, which takes no
// backslash escapes.
var globSpecial = lazy.Compile(`[][\\(){}*|"]`)

// parentInstructions returns globs for the instruction files that Claude would load from the folders
// above the workspace.
func (w *Workspace) parentInstructions() []string {
	var globs []string
	for _, dir := range parents(w.Root) {
		dir = globSpecial.ReplaceAllString(dir, "?")
		for _, name := range append(instructionFiles(), rulesDir+"/**") {
			globs = append(globs, filepath.Join(dir, name))
		}
	}
	return globs
}

// parentServers returns the MCP servers that Claude would start from the folders
// above the workspace.
func (w *Workspace) parentServers() []string {
	var names []string
	for _, dir := range parents(w.Root) {
		servers, _ := w.disk.readServers(filepath.Join(dir, MCPConfig)) // Claude starts nothing from a broken file
		for _, s := range servers {
			if !slices.ContainsFunc(w.Servers, func(own Server) bool { return own.Name == s.Name }) {
				names = append(names, s.Name)
			}
		}
	}
	return names
}
