package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
)

var (
	shell = lazy.Compile(`^(ba|da|z|k|fi)?sh$`)
	// launcher matches the programs that run whatever their arguments name.
	launcher = lazy.Compile(`^((ba|da|z|k|fi)?sh|(python|pypy|ruby|perl|php|lua)[\d.]*|node(js)?|` +
		`deno|bunx?|tsx|ts-node|npx|` +
		`uvx?|pipx|poetry|pipenv|pdm|conda|bundle|go|java|dotnet|swift|julia|elixir|Rscript|pwsh|osascript|` +
		`env|exec|eval|command|source|\.|sudo|nice|nohup|time|timeout|xargs|stdbuf|setsid|ionice)$`)
	scriptExtension = lazy.Compile(`\.(py|sh|bash|zsh|[cm]?[jt]s|rb|pl|php|lua|go|jar|java|jl|exs|R|ps1|awk|swift)$`)
)

// Script is a file or folder of code that a command runs.
type Script struct {
	Command
	Path     string // absolute
	IsFolder bool
}

// Scripts returns the code that the command runs: its program if that is given
// by path, and what a launcher such as python3 is pointed at.
func (w *Workspace) Scripts(c Command) []Script {
	var scripts []Script
	add := func(word string) (isFile bool) {
		s := Script{Command: c, Path: w.Abs(filepath.Join(c.Dir, word))}
		if filepath.IsAbs(word) {
			s.Path = filepath.Clean(word)
		}
		if fixed, _, wild := strings.Cut(s.Path, "*"); wild && strings.Contains(word, "*") {
			s.Path = filepath.Dir(fixed)
			s.IsFolder = true
		} else {
			s.IsFolder = w.disk.isFolder(s.Path)
		}
		scripts = append(scripts, s)
		return !s.IsFolder || strings.Contains(word, "*")
	}

	launches := startsWithLauncher(c.Argv)
	if _, inside := workspace.Relative(w.Root, w.Abs(c.Argv[0])); isPath(c.Argv[0]) && (inside || !launches) {
		add(c.Argv[0])
	}
	if at := RunnerIndex(c.Argv); at >= 0 && !startsWithLauncher(c.Argv[at:]) {
		c.Argv = c.Argv[:at+1] // The rest are the runner's arguments.
	}
	if !launches {
		// Unlike a grant such as Bash(cat a.py), an inbound handler or a server names code to run it.
		if i := slices.IndexFunc(c.Argv[1:], scriptExtension.MatchString); i >= 0 && !c.inShell && len(scripts) == 0 {
			add(c.Argv[i+1])
		}
		return scripts
	}
	if inlineScript(c.Argv) != "" {
		return scripts
	}
	for i, word := range c.Argv[1:] {
		if c.Argv[i] == "-m" {
			word = w.moduleFile(c.Dir, word)
		}
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if w.namesCode(c.Dir, word) && add(word) {
			break // the rest are the script's own arguments
		}
	}
	return scripts
}

// isPath reports whether word is a path that needs no environment to be found.
func isPath(word string) bool { return strings.Contains(word, "/") && !strings.ContainsAny(word, "$~") }

// namesCode reports whether a launcher's argument names a script. The script need not exist yet.
func (w *Workspace) namesCode(dir, word string) bool {
	if word == "" || word == "*" || strings.ContainsAny(word, "$~@:;(") ||
		launcher.MatchString(filepath.Base(word)) && filepath.IsAbs(word) {
		return false
	}
	return w.disk.exists(w.Abs(filepath.Join(dir, word))) || isPath(word) || scriptExtension.MatchString(word)
}

// moduleFile returns the workspace's file or package for `python -m module`, or "".
func (w *Workspace) moduleFile(dir, module string) string {
	path := strings.ReplaceAll(module, ".", "/")
	for _, candidate := range []string{path + ".py", path} {
		if w.disk.exists(w.Abs(filepath.Join(dir, candidate))) {
			return candidate
		}
	}
	return ""
}

// Lock is a file or folder that no agent may edit.
type Lock struct {
	Path     string // absolute
	IsFolder bool
	// AtAnyDepth extends a file's lock to the files of that name in every folder below.
	AtAnyDepth bool
}

func (l Lock) rule() string {
	if l.IsFolder {
		return editFolderRule(l.Path)
	}
	if l.AtAnyDepth {
		return "Edit(/" + filepath.Join(Literal(filepath.Dir(l.Path)), "**", Literal(filepath.Base(l.Path))) + ")"
	}
	return editRule(l.Path)
}

// locksFor returns the locks that protect a script. They cover its whole folder, because the
// script may import the files beside it. If that folder holds the workspace, only the script is
// locked.
func (w *Workspace) locksFor(s Script) []Lock {
	var locks []Lock
	for _, path := range slices.Compact([]string{s.Path, w.disk.realPath(s.Path)}) {
		folder := path
		if !s.IsFolder {
			folder = filepath.Dir(path)
		}
		if _, holdsWorkspace := workspace.Relative(folder, w.Root); !holdsWorkspace {
			locks = append(locks, Lock{Path: folder, IsFolder: true})
		} else if !s.IsFolder {
			locks = append(locks, Lock{Path: path})
		}
	}
	return locks
}

// Locks returns the files and folders that an agent could edit to gain more permissions.
func (w *Workspace) Locks(extra Rules) []Lock {
	locks := []Lock{{Path: w.Abs(manifest.FileName)}, {Path: w.Abs(claudeDir), IsFolder: true}, {Path: w.Abs(MCPConfig)}}
	linked := slices.Clone(locks)
	for _, s := range w.AllSettings() {
		linked = append(linked, Lock{Path: s.file})
	}
	for _, l := range linked {
		if info, err := w.disk.lstat(l.Path); err == nil && info.Mode()&os.ModeSymlink != 0 {
			locks = append(locks, Lock{Path: w.disk.realPath(l.Path), IsFolder: l.IsFolder})
		}
	}
	for _, c := range w.Commands(extra) {
		for _, l := range w.commandLocks(c) {
			if !slices.Contains(locks, l) {
				locks = append(locks, l)
			}
		}
	}
	return locks
}

// commandLocks returns the locks that protect one command's scripts and recipes.
func (w *Workspace) commandLocks(c Command) []Lock {
	var locks []Lock
	for _, s := range w.Scripts(c) {
		locks = append(locks, w.locksFor(s)...)
	}
	if r, ok := w.Recipe(c); ok {
		// In `cd tools && make`, the folder is locked like that of any other script.
		locks = slices.Concat(locks, w.locksFor(Script{Path: w.Abs(c.Dir), IsFolder: true}), r.locks)
	}
	return locks
}
