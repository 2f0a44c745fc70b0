package review

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
)

var (
	// loadsProject matches the start of a command that finds code or executable
	// configuration in its working folder by itself, so that no lock can cover it.
	loadsProject = lazy.Compile(`^(py\.?test|unittest|doctest|nose2|tox|nox|behave|pylint|mypy|sphinx-build|` +
		`mkdocs|pre-commit|invoke|jest|vitest|mocha|ava|playwright|cypress|` +
		`eslint|prettier|webpack|vite|rollup|gulp|grunt|next|turbo|nx|` +
		`rspec|rake|rails|phpunit|composer|mix|mvnw?|gradlew?|sbt|cmake|ctest|ninja|bazel|bats|ansible-playbook|terraform|` +
		`node( -\S+)* --(test|run)|(bun|deno) (test|task)|go (test|generate|run)|` +
		`cargo (test|run|build|check|bench|clippy|nextest)|` +
		`(dotnet|swift) (test|run|build)|pip[\d.]* install|(docker|podman)[ -](build|compose))( |$)`)
	// python matches the programs whose -m flag runs a Python module.
	python = lazy.Compile(`^(python|pypy|coverage)[\d.]*$`)
	// dataFile matches the file patterns that no tool runs as code.
	dataFile = lazy.Compile(`\.(md|csv|tsv|log|jsonl|pdf|png|jpe?g|svg)$`)
)

// A codeFolder is a folder from which a command may run any file.
type codeFolder struct {
	path string // absolute
	// topOnly is set if the command runs only files that are directly in the folder.
	topOnly bool
}

// codeFolder returns the folder in which the command looks for code that its
// line does not name, and false if it does not look for any.
func (w reviewer) codeFolder(c gate.Command) (codeFolder, bool) {
	if r, ok := w.Recipe(c); ok {
		return codeFolder{path: r.Dir}, !r.OnlyReports
	}
	dir := w.Abs(c.Dir)
	inPython, runsModule := false, false
	for i, word := range c.Argv {
		inPython = inPython || python.MatchString(filepath.Base(word))
		line := gate.CommandLine(c.Argv[i:])
		if inPython && strings.HasPrefix(word, "-m") {
			runsModule, line = true, strings.TrimPrefix(line, "-m")
		}
		if loadsProject.MatchString(line) {
			return codeFolder{path: dir}, true
		}
		if i > 0 && strings.HasSuffix(word, "/*") {
			return codeFolder{path: dir}, true // The wildcard also matches ../other/file.
		}
		if !gate.LeadsToProgram(c.Argv, i) {
			break
		}
	}
	// python -m imports from the working folder before the standard library.
	return codeFolder{path: dir, topOnly: true}, runsModule
}

// writesIn reports whether a write grant covers a file in the folder that could hold code.
func (w reviewer) writesIn(r gate.Rule, folder codeFolder) bool {
	if r.CoversAllCalls() {
		return true
	}
	if dataFile.MatchString(r.Pattern) {
		return false
	}
	base, pattern := w.Root, strings.TrimPrefix(r.Pattern, "/")
	if strings.HasPrefix(pattern, "/") || strings.HasPrefix(pattern, "~/") {
		base, pattern = "/", gate.ExpandHome(pattern)
	} else if name := filepath.Clean(r.Pattern); !strings.Contains(name, "/") {
		return within(w.Root, folder.path) // A single name matches in every folder.
	}
	fixed, _, wild := strings.Cut(pattern, "*")
	if info, err := os.Stat(filepath.Join(base, fixed)); !wild && err == nil && info.IsDir() {
		fixed, wild = fixed+"/", true
	}
	granted := filepath.Join(base, filepath.Dir(fixed))
	if wild && within(granted, folder.path) || granted == folder.path {
		return true
	}
	return !folder.topOnly && within(folder.path, granted)
}

// writableCodeWarnings finds the write grants through which an agent can change
// what a command runs. The command may be another agent's, or a hook's.
func (w reviewer) writableCodeWarnings() manifest.Problems {
	var writes gate.Rules
	for _, agent := range w.Manifest.AgentNames() {
		rs := w.EffectiveRules(agent)
		writes = append(writes, slices.Concat(rs, w.SkillGrants(rs)).Where(func(r gate.Rule) bool {
			if !r.Permits() || !r.OnWrites() || rs.Overrule(r) {
				return false
			}
			_, locked := w.lockedTarget(r)
			return !locked
		})...)
	}
	var warnings manifest.Problems
	for _, c := range w.Commands(nil) {
		folder, loads := w.codeFolder(c)
		for _, r := range writes {
			if loads && w.writesIn(r, folder) {
				warnings = append(warnings, r.Problem(
					fmt.Sprintf("%s lets the agent run any code, because %s can run the files that it writes", r.Text, c.NeededBy),
					"remove one of the two, or limit the write to data such as Edit(./notes/*.md)"))
			}
		}
	}
	return warnings
}

// choosesRecipe returns the runner in a Bash grant whose wildcard lets the agent
// pass it flags or variables, such as -f with a file of its own, or "".
func choosesRecipe(r gate.Rule) string {
	line, open := r.Command()
	argv := strings.Fields(line)
	at := gate.RunnerIndex(argv)
	if at < 0 || gate.OnlyReports(argv[at:]) {
		return ""
	}
	program := filepath.Base(argv[at])
	// After --, make still takes variables. The others leave the rest to the recipe.
	if end := slices.Index(argv, "--"); end > at && !strings.HasSuffix(program, "make") {
		argv, open = argv[:end], false
	}
	if open || strings.Contains(strings.Join(argv[at:], " "), "*") {
		return program
	}
	return ""
}

// readDenyGaps says in which ways the agent can still read what its Read deny
// rules cover. It returns nothing for an agent that has no such rule.
func (w reviewer) readDenyGaps(agent string) []string {
	rs := w.EffectiveRules(agent)
	denies := rs.With(gate.Deny).Where(func(r gate.Rule) bool { return r.Names("Read") })
	if len(denies) == 0 {
		return nil
	}
	var gaps []string
	if !rs.Forbid("Bash") {
		gaps = append(gaps,
			"a Read deny does not stop `grep -r`, which needs no grant and prints denied files in the workspace")
		granted := slices.Concat(rs, w.SkillGrants(rs)).Where(func(r gate.Rule) bool {
			return r.Permits() && r.Tool == "Bash" && !rs.Overrule(r)
		})
		if len(granted) > 0 {
			gaps = append(gaps,
				"a Read deny does not bind the programs that these grants run: "+strings.Join(granted.Texts(), ", "))
		}
	}
	if len(w.runsWithoutGrant()) > 0 {
		gaps = append(gaps, "a Read deny does not bind inbound handlers, hooks or MCP servers")
	}
	return gaps
}

// within reports whether path is dir or lies below it. Like Claude's rules, it compares only the text.
func within(dir, path string) bool {
	_, inside := workspace.Relative(dir, path)
	return inside
}
