// Package review explains what each agent may do, and warns about grants and
// settings that do not mean what they seem to. `check` and the console show the result.
package review

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
)

// Report says what each agent may do, and which settings the operator should check.
type Report struct {
	Workspace string
	Agents    []AgentReport
	// Locked lists what no agent may edit. Folders end in a slash.
	Locked []string
	// RunsWithoutGrant lists what runs with no grant: the manifest's programs, MCP servers, hooks, and
	// settings that name a command.
	RunsWithoutGrant []Entry
	// Sandbox is set by AddSandbox.
	Sandbox Sandbox
	// Warnings cite files from the workspace's root.
	Warnings manifest.Problems
}

// Sandbox says what scripts can reach. Only the executor can work that out.
type Sandbox struct {
	Summary     string
	MachineGaps []string
	// Agents and Programs hold phrases that begin with a verb. A program is named by its purpose.
	Agents, Programs map[string][]string
}

// AddSandbox adds the sandbox and its warnings to the report of the workspace at root.
func (r *Report) AddSandbox(root string, sandbox Sandbox, warnings manifest.Problems) {
	r.Sandbox = sandbox
	r.addWarnings(root, warnings)
}

func (r *Report) addWarnings(root string, warnings manifest.Problems) {
	for _, warning := range warnings {
		warning.File = display(root, warning.File)
		r.Warnings = append(r.Warnings, warning)
	}
	r.Warnings = r.Warnings.Sorted()
}

// AgentReport is one agent's part of a Report.
type AgentReport struct {
	Name      string
	Role      string
	ReachedBy []string
	Approvers []string
	// HasAskList is set if only the calls under Asks are put to the approvers.
	HasAskList bool
	// Approval says how requests are answered, in phrases that begin with a verb.
	Approval []string
	// May, Asks and MayNot hold the allow, ask and deny rules from every source.
	May, Asks, MayNot []Entry
	// ReadDenyGaps says where the agent's Read deny rules do not hold.
	ReadDenyGaps []string
}

// Entry is a rule or a program, with its meaning and the place where it was written.
type Entry struct {
	Subject string
	Meaning string
	Source  string // file:line
}

// A reviewer builds the Report of one workspace.
type reviewer struct{ *gate.Workspace }

// Run reports on a workspace that passes Check and whose approval rules can be satisfied. Otherwise the
// error is manifest.Problems. It needs no secrets and no network.
func Run(root string, m *manifest.Manifest) (Report, error) {
	w := reviewer{gate.Load(root, m)}
	if err := slices.Concat(w.Problems(), m.UnsatisfiableApprovals()).Err(); err != nil {
		return Report{}, err
	}
	report := Report{Workspace: m.Name, RunsWithoutGrant: w.runsWithoutGrant()}
	for _, agent := range m.AgentNames() {
		report.Agents = append(report.Agents, w.review(agent))
	}
	for _, l := range w.Locks(nil) {
		name, _ := workspace.Relative(root, l.Path)
		if l.IsFolder {
			name += "/"
		} else if l.AtAnyDepth {
			name = filepath.Join(filepath.Dir(name), "**", filepath.Base(name))
		}
		report.Locked = append(report.Locked, name)
	}
	report.addWarnings(root, w.warnings())
	return report, nil
}

// display returns a file's path relative to the workspace's root, if the file is inside it.
func display(root, file string) string {
	if filepath.Base(file) == manifest.FileName { // it may have been loaded by another path
		return manifest.FileName
	}
	name, _ := workspace.Relative(root, file)
	return name
}

func (w reviewer) entry(subject, meaning string, at gate.Place) Entry {
	return Entry{
		Subject: subject, Meaning: meaning, Source: manifest.Problem{File: display(w.Root, at.File), Line: at.Line}.Place(),
	}
}

func (w reviewer) review(agent string) AgentReport {
	a := w.Manifest.Agents[agent]
	report := AgentReport{
		Name: agent, Role: a.Role, Approvers: a.Approvers, ReachedBy: w.reachedBy(agent), ReadDenyGaps: w.readDenyGaps(agent),
		HasAskList: a.Ask != nil, Approval: w.approval(agent),
	}
	rs := w.EffectiveRules(agent)
	if !rs.Forbid("Read") {
		report.May = append(report.May,
			Entry{Subject: "Read, Glob, Grep", Meaning: "read the workspace", Source: "needs no grant"})
	}
	if !rs.Forbid("Bash") {
		report.May = append(report.May,
			Entry{Subject: "ls, cat, grep, ...", Meaning: "run commands that only read it", Source: "needs no grant"})
	}
	lists := map[gate.Effect]*[]Entry{gate.Allow: &report.May, gate.Ask: &report.Asks, gate.Deny: &report.MayNot}
	for _, r := range rs {
		list := lists[r.Effect]
		if w.isRefusedAsk(agent, r) {
			list = &report.MayNot
		}
		*list = append(*list, w.entry(r.Text, w.meaning(r, rs), r.Place))
	}
	for _, skill := range w.UsableSkills(rs) {
		for _, r := range skill.Grants() {
			report.May = append(report.May, w.entry(r.Text, w.meaning(r, rs)+" (skill "+skill.SkillName()+")", r.Place))
		}
	}
	for _, dir := range w.ExtraFolders(agent) {
		report.May = append(report.May, w.entry(dir.Text, "read this folder too", dir.Place))
	}
	return report
}

// meaning says in words which calls a rule is about, among an agent's rules rs.
func (w reviewer) meaning(r gate.Rule, rs gate.Rules) string {
	if why, _ := w.ineffective(r); why != "" {
		return "nothing: see the warning"
	}
	if r.Permits() && rs.Overrule(r) {
		return "nothing: a deny rule wins"
	}
	scope := func(some, all string) string {
		if r.CoversAllCalls() {
			return all
		}
		return some
	}
	files := "files that match"
	if folder, ok := strings.CutSuffix(r.Pattern, "/**"); ok {
		files = "files under " + strings.TrimPrefix(folder, "./") + "/"
	} else if !strings.ContainsAny(r.Pattern, "*?[") {
		files = "this file"
	}
	switch _, open := r.Command(); {
	case r.IsMCP():
		return w.mcpMeaning(r)
	case r.Tool == "Bash" && open:
		return "run it, with any arguments"
	case r.Tool == "Bash" && strings.Contains(r.Pattern, "*"):
		return scope("run commands that match", "run any command")
	case r.Tool == "Bash":
		return scope("run exactly this", "run any command")
	case r.Tool == "Read", r.Tool == "Glob", r.Tool == "Grep":
		return scope("read "+files, "read the workspace")
	case r.OnFiles():
		return scope("write "+files, "write any file")
	case r.Tool == "WebFetch":
		return scope("fetch pages from this site", "fetch any web page")
	case r.Tool == "WebSearch":
		return "search the web"
	case r.Tool == "Skill" && r.Permits():
		return "use skills" + listed(w.UsableSkills(rs), gate.Document.SkillName)
	case r.Names("Task") && r.Permits():
		return "start subagents" + listed(w.Subagents, func(d gate.Document) string { return d.Get("name") })
	case r.Tool == "Skill":
		return scope("use this skill", "use skills")
	case r.Tool == "Task", r.Tool == "Agent":
		return scope("start this subagent", "start subagents")
	}
	return "use tools of this name"
}

func (w reviewer) mcpMeaning(r gate.Rule) string {
	server, name, _ := strings.Cut(strings.TrimPrefix(r.Tool, "mcp__"), "__")
	if name == "" || name == "*" {
		name = "every tool"
	}
	if w.namesPlatformServer(r) {
		return "call " + name + " of OpenStation's own server"
	}
	return fmt.Sprintf("call %s of server %s", name, server)
}

func listed(documents []gate.Document, name func(gate.Document) string) string {
	const most = 4
	var names []string
	for _, d := range documents {
		names = append(names, name(d))
	}
	switch {
	case len(names) == 0:
		return ""
	case len(names) > most:
		return fmt.Sprintf(": %s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return ": " + strings.Join(names, ", ")
}

// reachedBy says whose messages can start a turn of the agent.
func (w reviewer) reachedBy(agent string) []string {
	who := []string{"the operator"}
	if len(w.Manifest.Routes) == 0 && len(w.Manifest.People) > 0 {
		who = append(who, everyoneListed)
	}
	for i, route := range w.Manifest.Routes {
		if !slices.Contains(route.Agents, agent) {
			continue
		}
		if senders := w.senders(i, agent); senders != "" {
			who = append(who, senders)
		}
	}
	var jobs []string
	for name, schedule := range w.Manifest.Schedules {
		if schedule.Agent == agent {
			jobs = append(jobs, "schedule "+name)
		}
	}
	for name, trigger := range w.Manifest.Triggers {
		if trigger.Agent == agent {
			jobs = append(jobs, "trigger "+name)
		}
	}
	slices.Sort(jobs)
	return append(who, jobs...)
}

func (w reviewer) runsWithoutGrant() []Entry {
	var entries []Entry
	for _, p := range w.Manifest.Programs() {
		entries = append(entries, w.entry(strings.Join(p.Argv, " "), p.Purpose, gate.PlaceIn(w.Manifest, p.Path...)))
	}
	for _, s := range w.Servers {
		// A server's arguments and address may hold a key.
		program := "(remote)"
		if s.Argv != nil {
			program = s.Argv[0]
		}
		entries = append(entries, w.entry(program, "MCP server "+s.Name, s.Place))
	}
	for _, c := range w.SettingCommands() {
		// A credential helper's arguments may hold a key.
		entries = append(entries, w.entry(c.Program(), "setting "+c.Key, c.Place))
	}
	for _, h := range w.Hooks() {
		entries = append(entries, w.entry(cmp.Or(h.Command, "("+h.Kind+")"), h.Event+" hook", h.Place))
	}
	return entries
}
