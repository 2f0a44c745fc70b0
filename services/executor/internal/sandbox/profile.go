package sandbox

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox/launcher"
)

// A Profile is what the processes of one agent or one inbound handler may reach.
type Profile struct {
	// Reads and Writes are for people. They leave out what every profile allows.
	Reads, Writes []string
	// ProgramFolders is also for people. It holds what is readable in the home folder because programs need it.
	ProgramFolders []string
	// Hosts holds each allowed address as host:port. It is nil if any host is allowed.
	Hosts []string
	Gaps  []Gap
	// MissingReads has a problem for each path that may be read, but does not exist on this machine.
	MissingReads manifest.Problems

	workspace *Workspace
	key       []string // the path of the manifest's sandbox key
	rules     launcher.Rules
	missing   []grant  // the writable paths that Prepare creates
	inHome    []string // the allowed paths in the home folder, relative to it
}

func (w *Workspace) newProfile(key []string, keys manifest.Sandbox, env workspace.Env, needs Needs) *Profile {
	p := &Profile{workspace: w, key: key}
	p.rules = launcher.Rules{ABI: w.config.Machine.ABI, LimitsNetwork: keys.LimitsNetwork()}
	if keys.LimitsNetwork() {
		p.Hosts = append([]string{}, slices.Concat(keys.Network, needs.Hosts)...)
		slices.Sort(p.Hosts)
		p.Hosts = slices.Compact(p.Hosts)
	}
	for _, path := range slices.Concat(systemPaths(), []string{w.gates.Root}, certificatePaths(env)) {
		p.allowIfPresent(path)
	}
	for _, folder := range filepath.SplitList(env.Get("PATH")) {
		p.allowInstallation(folder)
	}
	programs := slices.Clone(needs.Programs)
	for _, c := range w.commands {
		programs = append(programs, c.Argv[0])
	}
	slices.Sort(programs)
	for _, name := range slices.Compact(programs) {
		p.allowProgram(name, env)
	}
	for _, g := range w.keyGrants(keys.Read, key, "read") {
		p.allowRead(g)
	}
	p.allowNeeded(needs.Read, &p.rules.Read, &p.Reads)
	p.allowNeeded(needs.Write, &p.rules.Write, &p.Writes)
	return p
}

// allowProgram lets a program run wherever its link on the PATH leads.
func (p *Profile) allowProgram(name string, env workspace.Env) {
	path, err := proctree.LookPath(name, p.workspace.gates.Root, env)
	if err != nil {
		return // `doctor` reports a missing program.
	}
	if target, ok := resolve(path, p.workspace.writable); ok {
		p.allowIfPresent(target)
		for _, folder := range []string{filepath.Dir(path), filepath.Dir(target)} {
			if filepath.Base(folder) == "bin" {
				p.allowInstallation(folder)
			}
		}
	}
}

// allowInstallation never allows a folder that holds the home folder or the workspace.
func (p *Profile) allowInstallation(folder string) {
	w := p.workspace
	for _, path := range installation(filepath.Clean(folder)) {
		if !filepath.IsAbs(path) || !exists(path) {
			continue
		}
		if target, ok := resolve(path, w.writable); ok && !within(target, w.home) && !within(target, w.gates.Root) {
			p.add(&p.rules.Read, path, target)
			if len(w.home) > 1 && within(w.home, target) && !within(w.gates.Root, target) {
				p.show(&p.ProgramFolders, path, target)
			}
		}
	}
}

// allowIfPresent allows reading a path that no person asked for, and so reports no gap.
func (p *Profile) allowIfPresent(path string) {
	if !filepath.IsAbs(path) || !exists(path) {
		return
	}
	if target, ok := resolve(path, p.workspace.writable); ok {
		p.add(&p.rules.Read, path, target)
	}
}

func (p *Profile) allowNeeded(paths []string, rules, shown *[]string) {
	for _, path := range paths {
		if target, ok := resolve(path, p.workspace.writable); ok && exists(target) {
			*rules, *shown = append(*rules, target), append(*shown, p.workspace.display(path))
			p.noteInHome(path)
		}
	}
}

func (p *Profile) allowRead(g grant) {
	target, ok := p.resolve(g)
	if !ok {
		return
	}
	if private, found := overlap(target, p.workspace.private); found {
		p.addGap(false, g.place, fmt.Sprintf("%s covers %s, which the sandbox leaves out because it is private",
			g.source, p.workspace.display(private)), "name only the folders that scripts need")
	}
	if !exists(target) && !withinAny(p.workspace.writable, target) {
		p.MissingReads = append(p.MissingReads, g.place.Problem(
			fmt.Sprintf("%s allows nothing, because %s does not exist", g.source, p.workspace.display(target)),
			"correct the path, or create it"))
	}
	p.add(&p.rules.Read, g.path, target)
	p.show(&p.Reads, g.path, target)
}

func (p *Profile) allowWrite(g grant) {
	target, ok := p.resolve(g)
	if !ok {
		return
	}
	const fix = "allow only the folders that need writing, as in Edit(./notes/**) or `write: [./data]`"
	if locked, found := overlap(target, p.workspace.locked); found {
		p.addGap(true, g.place, fmt.Sprintf("%s lets scripts write %s, which is locked, so they could gain more rights",
			g.source, p.workspace.display(locked)), fix)
	} else if private, found := overlap(target, p.workspace.private); found {
		p.addGap(true, g.place, fmt.Sprintf("%s covers %s, which the sandbox leaves out because it is private",
			g.source, p.workspace.display(private)), fix)
	}
	if !exists(target) && !withinAny(p.workspace.private, target) {
		p.missing = append(p.missing, grant{path: target, isFolder: g.isFolder})
	}
	p.add(&p.rules.Write, g.path, target)
	p.show(&p.Writes, g.path, target)
}

func (p *Profile) resolve(g grant) (target string, ok bool) {
	if target, ok = resolve(g.path, p.workspace.writable); !ok {
		p.addGap(false, g.place, g.source+" has no effect, because it leads through a link that scripts can change",
			"remove the link, or name the path that it leads to")
	}
	return target, ok
}

// overlap returns a path that lies both in dir and in one of the others.
func overlap(dir string, others []string) (string, bool) {
	if i := slices.IndexFunc(others, func(other string) bool { return within(dir, other) }); i >= 0 {
		return others[i], true
	}
	return dir, withinAny(others, dir)
}

func (p *Profile) add(rules *[]string, path, target string) {
	p.noteInHome(path)
	if !withinAny(*rules, target) {
		allowed, listable := except(target, p.workspace.private)
		*rules, p.rules.List = append(*rules, allowed...), append(p.rules.List, listable...)
	}
}

func (p *Profile) noteInHome(path string) {
	if name, inHome := workspace.Relative(p.workspace.config.Home, path); inHome && name != "." {
		p.inHome = append(p.inHome, name)
	}
}

func (p *Profile) show(list *[]string, path, target string) {
	if name := p.workspace.display(path); !slices.Contains(*list, name) && !withinAny(p.workspace.private, target) {
		*list = append(*list, name)
	}
}

func (p *Profile) place() gate.Place { return gate.PlaceIn(p.workspace.gates.Manifest, p.key...) }

func (p *Profile) addGap(blocking bool, at gate.Place, message, fix string) {
	p.Gaps = append(p.Gaps, Gap{Problem: at.Problem(message, fix), Blocking: blocking})
}

// Key returns the manifest's key for this profile, such as agents.notes.sandbox.
func (p *Profile) Key() string { return strings.Join(p.key, ".") }

// Confines reports whether the machine can enforce the profile's rules for files.
func (p *Profile) Confines() bool { return p.workspace.config.Machine.Confines() }

// Prepare creates the writable paths that are missing, because Landlock can allow only what
// exists. It ignores errors, because a script could not create such a path either.
func (p *Profile) Prepare() {
	if !p.Confines() {
		return
	}
	for _, g := range p.missing {
		if g.isFolder {
			_ = os.MkdirAll(g.path, 0o777)
		} else if os.MkdirAll(filepath.Dir(g.path), 0o777) == nil {
			if file, err := os.OpenFile(g.path, os.O_CREATE|os.O_EXCL, 0o666); err == nil {
				_ = file.Close()
			}
		}
	}
}

// Fingerprint writes all that a running process would not notice a change of. A rule is tied to
// a file and not to its name, so that includes the replacement of a file.
func (p *Profile) Fingerprint(w io.Writer) {
	fmt.Fprintf(w, "%t %q %q %q", p.rules.LimitsNetwork, p.Hosts, p.rules.List, p.inHome)
	for _, paths := range [][]string{p.rules.Read, p.rules.Write} {
		for _, path := range paths {
			var info syscall.Stat_t
			_ = syscall.Lstat(path, &info) // A missing path has the number zero.
			fmt.Fprintf(w, " %q %d", path, info.Ino)
		}
		fmt.Fprintln(w)
	}
}

func mayRead(rules launcher.Rules, path string) bool {
	return withinAny(rules.Read, path) || withinAny(rules.Write, path)
}
