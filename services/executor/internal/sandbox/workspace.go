// Package sandbox confines claude, inbound handlers and all that they start.
//
// A [Workspace] works out the [Profile] of an agent or a handler: the paths and hosts
// that it may use, and the gaps that remain. [Profile.Start] runs a command under it.
// Package launcher applies the rules for files and ports, and package proxy those for
// hosts and for the model's credential.
package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
)

// Config is what a sandbox needs to know besides the workspace's files.
type Config struct {
	Machine Machine
	// Home is what ~ stands for. It may be "".
	Home string
	// Private holds the absolute paths that no confined process may read or write.
	Private []string
	// Unconfined holds the programs that run outside the sandbox, and so must not be writable.
	Unconfined []string
	// Grants holds the tool surfaces' grants.
	Grants []string
}

// Needs is what a process needs beyond what the workspace gives it. The paths are absolute,
// and are allowed even if they are private.
type Needs struct {
	// Programs may also be names on the PATH.
	Programs, Read, Write, Hosts []string
}

// A Gap is something that the sandbox does not stop.
type Gap struct {
	manifest.Problem
	// Blocking means that `required` refuses to run with this gap.
	Blocking bool
}

// A Workspace makes profiles from a workspace's files as they were when it was loaded.
type Workspace struct {
	config   Config
	gates    *gate.Workspace
	commands []gate.Command
	access   map[string]gate.Access // by agent
	// These hold resolved paths. Writable is what any agent or handler may write.
	private, locked, writable []string
	home                      string
}

// A grant is one path that a rule or a key allows.
type grant struct {
	path     string // absolute, with its links unresolved
	isFolder bool   // says what to create if the path is missing
	source   string // the rule or the key, as a person wrote it
	place    gate.Place
}

// New works out what every agent and handler may write, because each profile depends on that.
func New(gates *gate.Workspace, config Config) *Workspace {
	extra := gate.Extra{Allow: config.Grants}.Rules()
	w := &Workspace{config: config, gates: gates, commands: gates.Commands(extra), access: map[string]gate.Access{}}
	w.home = follow(config.Home)
	for _, path := range config.Private {
		w.private = append(w.private, follow(path))
	}
	var locked []string
	for _, lock := range gates.Locks(extra) {
		locked = append(locked, lock.Path)
	}
	for _, path := range append(locked, config.Unconfined...) {
		// Replacing a link changes a file as much as writing its target does.
		w.locked = append(w.locked, filepath.Join(follow(filepath.Dir(path)), filepath.Base(path)), follow(path))
	}

	var writes []grant
	for _, agent := range gates.Manifest.AgentNames() {
		w.access[agent] = gates.Access(agent, extra, config.Home)
		writes = append(writes, w.agentWrites(agent)...)
	}
	for _, program := range gates.Manifest.Programs() {
		writes = append(writes, w.programWrites(program)...)
	}
	var claimed []string
	for _, g := range writes {
		claimed = append(claimed, follow(g.path))
	}
	for _, g := range writes {
		if target, ok := resolve(g.path, claimed); ok {
			w.writable = append(w.writable, target)
		}
	}
	return w
}

func agentKey(agent string) []string { return []string{"agents", agent, "sandbox"} }

// Agent returns the profile of an agent's claude, which has the environment env.
func (w *Workspace) Agent(agent string, env workspace.Env, needs Needs) *Profile {
	keys, access := w.gates.Manifest.Agents[agent].Sandbox, w.access[agent]
	for _, domain := range access.Domains {
		if domain != "*" {
			needs.Hosts = append(needs.Hosts, domain+":443")
		}
	}
	p := w.newProfile(agentKey(agent), keys, env, needs)
	for _, path := range w.gates.ConfigPaths() {
		p.allowIfPresent(path)
	}
	for _, folder := range access.Folders {
		p.allowRead(grant{path: folder, source: "additionalDirectories", place: p.place()})
	}
	for _, g := range w.agentWrites(agent) {
		p.allowWrite(g)
	}
	for _, deny := range access.WriteDenies {
		path := follow(deny.Path)
		// A pattern that is a single name matches in every folder.
		everywhere := !strings.Contains(deny.Pattern, "/") || deny.IsFolder && path == w.gates.Root
		if withinAny(p.rules.Write, path) || everywhere && len(p.Writes) > 0 && !deny.CoversAllCalls() {
			p.addGap(false, deny.Place, "the deny rule "+deny.Text+" does not bind scripts in the folders that they can write",
				"keep the files that it protects outside those folders")
		}
	}
	return p
}

// Program returns the profile of one of the manifest's programs, which has the environment env.
func (w *Workspace) Program(program manifest.Program, env workspace.Env, needs Needs) *Profile {
	p := w.newProfile(program.PathOf("sandbox"), program.Sandbox, env, needs)
	for _, g := range w.programWrites(program) {
		p.allowWrite(g)
	}
	return p
}

func (w *Workspace) programWrites(program manifest.Program) []grant {
	return w.keyGrants(program.Sandbox.Write, program.PathOf("sandbox"), "write")
}

// agentWrites leaves out a write grant for a locked path, which the gate refuses too.
func (w *Workspace) agentWrites(agent string) (writes []grant) {
	for _, r := range w.access[agent].Writes {
		if !withinAny(w.locked, follow(r.Path)) {
			writes = append(writes, grant{path: r.Path, isFolder: r.IsFolder, source: r.Text, place: r.Place})
		}
	}
	return append(writes, w.keyGrants(w.gates.Manifest.Agents[agent].Sandbox.Write, agentKey(agent), "write")...)
}

// keyGrants reads the paths of a `read` or `write` key. A missing path with an extension is taken to be a file.
func (w *Workspace) keyGrants(paths, key []string, name string) (grants []grant) {
	for _, path := range paths {
		grants = append(grants, grant{
			path:     w.gates.Abs(gate.AtHome(path, w.config.Home)),
			isFolder: strings.HasSuffix(path, "/") || !hasExtension(path),
			source:   fmt.Sprintf("`%s: [%s]`", name, path),
			place:    gate.PlaceIn(w.gates.Manifest, append(slices.Clone(key), name, path)...),
		})
	}
	return grants
}

// display spells a path as the manifest would.
func (w *Workspace) display(path string) string {
	switch root, home := w.gates.Root, w.config.Home; {
	case path == root:
		return "./"
	case within(root, path):
		return "." + path[len(root):]
	case len(home) > 1 && within(home, path):
		return "~/" + strings.TrimPrefix(path[len(home):], "/")
	}
	return path
}

// UnreadableScripts returns a gap for each script that the workspace runs and that none of the profiles may read.
func (w *Workspace) UnreadableScripts(profiles []*Profile) (gaps []Gap) {
	for _, c := range w.commands {
		for _, script := range w.gates.Scripts(c) {
			path := follow(script.Path)
			if exists(path) && !slices.ContainsFunc(profiles, func(p *Profile) bool { return mayRead(p.rules, path) }) {
				gaps = append(gaps, Gap{Problem: c.Problem(
					fmt.Sprintf("%s will fail, because the sandbox does not let it read %s", c.NeededBy, w.display(path)),
					"add that path to `sandbox.read` of the agent or the handler that runs it")})
			}
		}
	}
	return gaps
}
