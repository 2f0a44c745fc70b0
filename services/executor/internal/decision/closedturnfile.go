package decision

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
)

// maxScriptDepth limits how far a command is followed into the scripts in its arguments.
const maxScriptDepth = 8

// mayChangeTurnFile reports whether a shell line could give a tool another turn file, or none. That is
// so if it names the file or its variable for any purpose, changes a variable whose name is computed,
// or clears the environment. It cannot see what a script or inline code does.
func mayChangeTurnFile(line string) bool { return scriptMayChangeTurnFile(line, 0) }

func scriptMayChangeTurnFile(script string, depth int) bool {
	if depth > maxScriptDepth || namesTurnFile(script) {
		return true
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return true // A line that cannot be parsed could do anything.
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Word:
			if w := readWord(node); namesTurnFile(w.text) || w.computed && partOfName.MatchString(w.text) {
				return true
			}
		case *syntax.ParamExp:
			if node.Excl && node.Index == nil { // Both ${!name} and ${!prefix*} compute a variable's name.
				return true
			}
		case *syntax.DeclClause:
			if changesComputedName(declaredWords(node)) {
				return true
			}
		case *syntax.CallExpr:
			if commandMayChangeTurnFile(readWords(node.Args), depth) {
				return true
			}
		}
	}
	return false
}

func namesTurnFile(text string) bool {
	text = strings.ToLower(claude.Unquoted(text))
	return strings.Contains(text, strings.ToLower(workspace.EnvTurnFile)) || strings.Contains(text, workspace.TurnFileName)
}

// commandMayChangeTurnFile judges one simple command.
func commandMayChangeTurnFile(words []word, depth int) bool {
	if len(words) == 0 {
		return false
	}
	args := words[1:]
	switch filepath.Base(words[0].text) {
	case "export", "declare", "typeset", "local", "readonly", "unset", "read", "mapfile", "readarray", "getopts", "let":
		return changesComputedName(args)
	case "printf":
		return len(args) > 1 && strings.HasPrefix(args[0].text, "-v") && (args[0].computed || args[1].computed)
	case "eval":
		return scriptMayChangeTurnFile(joinWords(args), depth+1)
	case "sh", "bash", "dash", "zsh":
		option := slices.IndexFunc(args, func(arg word) bool { return hasOption(arg, "c") })
		return option >= 0 &&
			slices.ContainsFunc(args[option+1:], func(arg word) bool { return scriptMayChangeTurnFile(arg.text, depth+1) })
	case "env":
		return envMayChangeTurnFile(args, depth)
	case "exec":
		if len(args) > 0 && hasOption(args[0], "c") {
			return true
		}
		return wrappedMayChangeTurnFile(args, depth)
	case "builtin", "command", "nice", "nohup", "setsid", "stdbuf", "sudo", "time", "timeout", "xargs":
		return wrappedMayChangeTurnFile(args, depth)
	}
	return false
}

// wrappedMayChangeTurnFile judges the arguments of a program that runs another. It does not know the
// program's options, so it tries each argument as the start of the other's command.
func wrappedMayChangeTurnFile(args []word, depth int) bool {
	if depth > maxScriptDepth {
		return true
	}
	for i := range args {
		if commandMayChangeTurnFile(args[i:], depth+1) {
			return true
		}
	}
	return false
}

func envMayChangeTurnFile(args []word, depth int) bool {
	for i, arg := range args {
		clears := arg.text == "-" || hasOption(arg, "i") || strings.HasPrefix(arg.text, "--ignore-e")
		splits := hasOption(arg, "S") || strings.HasPrefix(arg.text, "--s")
		if clears || splits || arg.hasComputedName() {
			return true
		}
		isOptionValue := i > 0 && strings.HasPrefix(args[i-1].text, "-")
		if !isOptionValue && !strings.HasPrefix(arg.text, "-") && !strings.Contains(arg.text, "=") {
			break // The argument is the program, and the rest are its own.
		}
	}
	return wrappedMayChangeTurnFile(args, depth)
}

// changesComputedName judges the arguments of a builtin that takes the names of variables.
// With the option -n, the value of an assignment is a name too.
func changesComputedName(args []word) bool {
	isReference := slices.ContainsFunc(args, func(arg word) bool { return hasOption(arg, "n") })
	return slices.ContainsFunc(args, func(arg word) bool { return arg.hasComputedName() || isReference && arg.computed })
}

func hasOption(arg word, letter string) bool {
	return strings.HasPrefix(arg.text, "-") && !strings.HasPrefix(arg.text, "--") && strings.Contains(arg.text, letter)
}

// A word is a shell word without its quotes.
type word struct {
	// text has computedPart in the place of each part that only a shell can work out.
	text     string
	computed bool
}

// computedPart is itself an expansion, so that it stays computed if the text is parsed as a script.
const computedPart = "${_}"

var (
	literalAssignment = lazy.Compile(`^\w+\+?=`)
	expandingText     = lazy.Compile(`[*?[{]`)
	// partOfName matches either half of the variable's name, which a computed part could complete.
	partOfName = lazy.Compile(`OPENSTATION_|TURN_FILE`)
)

func (w word) hasComputedName() bool { return w.computed && !literalAssignment.MatchString(w.text) }

func readWord(w *syntax.Word) (read word) {
	read.add(w.Parts, false)
	return read
}

func (w *word) add(parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			w.text += strings.ReplaceAll(part.Value, `\`, "")
			w.computed = w.computed || !quoted && expandingText.MatchString(part.Value)
		case *syntax.SglQuoted:
			// This decodes the escapes in $'...'. It cannot fail, because nothing in single quotes is expanded.
			text, _ := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{part}})
			w.text += text
		case *syntax.DblQuoted:
			w.add(part.Parts, true)
		default:
			w.text, w.computed = w.text+computedPart, true
		}
	}
}

func readWords(words []*syntax.Word) []word {
	read := make([]word, len(words))
	for i, w := range words {
		read[i] = readWord(w)
	}
	return read
}

// declaredWords returns the arguments of export, declare or the like, which the parser has taken apart.
func declaredWords(clause *syntax.DeclClause) []word {
	words := make([]word, len(clause.Args))
	for i, arg := range clause.Args {
		if arg.Name != nil {
			words[i].text = arg.Name.Value + "="
		}
		if arg.Value != nil {
			words[i].add(arg.Value.Parts, false)
		}
	}
	return words
}

func joinWords(words []word) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
	}
	return strings.Join(texts, " ")
}
