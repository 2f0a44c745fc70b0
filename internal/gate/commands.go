package gate

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
)

// Command is a program that something in the workspace may run.
type Command struct {
	Place
	Argv     []string
	Dir      string // from the workspace's root
	NeededBy string
	inShell  bool
}

// Commands returns everything that the grants and ask rules of any agent, the extra grants, the manifest's
// programs, the MCP servers, the hooks and the settings run.
func (w *Workspace) Commands(extra Rules) []Command {
	var commands []Command
	addLine := func(line string, at Place, neededBy string) {
		for _, c := range splitLine(line) {
			c.Place, c.NeededBy = at, neededBy
			commands = append(commands, c)
		}
	}
	addArgv := func(argv []string, at Place, neededBy string) {
		if len(argv) > 0 {
			commands = append(commands, Command{Place: at, Argv: argv, NeededBy: neededBy})
			addLine(inlineScript(argv), at, neededBy)
		}
	}

	var grants Rules
	for _, agent := range w.Manifest.AgentNames() {
		grants = slices.Concat(grants, w.rules(agent), askList(w.Manifest, agent))
	}
	grants = slices.Concat(grants, w.shared.Rules, w.Local.Rules, extra)
	for _, skill := range w.skills {
		for _, r := range skill.Grants() {
			r.Pattern = strings.ReplaceAll(r.Pattern, "${CLAUDE_SKILL_DIR}", filepath.Dir(skill.file))
			grants = append(grants, r)
		}
	}

	for _, r := range grants {
		if r.Effect != Deny && r.Tool == "Bash" && !r.CoversAllCalls() {
			line, _ := r.Command()
			addLine(line, r.Place, "the grant "+r.Text)
		}
	}
	for _, h := range w.Hooks() {
		addLine(h.Command, h.Place, "a "+h.Event+" hook")
	}
	for _, c := range w.SettingCommands() {
		addLine(c.line, c.Place, "the setting "+c.Key)
	}
	for _, p := range w.Manifest.Programs() {
		addArgv(p.Argv, PlaceIn(w.Manifest, p.PathOf(p.Key)...), "the "+p.Purpose)
	}
	for _, s := range w.Servers {
		argv := slices.Clone(s.Argv)
		for i := range argv {
			argv[i] = expandKnown(argv[i])
		}
		addArgv(argv, s.Place, "the MCP server "+s.Name)
	}
	return commands
}

// Hooks returns the hooks of every settings file, skill and agent file.
func (w *Workspace) Hooks() []Hook {
	var hooks []Hook
	for _, s := range w.AllSettings() {
		hooks = append(hooks, s.hooks()...)
	}
	for _, d := range slices.Concat(w.skills, w.Subagents) {
		hooks = append(hooks, d.hooks...)
	}
	return hooks
}

var (
	projectDir  = lazy.Compile(`\$(\{CLAUDE_PROJECT_DIR(:-[^}]*)?\}|CLAUDE_PROJECT_DIR\b|\{PWD\}|PWD\b)`)
	unquoter    = strings.NewReplacer(`"`, "", "'", "", `\ `, " ")
	withDefault = lazy.Compile(`\$\{\w+:-([^}]*)\}`)
)

// expandKnown fills in the variables whose value needs no environment.
func expandKnown(word string) string {
	if !strings.Contains(word, "$") {
		return word
	}
	return withDefault.ReplaceAllString(projectDir.ReplaceAllString(word, "."), "$1")
}

// splitLine returns the simple commands of a shell line.
func splitLine(line string) []Command {
	if line == "" {
		return nil
	}
	line = expandKnown(line)
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil { // a grant may stop in the middle of a quotation
		return []Command{{Argv: strings.Fields(line), inShell: true}}
	}
	var commands []Command
	dir := ""
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		argv := words(line, call)
		if argv[0] == "cd" && len(argv) == 2 {
			dir = joinPath(dir, argv[1])
		}
		commands = append(commands, Command{Argv: argv, Dir: dir, inShell: true})
		for _, inner := range splitLine(inlineScript(argv)) {
			inner.Dir = joinPath(dir, inner.Dir)
			commands = append(commands, inner)
		}
	}
	return commands
}

// words returns a command's words without their quotes.
func words(line string, call *syntax.CallExpr) []string {
	argv := make([]string, len(call.Args))
	for i, word := range call.Args {
		argv[i] = unquote(source(line, word))
	}
	return argv
}

func source(line string, node syntax.Node) string {
	return line[node.Pos().Offset():node.End().Offset()]
}

func unquote(word string) string {
	return unquoter.Replace(word)
}

// inlineScript returns the line that `sh -c line` runs, or "".
func inlineScript(argv []string) string {
	argv = Unwrap(argv)
	if len(argv) > 2 && shell.MatchString(filepath.Base(argv[0])) &&
		strings.HasPrefix(argv[1], "-") && strings.HasSuffix(argv[1], "c") {
		return argv[2]
	}
	return ""
}

// Runtime is a program that must be on the PATH of the process that runs turns.
type Runtime struct {
	Program  string
	NeededBy string // the first grant, manifest key, hook, setting or MCP server that runs it
}

// Runtimes returns the programs that the workspace runs by name, sorted. It
// works on a workspace that fails Check too.
func Runtimes(root string, m *manifest.Manifest) []Runtime {
	builtins := []string{".", ":", "[", "cd", "command", "echo", "eval", "exec", "exit", "false", "printf", "pwd", "read",
		"set", "source", "test", "true", "type"}
	var runtimes []Runtime
	for _, c := range Load(root, m).Commands(nil) {
		program := c.Argv[0]
		if program != "" && !strings.ContainsAny(program, "/*$") && (!c.inShell || !slices.Contains(builtins, program)) {
			runtimes = append(runtimes, Runtime{Program: program, NeededBy: c.NeededBy})
		}
	}
	slices.SortStableFunc(runtimes, func(a, b Runtime) int { return cmp.Compare(a.Program, b.Program) })
	return slices.CompactFunc(runtimes, func(a, b Runtime) bool { return a.Program == b.Program })
}
