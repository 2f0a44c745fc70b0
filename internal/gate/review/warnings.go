package review

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
)

func (w reviewer) warnings() manifest.Problems {
	var warnings manifest.Problems
	for agent := range w.Manifest.Agents {
		warnings = slices.Concat(warnings, w.ruleWarnings(agent), w.askWarnings(agent), w.stationWarnings(agent))
	}
	return slices.Concat(warnings, w.scriptWarnings(), w.writableCodeWarnings(), w.routeWarnings(), w.settingsWarnings(),
		w.accessWarnings(), w.Manifest.Warnings())
}

func (w reviewer) ruleWarnings(agent string) manifest.Problems {
	var warnings manifest.Problems
	rs := w.EffectiveRules(agent)
	for _, r := range slices.Concat(rs, w.SkillGrants(rs)) {
		if why, fix := w.ineffective(r); why != "" {
			warnings = append(warnings, r.Problem(r.Text+" matches nothing: "+why, fix))
			continue
		}
		if r.FromSettingsFolder() && w.looksAbsolute(r.Pattern) {
			warnings = append(warnings, r.Problem(r.Text+" starts at the workspace's root, not the file system's",
				fmt.Sprintf("for an absolute path write %s(/%s)", r.Tool, r.Pattern)))
		}
		if !r.Permits() || rs.Overrule(r) {
			continue
		}
		if why, fix := tooWide(r); why != "" {
			if r.InAskList {
				why += ", once an approver allows the call"
			}
			warnings = append(warnings, r.Problem(r.Text+" "+why, fix))
		}
		if folder, locked := w.lockedTarget(r); locked {
			warnings = append(warnings, r.Problem(r.Text+" matches nothing: no agent may edit "+folder,
				"keep what agents write apart from scripts and settings"))
		}
	}
	return warnings
}

// looksAbsolute reports whether a /path starts with a folder that the file
// system's root has and the workspace lacks.
func (w reviewer) looksAbsolute(pattern string) bool {
	first, _, _ := strings.Cut(pattern[1:], "/")
	_, outside := os.Stat("/" + first)
	_, inside := os.Stat(w.Abs(first))
	return outside == nil && inside != nil
}

// ineffective says why a well-formed rule can never match, and how to fix that.
// why is "" for a rule that can.
func (w reviewer) ineffective(r gate.Rule) (why, fix string) {
	if why, fix := r.Malformed(); why != "" { // Only a skill's rule can be malformed here.
		return "it " + why, fix
	}
	switch {
	case r.IsMCP():
		return w.unknownServer(r)
	case !slices.ContainsFunc(gate.KnownTools(), r.Names):
		if tool, ok := manifest.Nearest(r.Tool, gate.KnownTools()); ok {
			return "there is no such tool", "did you mean " + tool + "?"
		} else if r.Permits() {
			return "agents have no tool of that name", "remove it"
		}
	case r.CoversAllCalls():
	case r.Tool == "Write", r.Tool == "NotebookEdit":
		return "Claude checks every write against Edit rules", "write Edit(" + r.Pattern + ")"
	case r.Tool == "Glob", r.Tool == "Grep":
		return "Claude checks every read against Read rules", "write Read(" + r.Pattern + ")"
	case r.Tool == "Skill" && r.Effect == gate.Allow && skillName.MatchString(r.Pattern) && !w.HasSkill(r.Pattern):
		return "the workspace has no such skill, and Claude's bundled skills are off",
			"add it under .claude/skills/, or correct the name"
	case r.OnFiles() && braces.MatchString(r.Pattern):
		return "paths have no {a,b} choices", "write a rule for each"
	case r.Tool == "Bash" && strings.Contains(strings.TrimSuffix(r.Pattern, ":*"), ":* "):
		return ":* works only at the end", "use * alone in the middle of a command"
	case r.Tool == "Bash" && r.Permits() && changesFolder.MatchString(r.Pattern):
		return "commands stay in the workspace's root, whatever is granted", "put the cd in a script, and grant that"
	}
	return "", ""
}

var (
	changesFolder = lazy.Compile(`^cd[ :]`)
	braces        = lazy.Compile(`\{.*,.*\}`)
	// skillName matches the name of one skill that is not a plugin's.
	skillName     = lazy.Compile(`^[\w-]+$`)
	notInToolName = lazy.Compile(`[^\w-]`)
)

func (w reviewer) unknownServer(r gate.Rule) (why, fix string) {
	name, _, _ := strings.Cut(strings.TrimPrefix(r.Tool, "mcp__"), "__")
	names := []string{gate.StationServer}
	for _, s := range w.Servers {
		names = append(names, notInToolName.ReplaceAllString(s.Name, "_"))
	}
	if slices.Contains(names, name) || strings.Contains(name, "*") {
		return "", ""
	}
	why = gate.MCPConfig + " has no server " + name
	if nearest, ok := manifest.Nearest(name, names); ok {
		return why, "did you mean " + nearest + "?"
	}
	return why, "declare it there, unless a plugin or a tool surface provides it"
}

// lockedTarget reports whether all that an Edit grant covers is locked.
func (w reviewer) lockedTarget(r gate.Rule) (name string, locked bool) {
	if r.Tool != "Edit" || !strings.HasPrefix(r.Pattern, "./") {
		return "", false
	}
	for _, l := range w.Locks(nil) {
		if _, inside := workspace.Relative(l.Path, w.Abs(r.Pattern)); inside {
			return display(w.Root, l.Path), true
		}
	}
	return "", false
}

func (w reviewer) scriptWarnings() manifest.Problems {
	var warnings manifest.Problems
	for _, c := range w.Commands(nil) {
		if r, ok := w.Recipe(c); ok && !r.OnlyReports && r.Missing != "" && within(w.Root, r.Missing) {
			warnings = append(warnings, c.Problem(fmt.Sprintf("%s reads %s, which does not exist", c.NeededBy,
				display(w.Root, r.Missing)), "create it, or correct the path"))
		}
		for _, s := range w.Scripts(c) {
			name, inside := workspace.Relative(w.Root, s.Path)
			switch _, err := os.Stat(s.Path); {
			case !inside:
			case err != nil:
				warnings = append(warnings,
					c.Problem(fmt.Sprintf("%s runs %s, which does not exist", c.NeededBy, name), "create it, or correct the path"))
			case name == ".":
				warnings = append(warnings, c.Problem(c.NeededBy+" runs code from the workspace's root, which cannot be locked",
					"move the code into a folder such as tools/, which no agent may then edit"))
			case filepath.Dir(name) == "." && !s.IsFolder:
				warnings = append(warnings, c.Problem(
					name+" is in the workspace's root, so only the file is locked: it may still load one that an agent writes "+
						"beside it",
					"move it into a folder such as tools/, which no agent may then edit"))
			}
		}
	}
	return warnings
}

func (w reviewer) settingsWarnings() manifest.Problems {
	var warnings manifest.Problems
	warn := func(at gate.Place, message, fix string) { warnings = append(warnings, at.Problem(message, fix)) }
	for _, s := range w.AllSettings() {
		if mode := s.Permissions().Get("defaultMode"); mode.Exists() && mode.Text != "default" && mode.Text != "dontAsk" {
			warn(mode.Place, "defaultMode "+mode.Text+" has no effect: only rules grant",
				"remove it, and grant what the agent needs")
		}
		if sandbox := s.Root.Get("sandbox"); sandbox.Get("enabled").IsTrue() &&
			string(sandbox.Get("autoAllowBashIfSandboxed").Raw) != "false" {
			warn(sandbox.Place, "with the sandbox on, Claude runs commands in it with no grant",
				`add "autoAllowBashIfSandboxed": false`)
		}
		if plugins := s.Root.Get("enabledPlugins"); slices.ContainsFunc(plugins.Children, gate.Node.IsTrue) {
			warn(plugins.Place, "plugins bring hooks, skills and servers that this review cannot see",
				"read them yourself, or copy what you need into the workspace")
		}
	}
	if grants := w.Local.Rules.With(gate.Allow); len(grants) > 0 {
		warn(grants[0].Place, "these grants reach every agent, and Claude adds to them whenever you answer \"don't ask "+
			"again\" in this folder",
			"move those you mean into the manifest, and remove the rest")
	}
	for _, d := range w.UngatedSubagents() {
		warn(d.Place("permissionMode"),
			"no agent may start subagent "+d.Get("name")+": its permissionMode would let it act with no grant",
			"remove permissionMode, and grant what the subagent needs")
	}
	if problems, ok := errors.AsType[manifest.Problems](w.ServersErr); ok {
		warnings = append(warnings, problems...)
	} else if w.ServersErr != nil {
		warn(gate.Place{File: w.Abs(gate.MCPConfig)}, "cannot read it: "+w.ServersErr.Error(),
			"make it a file that this user can read")
	}
	for _, path := range w.OrphanedGates() {
		warn(gate.Place{File: w.Abs(path)}, "this gate was generated for an agent that is no longer in the manifest",
			"delete the file")
	}
	return warnings
}

func (w reviewer) accessWarnings() manifest.Problems {
	var warnings manifest.Problems
	for i, route := range w.Manifest.Routes {
		if !route.Anyone || !w.Manifest.Reach(i).Unlisted {
			continue
		}
		for _, agent := range route.Agents {
			if acting := w.sideEffects(agent); len(acting) > 0 {
				warnings = append(warnings, w.Manifest.Problem(
					fmt.Sprintf("anyone can reach agent %s, which has side effects: %s", agent,
						strings.Join(acting.Texts(), ", ")),
					"send unlisted senders to an agent that only reads, or list them under `people`", "routes",
					strconv.Itoa(i), "anyone"))
			}
		}
	}
	return warnings
}

// sideEffects returns the grants through which an unlisted sender could make the agent change something.
// The platform's own server does not count, because it refuses unlisted senders.
func (w reviewer) sideEffects(agent string) gate.Rules {
	rs := w.EffectiveRules(agent)
	return slices.Concat(rs, w.SkillGrants(rs)).Where(func(r gate.Rule) bool {
		why, _ := w.ineffective(r)
		passive := slices.ContainsFunc([]string{"Read", "Glob", "Grep", "Skill", "Task"}, r.Names)
		return r.Effect == gate.Allow && !passive && !w.namesPlatformServer(r) && (why == "" || r.IsMCP()) &&
			!rs.Overrule(r)
	})
}
