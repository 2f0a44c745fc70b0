package gate

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// A coverage says which rules cover one part of a shell line.
type coverage int

const (
	notCovered coverage = iota
	coveredByGrant
	coveredByAskList
)

// mayAskLine reports whether the ask list or a grant covers every command and redirect of a shell line,
// and the ask list covers at least one of them.
func (p *Policy) mayAskLine(line string) bool {
	// The parser takes some control characters for spaces, and bash does not.
	if strings.ContainsFunc(line, func(c rune) bool { return c != '\n' && c != '\t' && unicode.IsControl(c) }) {
		return false
	}
	if slices.ContainsFunc(p.askList, func(r Rule) bool { return r.spellsOut(line) }) {
		return true
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	if err != nil || !hasOnlySimpleCommands(file) {
		return false
	}
	var parts []coverage
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			parts = append(parts, p.commandCoverage(line, node))
		case *syntax.Redirect:
			parts = append(parts, p.redirectCoverage(line, node))
		}
	}
	return slices.Contains(parts, coveredByAskList) && !slices.Contains(parts, notCovered)
}

// deniesLine reports whether a deny rule matches any command of a shell line, also behind a wrapper.
func (p *Policy) deniesLine(line string) bool {
	return slices.ContainsFunc(splitLine(line), func(c Command) bool {
		return slices.ContainsFunc(p.denies, func(r Rule) bool {
			return r.matchesCommand(strings.Join(c.Argv, " ")) || r.matchesCommand(strings.Join(Unwrap(c.Argv), " "))
		})
	})
}

// hasOnlySimpleCommands reports whether a line has nothing but commands with fixed words, their redirects,
// and the operators that join commands. It names the syntax that is accepted, so any other is refused.
func hasOnlySimpleCommands(file *syntax.File) bool {
	for node := range syntax.Preorder(file) {
		accepted := false
		switch node := node.(type) {
		case *syntax.File, *syntax.BinaryCmd, *syntax.Word, *syntax.Lit, *syntax.Assign:
			accepted = true
		case *syntax.Stmt:
			accepted = node.Cmd != nil && !node.Background && !node.Coprocess && !node.Negated
		case *syntax.CallExpr:
			accepted = len(node.Args) > 0
		case *syntax.Redirect:
			accepted = node.N == nil || descriptor.MatchString(node.N.Value) // {name}> would set a variable.
		case *syntax.SglQuoted:
			accepted = !node.Dollar
		case *syntax.DblQuoted:
			accepted = !node.Dollar
		}
		if !accepted {
			return false
		}
	}
	return true
}

var (
	descriptor = lazy.Compile(`^[0-9]$`)
	// plainWord matches a word that means the same with and without quotes.
	plainWord = lazy.Compile(`^[\pL\pN_./:,@%+=-]+$`)
)

func (p *Policy) commandCoverage(line string, call *syntax.CallExpr) coverage {
	var variables string
	for _, assign := range call.Assigns {
		variables += source(line, assign) + " "
	}
	var written, plain []string
	for _, word := range call.Args {
		text := source(line, word)
		written = append(written, text)
		if value, ok := fixedValue(word); ok && plainWord.MatchString(value) {
			text = value
		}
		plain = append(plain, text)
	}
	if slices.Contains([]string{"cd", "pushd", "popd"}, plain[0]) {
		// In another folder, the path in a rule could name a file that the agent wrote.
		if dir, ok := fixedValue(call.Args[len(call.Args)-1]); ok && plain[0] == "cd" && len(plain) == 2 &&
			variables == "" && (dir == p.root || dir == ".") {
			return coveredByGrant
		}
		return notCovered
	}
	matches := func(r Rule) bool {
		return r.matchesCommand(variables+strings.Join(written, " ")) || r.matchesCommand(variables+strings.Join(plain, " "))
	}
	// A variable can change what a program runs, so a wildcard never stands for one.
	covers := func(r Rule) bool { return matches(r) && strings.HasPrefix(r.Pattern, variables) }
	switch {
	case slices.ContainsFunc(p.denies, matches):
		return notCovered
	case slices.ContainsFunc(p.askList, covers):
		return coveredByAskList
	case slices.ContainsFunc(p.grants, covers) && !slices.ContainsFunc(p.otherAsks, matches):
		return coveredByGrant
	}
	return notCovered
}

func (p *Policy) redirectCoverage(line string, redirect *syntax.Redirect) coverage {
	if redirect.Op == syntax.DplOut && descriptor.MatchString(source(line, redirect.Word)) {
		return coveredByGrant
	}
	name, fixed := fixedValue(redirect.Word)
	switch {
	case !fixed || !writesFile(redirect.Op):
		return notCovered
	case name == os.DevNull:
		return coveredByGrant
	}
	switch paths, ok := p.writtenPaths(name); {
	case ok && p.askList.permitWrite(p.root, paths):
		return coveredByAskList
	case ok && p.grants.permitWrite(p.root, paths):
		return coveredByGrant
	}
	return notCovered
}

// fixedValue returns a word without its quotes, and false if the shell might expand or unescape it.
func fixedValue(word *syntax.Word) (value string, ok bool) {
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if !plainWord.MatchString(part.Value) {
				return "", false
			}
			value += part.Value
		case *syntax.SglQuoted:
			value += part.Value
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				text, isText := inner.(*syntax.Lit)
				if !isText || strings.Contains(text.Value, `\`) {
					return "", false
				}
				value += text.Value
			}
		default:
			return "", false
		}
	}
	return value, true
}

// spellsOut reports whether a Bash rule with no wildcard is exactly this line, which may have several parts.
func (r Rule) spellsOut(line string) bool {
	command, open := r.Command()
	return r.Tool == "Bash" && !open && line != "" && command == line && !strings.Contains(line, "*")
}

// matchesCommand reports whether a Bash rule matches the text of one simple command.
func (r Rule) matchesCommand(text string) bool {
	return r.Names("Bash") && (r.CoversAllCalls() || r.matchesText(text))
}

// matchesText reports whether the rule's pattern, read as that of a command, matches the text.
func (r Rule) matchesText(text string) bool {
	command, open := r.Command()
	pattern := regexp.QuoteMeta(command)
	if !strings.HasSuffix(r.Pattern, ":*") { // Before :*, Claude takes a * literally.
		pattern = strings.NewReplacer(`\\\*`, `\*`, `\*`, `.*`).Replace(pattern)
	}
	if open {
		pattern += "( .*)?"
	}
	matched, _ := regexp.MatchString("(?s)^"+pattern+"$", text) // A pattern that is not UTF-8 matches nothing.
	return matched
}
