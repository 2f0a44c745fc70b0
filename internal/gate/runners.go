package gate

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// A runner is a program such as make, which takes its commands from a recipe file.
type runner struct {
	// names are the recipe files that it looks for. All of them are locked, because
	// a new file under another name could take the place of the one in use.
	names []string
	// fileFlags name a recipe file, and dirFlags the folder to look in.
	fileFlags, dirFlags []string
	// valueLetters are its other short flags that take a value.
	valueLetters string
	// shortestFlag is the length to which a long flag may be abbreviated, or 0.
	shortestFlag int
	// searchesParents is set if it goes up to the nearest folder that has a recipe.
	searchesParents bool
	// packageSelectors are the flags and subcommands that run nested packages' recipes.
	packageSelectors []string
}

func runnerOf(program string) (runner, bool) {
	packageManager := func(dirFlags []string, selectors ...string) runner {
		return runner{names: []string{"package.json"}, dirFlags: dirFlags, searchesParents: true, packageSelectors: selectors}
	}
	switch filepath.Base(program) {
	case "make", "gmake":
		return runner{
			names:     []string{"GNUmakefile", "makefile", "Makefile"},
			fileFlags: []string{"-f", "--file", "--makefile"}, dirFlags: []string{"-C", "--directory"},
			valueLetters: "EIoOW", shortestFlag: len("--f"),
		}, true
	case "just":
		return runner{names: []string{"justfile", "Justfile", ".justfile"}, fileFlags: []string{"-f", "--justfile"},
			valueLetters: "dE", searchesParents: true}, true
	case "task", "go-task":
		return runner{
			names: []string{
				"Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml",
				"Taskfile.dist.yml", "taskfile.dist.yml", "Taskfile.dist.yaml", "taskfile.dist.yaml",
			},
			fileFlags: []string{"-t", "--taskfile"}, dirFlags: []string{"-d", "--dir"}, valueLetters: "CIo",
			searchesParents: true,
		}, true
	case "npm":
		npm := packageManager([]string{"-C", "--prefix"}, "-w", "-ws", "--ws", "--workspace", "--workspaces")
		npm.shortestFlag = len("--prefi")
		return npm, true
	case "pnpm":
		return packageManager([]string{"-C", "--dir", "--prefix"}, "-r", "--recursive", "recursive", "-F", "--filter",
			"--filter-prod"), true
	case "bun":
		return packageManager([]string{"--cwd"}, "-F", "--filter", "--workspaces"), true
	case "node":
		return packageManager(nil), true
	case "deno":
		deno := packageManager(nil, "-r", "--recursive", "-f", "--filter")
		deno.names, deno.fileFlags = []string{"deno.json", "deno.jsonc", "package.json"}, []string{"-c", "--config"}
		return deno, true
	case "yarn":
		return packageManager([]string{"--cwd"}, "workspace", "workspaces"), true
	}
	return runner{}, false
}

// flagValues returns, in order, the values that args give to any of the flags. It
// understands -f x, -fx, -sf x, --file x and --file=x.
func (r runner) flagValues(args, flags []string) []string {
	var values []string
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		flag, value, attached := r.splitFlag(args[i])
		if !slices.Contains(flags, flag) {
			continue
		}
		if !attached && i+1 < len(args) {
			i++
			value = args[i]
		}
		if value != "" {
			values = append(values, value)
		}
	}
	return values
}

// splitFlag returns the full name of the flag in arg that takes a value, and the
// value if arg holds it too. flag is "" if arg has no such flag.
func (r runner) splitFlag(arg string) (flag, value string, attached bool) {
	known := slices.Concat(r.fileFlags, r.dirFlags)
	if strings.HasPrefix(arg, "--") {
		name, value, attached := strings.Cut(arg, "=")
		for _, flag := range known {
			if flag == name || r.shortestFlag > 0 && len(name) >= r.shortestFlag && strings.HasPrefix(flag, name) {
				return flag, value, attached
			}
		}
		return "", "", false
	}
	letters, isFlag := strings.CutPrefix(arg, "-")
	for i := 0; isFlag && i < len(letters); i++ {
		if flag := "-" + letters[i:i+1]; slices.Contains(known, flag) || strings.Contains(r.valueLetters, letters[i:i+1]) {
			return flag, strings.TrimPrefix(letters[i+1:], "="), i+1 < len(letters)
		}
	}
	return "", "", false
}

func (r runner) selectsPackages(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(r.packageSelectors, name)
	})
}

// RunnerIndex returns the position of the runner in a command such as `make test`
// or `timeout 60 make test`, or -1.
func RunnerIndex(argv []string) int {
	for i := range argv {
		if readsRecipe(argv[i:]) {
			return i
		}
		if !LeadsToProgram(argv, i) {
			break
		}
	}
	return -1
}

// readsRecipe reports whether a command starts with a runner. The JavaScript
// runtimes are runners only when they run a task by name, and not a file.
func readsRecipe(argv []string) bool {
	switch filepath.Base(argv[0]) {
	case "bun":
		i := slices.IndexFunc(argv[1:], func(arg string) bool { return arg != "run" && !strings.HasPrefix(arg, "-") })
		if i < 0 {
			return false
		}
		isBuiltIn := i == 0 && slices.Contains([]string{"x", "test", "build"}, argv[1])
		return !isBuiltIn && !scriptExtension.MatchString(argv[i+1]) && !runsInlineCode(argv[0], argv[1])
	case "deno":
		return len(argv) > 1 && argv[1] == "task"
	case "node":
		return len(argv) > 1 && (argv[1] == "--run" || strings.HasPrefix(argv[1], "--run="))
	}
	_, isRunner := runnerOf(argv[0])
	return isRunner
}

var (
	// runVerb matches the words after a program that still leave open what it runs.
	runVerb = lazy.Compile(`^(-.*|run|exec|x|dlx|eval|install|[\d.]+[smh]?)$`)
	// runsNoRecipe matches a package manager's commands that only report.
	runsNoRecipe = lazy.Compile(
		`^(p?npm|yarn) (view|info|show|search|ls|list|outdated|why|explain|whoami|-v|--version)( |$)`)
)

// IsLauncher reports whether the program runs whatever its arguments name, as python3 and env do.
func IsLauncher(program string) bool { return launcher.MatchString(program) }

// IsRunVerb reports whether a word after a program, such as "run" or a flag, leaves open what the program runs.
func IsRunVerb(word string) bool { return runVerb.MatchString(word) }

// OnlyReports reports whether a runner's command, such as `npm view`, runs no recipe.
func OnlyReports(argv []string) bool { return runsNoRecipe.MatchString(CommandLine(argv)) }

// CommandLine joins a command's words, with the program's folder left out.
func CommandLine(argv []string) string {
	return strings.Join(append([]string{filepath.Base(argv[0])}, argv[1:]...), " ")
}
