package gate

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// Access is what an agent's rules say about files and hosts, in terms that a sandbox can enforce.
type Access struct {
	// Writes holds the write grants that no deny rule cancels, and WriteDenies holds the Edit deny rules.
	Writes, WriteDenies []FileRule
	// Folders holds the absolute paths of additionalDirectories.
	Folders []string
	// Domains holds the domains of the WebFetch grants.
	Domains []string
}

// A FileRule is a rule together with the smallest file or folder that holds all that it matches.
type FileRule struct {
	Rule
	Path     string // absolute
	IsFolder bool
}

// Rules returns the extra rules.
func (e Extra) Rules() Rules {
	return slices.Concat(newRules(Allow, e.Allow, Place{File: "tool surface"}),
		newRules(Deny, e.Deny, Place{File: "executor"}))
}

// Access returns what an agent's rules, its skills and the extra grants permit. Home is what ~ stands for.
func (w *Workspace) Access(agent string, extra Rules, home string) (a Access) {
	for _, dir := range w.ExtraFolders(agent) {
		a.Folders = append(a.Folders, w.Abs(AtHome(dir.Text, home)))
	}
	rs := slices.Concat(w.EffectiveRules(agent), extra)
	rs = slices.Concat(rs, w.SkillGrants(rs))
	denies := rs.With(Deny).Where(func(r Rule) bool { return r.Names("Edit") })
	for _, r := range denies {
		a.WriteDenies = append(a.WriteDenies, w.fileRule(r, home))
	}
	denies = denies.anchored(w.Root).atHome(home)
	for _, r := range rs.Where(func(r Rule) bool { return r.Permits() && !rs.Overrule(r) }) {
		if domain, named := strings.CutPrefix(r.Pattern, "domain:"); r.Tool == "WebFetch" && named {
			a.Domains = append(a.Domains, strings.ToLower(domain))
		}
		if !r.OnWrites() {
			continue
		}
		grant := w.fileRule(r, home)
		if !slices.ContainsFunc(denies, func(deny Rule) bool { return deny.covers(w.Root, grant.Path) }) {
			a.Writes = append(a.Writes, grant)
		}
		for _, folder := range a.Folders {
			if r.CoversAllCalls() {
				a.Writes = append(a.Writes, FileRule{Rule: r, Path: folder, IsFolder: true})
			}
		}
	}
	return a
}

var (
	// beforeWildcard matches a pattern up to its first wildcard.
	beforeWildcard = lazy.Compile(`^(\\.|[^\\*?[])*`)
	escaped        = lazy.Compile(`\\(.)`)
)

func (w *Workspace) fileRule(r Rule, home string) FileRule {
	fixed := beforeWildcard.FindString(r.Pattern)
	isFolder := fixed != r.Pattern || fixed == "" || strings.HasSuffix(fixed, "/")
	if isFolder {
		fixed = fixed[:strings.LastIndex(fixed, "/")+1]
	}
	fixed = escaped.ReplaceAllString(fixed, "$1")
	if !strings.HasPrefix(fixed, "//") {
		fixed = AtHome(strings.TrimPrefix(fixed, "/"), home)
	}
	return FileRule{Rule: r, Path: w.Abs(fixed), IsFolder: isFolder}
}

// AtHome replaces a leading ~ with home. It changes nothing if home is "".
func AtHome(path, home string) string {
	if home == "" || path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	return filepath.Join(home, path[1:])
}

// atHome makes the paths that start with ~/ absolute. It changes nothing if home is "".
func (rs Rules) atHome(home string) Rules {
	absolute := slices.Clone(rs)
	for i, r := range rs {
		if rest, inHome := strings.CutPrefix(r.Pattern, "~/"); inHome && r.OnFiles() && home != "" {
			absolute[i] = r.withPattern("/" + Literal(strings.TrimSuffix(home, "/")) + "/" + rest)
		}
	}
	return absolute
}

// ConfigPaths returns the files and folders that Claude takes the workspace's settings,
// instructions and skills from. Some lie above the workspace, and some may not exist.
func (w *Workspace) ConfigPaths() []string {
	paths := []string{w.Abs(claudeDir), w.Abs(MCPConfig)}
	for _, name := range instructionFiles() {
		paths = append(paths, w.Abs(name))
	}
	for _, s := range w.AllSettings() {
		paths = append(paths, s.file)
	}
	for _, d := range slices.Concat(w.skills, w.Subagents) {
		if filepath.Base(d.file) == "SKILL.md" {
			paths = append(paths, filepath.Dir(d.file))
		}
		paths = append(paths, d.file)
	}
	return paths
}

// ScriptGrant returns a grant that lets the agent run a script, and false if it has none.
func (w *Workspace) ScriptGrant(agent string) (Rule, bool) {
	rs := w.EffectiveRules(agent)
	for _, r := range slices.Concat(rs, w.SkillGrants(rs)) {
		if !r.Permits() || r.Tool != "Bash" || rs.Overrule(r) {
			continue
		}
		line, _ := r.Command()
		if r.CoversAllCalls() || slices.ContainsFunc(splitLine(line), w.runsScript) {
			return r, true
		}
	}
	return Rule{}, false
}

func (w *Workspace) runsScript(c Command) bool {
	_, hasRecipe := w.Recipe(c)
	return hasRecipe || startsWithLauncher(c.Argv) || len(w.Scripts(c)) > 0
}
