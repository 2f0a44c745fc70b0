package review

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/lazy"
)

var (
	// runsAnything matches programs with an argument or a subcommand that runs other programs.
	runsAnything = lazy.Compile(`^(git|find|sed|g?awk|g?make|just|task|npm|pnpm|yarn|pip[\d.]*|cargo|docker|` +
		`podman|kubectl|ssh|tar|rsync|watch|sqlite3)$`)
	changesFiles = lazy.Compile(`^(rm|rmdir|mv|cp|dd|ln|tee|chmod|chown|shred|truncate)$`)
	usesNetwork  = lazy.Compile(`^(curl|wget|nc|scp)$`)
)

// tooWide says how a grant gives more than it seems to, and how to narrow it.
// why is "" for a narrow grant.
func tooWide(r gate.Rule) (why, fix string) {
	const oneScript = "grant one script or command line, such as Bash(python3 tools/stats.py:*)"
	everywhere := r.CoversAllCalls() ||
		slices.Contains([]string{"**", "./**", "/**", "//**", "~/**", "**/*", "./**/*"}, r.Pattern)
	switch {
	case r.Tool == "Bash" && r.CoversAllCalls():
		return "lets the agent run any command, with all of the executor's rights and secrets", oneScript
	case r.Tool == "Bash":
		return commandTooWide(r, oneScript)
	case r.Tool == "Write" && r.CoversAllCalls():
		return "lets the agent write almost any file, outside the workspace too", "name a folder, such as Edit(./okf/**)"
	case r.Tool == "Edit" && everywhere:
		return "lets the agent change almost any file, its own CLAUDE.md included", "name a folder, such as Edit(./okf/**)"
	case r.Tool == "WebFetch" && (r.CoversAllCalls() || r.Pattern == "domain:*"):
		return "lets the agent send what it has read to any site", "name the site, such as WebFetch(domain:example.com)"
	case r.Names("Task") && !r.CoversAllCalls():
		return "does not keep the agent to that subagent: Claude starts any with no grant",
			"deny the others by name, such as " + r.Tool + "(general-purpose)"
	}
	return "", ""
}

func commandTooWide(r gate.Rule, oneScript string) (why, fix string) {
	line, open := r.Command()
	if trimmed, wild := strings.CutSuffix(line, "*"); wild && !gate.EndsInEscape(trimmed) {
		line, open = trimmed, true
	}
	words := strings.Fields(line)
	if len(words) == 0 || strings.Contains(words[0], "*") {
		return "lets the agent choose the program", oneScript
	}
	program := filepath.Base(words[0])
	if program == "env" && len(words) == 1 && !open || program == "printenv" {
		return "shows the agent every secret in its environment", "remove it"
	}
	// Only the words before the first wildcard restrict the agent.
	if i := slices.IndexFunc(words, func(word string) bool { return word == "*" }); i >= 0 {
		words, open = words[:i], true
	}
	if !open || namesWhatRuns(words) {
		if runner := choosesRecipe(r); runner != "" {
			return "lets the agent run any code through " + runner +
					": it can add flags or variables that replace the locked recipe",
				"grant each command line in full, with no wildcard"
		}
		return "", ""
	}
	switch {
	case gate.IsLauncher(program), runsAnything.MatchString(program):
		return "lets the agent run any code through " + program, oneScript
	case changesFiles.MatchString(program):
		return "lets the agent destroy or replace files of its choosing",
			"grant a script that does the one job, or Edit on one folder"
	case usesNetwork.MatchString(program):
		return "lets the agent send what it has read to any host", "grant a script that calls the one service"
	}
	return "", ""
}

// namesWhatRuns reports whether a word after the program fixes what the command
// runs. The values of a wrapper's flags, such as KILL in `timeout -s KILL`, do not.
func namesWhatRuns(words []string) bool {
	rest := gate.Unwrap(words)
	if len(rest) == len(words) {
		rest = words[1:]
	}
	return slices.ContainsFunc(rest, func(word string) bool { return !gate.IsRunVerb(word) && !gate.IsLauncher(word) })
}
