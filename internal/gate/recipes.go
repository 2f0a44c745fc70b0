package gate

import (
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/workspace"
)

// A Recipe says where a runner's command takes its instructions from.
type Recipe struct {
	// program is the runner's name.
	program string
	// Dir is the absolute folder in which the instructions run.
	Dir string
	// locks hold every file that the runner reads, or would read if it existed.
	locks []Lock
	// Missing is the absolute path of the recipe file if there is none, or "".
	Missing string
	// OnlyReports is set for a command such as `npm view`, which runs no instructions.
	OnlyReports bool

	disk disk
}

// Recipe returns the recipe of a command, and false if the command starts no runner.
func (w *Workspace) Recipe(c Command) (Recipe, bool) {
	at := RunnerIndex(c.Argv)
	if at < 0 {
		return Recipe{}, false
	}
	r, _ := runnerOf(c.Argv[at])
	args := c.Argv[at+1:]
	found := Recipe{
		program: filepath.Base(c.Argv[at]), Dir: w.Abs(c.Dir), OnlyReports: OnlyReports(c.Argv[at:]),
		disk: w.disk,
	}
	for _, dir := range launcherFolders(c.Argv[:at]) {
		found.Dir = joinPath(found.Dir, dir)
	}
	start, anyFolder := found.Dir, false
	for _, dir := range found.folders(r, args) {
		if fixed, _, wild := strings.Cut(dir, "*"); wild {
			dir, anyFolder = filepath.Dir(fixed), true
		}
		if !found.isMake() {
			found.Dir = start // Only make resolves each folder relative to the previous one.
		}
		found.Dir = joinPath(found.Dir, dir)
	}
	if found.isMake() {
		start = found.Dir
	}

	files := r.flagValues(args, r.fileFlags)
	for _, name := range files {
		switch path := joinPath(start, name); {
		case name == "-":
		case strings.Contains(name, "*"):
			fixed, _, _ := strings.Cut(name, "*")
			found.locks = append(found.locks, w.locksFor(Script{Path: joinPath(start, filepath.Dir(fixed)), IsFolder: true})...)
		case w.disk.isFolder(path):
			found.search(r, path, w.Root)
		default:
			found.add(path)
			if !w.disk.exists(path) {
				found.Missing = path
			}
		}
	}
	if len(files) == 0 {
		found.search(r, found.Dir, w.Root)
	}
	if anyFolder || r.selectsPackages(args) {
		for _, name := range r.names {
			found.locks = append(found.locks, Lock{Path: filepath.Join(found.Dir, name), AtAnyDepth: true})
		}
		found.Missing = ""
	}
	return found, true
}

func (r *Recipe) isMake() bool { return strings.HasSuffix(r.program, "make") }

// folders returns the folders that the arguments send the runner to.
func (r *Recipe) folders(run runner, args []string) []string {
	dirs := run.flagValues(args, run.dirFlags)
	if r.program == "just" && len(run.flagValues(args, run.fileFlags)) == 0 {
		// `just repo/test` runs the recipe test from the folder repo.
		i := slices.IndexFunc(args, func(arg string) bool {
			return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=")
		})
		if i >= 0 && strings.Contains(args[i], "/") {
			dirs = append(dirs, filepath.Dir(args[i]))
		}
	}
	return dirs
}

// search locks the files that the runner looks for, in each folder from dir up to the first that
// has a recipe. Above the workspace, it locks them only in the folder that has the recipe.
func (r *Recipe) search(run runner, dir, root string) {
	dirs := []string{dir}
	if run.searchesParents {
		dirs = append(dirs, parents(dir)...)
	}
	for _, folder := range dirs {
		hasRecipe := slices.ContainsFunc(run.names, func(name string) bool {
			return r.disk.exists(filepath.Join(folder, name))
		})
		_, inWorkspace := workspace.Relative(root, folder)
		if hasRecipe || folder == dir || inWorkspace {
			for _, name := range run.names {
				r.add(filepath.Join(folder, name))
			}
		}
		if hasRecipe {
			r.Dir = folder
			return
		}
	}
	usual := run.names[0]
	if r.isMake() {
		usual = "Makefile"
	}
	r.Missing = filepath.Join(dir, usual)
}

// add locks a recipe file, the file that it links to, and the files that it includes.
func (r *Recipe) add(path string) {
	if slices.Contains(r.locks, Lock{Path: path}) {
		return
	}
	r.locks = append(r.locks, Lock{Path: path})
	throughLinks := r.disk.throughLinks(path)
	if !slices.Contains(r.locks, Lock{Path: throughLinks}) {
		r.locks = append(r.locks, Lock{Path: throughLinks})
	}
	if !r.disk.isRegular(path) {
		return
	}
	text, _ := r.disk.readFile(path) // The runner cannot follow an unreadable file's includes either.
	for _, included := range r.includes(filepath.Dir(path), text) {
		r.add(included)
	}
}

var (
	makeInclude = lazy.Compile(`(?m)^ *(?:-|s)?include[ \t]+([^#\n]+)`)
	justImport  = lazy.Compile(`(?m)^(?:import\??|mod\??[ \t]+[\w-]+)[ \t]+['"]([^'"]+)['"]`)
	justModule  = lazy.Compile(`(?m)^mod\??[ \t]+([\w-]+)[ \t]*(?:#.*)?$`)
)

// includes returns the absolute paths that a recipe file in dir includes by a
// literal name or a glob.
func (r *Recipe) includes(dir string, text []byte) []string {
	var names []string
	switch {
	case r.isMake():
		dir = r.Dir
		for _, match := range makeInclude.FindAllSubmatch(text, -1) {
			names = append(names, strings.Fields(string(match[1]))...)
		}
	case r.program == "just":
		for _, match := range justImport.FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
		for _, match := range justModule.FindAllSubmatch(text, -1) {
			module := string(match[1])
			names = append(names, module+".just", module+"/mod.just", module+"/justfile", module+"/.justfile")
		}
	case strings.HasSuffix(r.program, "task"):
		names = taskIncludes(text)
	}

	run, _ := runnerOf(r.program)
	var paths []string
	for _, name := range names {
		switch path := joinPath(dir, name); {
		case strings.ContainsAny(name, `$(){}:\`): // The name has a variable in it, or is a URL.
		case strings.Contains(name, "*"):
			paths = append(paths, r.disk.glob(dir, name)...)
		case r.disk.isFolder(path):
			for _, file := range run.names {
				paths = append(paths, filepath.Join(path, file))
			}
		default:
			paths = append(paths, path)
		}
	}
	return paths
}

// taskIncludes returns the paths under a Taskfile's includes key, sorted.
func taskIncludes(text []byte) []string {
	var taskfile struct{ Includes map[string]yaml.Node }
	if yaml.Unmarshal(text, &taskfile) != nil {
		return nil
	}
	var names []string
	for _, include := range taskfile.Includes {
		var long struct{ Taskfile string }
		if include.Kind == yaml.ScalarNode {
			names = append(names, include.Value)
		} else if include.Decode(&long) == nil && long.Taskfile != "" {
			names = append(names, long.Taskfile)
		}
	}
	slices.Sort(names)
	return names
}
