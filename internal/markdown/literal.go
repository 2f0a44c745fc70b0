package markdown

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/ast"
	gfmast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// escapeLiterals returns source with a backslash before each character that
// Markdown would take for markup, but that the author plainly meant as text:
// operators, wildcards, the underscores in a name and the backslashes in a path.
func escapeLiterals(source string) string {
	if !strings.ContainsAny(source, `\*_~[`) {
		return source
	}
	f := literalFinder{text: maskVerbatim(source)}
	f.scan()
	slices.Sort(f.found)
	var b strings.Builder
	copied := 0
	for _, at := range slices.Compact(f.found) {
		b.WriteString(source[copied:at] + `\`)
		copied = at
	}
	return b.String() + source[copied:]
}

// maskVerbatim returns source with backticks in place of code and bare
// addresses, where an added backslash would be shown.
func maskVerbatim(source string) string {
	masked := []byte(source)
	mask := func(start, stop int) { copy(masked[start:stop], bytes.Repeat([]byte("`"), stop-start)) }
	var visit func(ast.Node)
	visit = func(node ast.Node) {
		switch n := node.(type) {
		case *ast.CodeBlock:
			for _, line := range n.Value.Segments() {
				mask(line.Start, line.Stop)
			}
		case *ast.CodeSpan:
			for _, part := range n.Value.Indices() {
				mask(part.Start, part.Stop)
			}
		case *gfmast.TableCell: // The parser keeps no position for a cell's code that has a \| in it.
			for _, cell := range n.Source() {
				for _, at := range codeInCell.FindAllStringIndex(source[cell.Start:cell.Stop], -1) {
					mask(cell.Start+at[0], cell.Start+at[1])
				}
			}
		case *ast.AutoLink:
			mask(n.Label.Index().Start, n.Label.Index().Stop)
		}
		for child := range node.Children() {
			visit(child)
		}
	}
	visit(gfm.Parse([]byte(source)))
	return string(masked)
}

var (
	codeInCell  = lazy.Compile("``.*?``|`[^`]*`")
	wordPattern = lazy.Compile(`\S+`)
	// unescaped matches a word whose author did not escape its backslashes. One
	// of them escapes nothing, or it follows a drive letter, a dot or a variable,
	// or it precedes a name such as __init__.
	unescaped = lazy.Compile(`(?:^|[^\\])(?:\\\\)*\\[\pL\pN]|\b[A-Za-z]:\\(?:[.$*_]|$)|[.%]\\\.|\\__[A-Za-z]`)
	// pathStart matches a drive, a home folder, a variable or a server, followed by
	// a backslash and a character that needs no escape in the middle of a line.
	pathStart = lazy.Compile(
		`(?:\b[A-Za-z]:|~|\$[A-Za-z][\w:]*|\$\{[\w:]+\}|%\w+%|\\\\[\pL\pN][\w.-]*)\\[.#@$(!+{=-]`)
	// pathMiddle matches a folder's name before a name such as .bin or @types.
	pathMiddle = lazy.Compile(`[\pL\pN]\\[.@$][\pL_]`)
	// pathRest matches a word that continues a path with spaces in it.
	pathRest = lazy.Compile(`[\pL\pN)]\\(?:[^\\]|$)`)
	drive    = lazy.Compile(`\b[A-Za-z]:\\`)
	// dunder matches a name such as __init__.
	dunder = lazy.Compile(`__[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*__`)
	// indexedCall matches code such as handlers[0](x), which reads as a link.
	indexedCall = lazy.Compile(`[A-Za-z0-9]\[[^\[\]]*\]\([^():/.]*(?:\)|$)`)
)

// A literalFinder collects the offsets of the characters to escape.
type literalFinder struct {
	text  string
	found []int
	// open counts the asterisks of the paragraph's emphasis that is not yet closed.
	open int
}

func (f *literalFinder) scan() {
	offset := 0
	for line := range strings.Lines(f.text) {
		if strings.TrimSpace(line) == "" {
			f.open = 0
		}
		afterDrive := false
		for _, at := range wordPattern.FindAllStringIndex(line, -1) {
			word := line[at[0]:at[1]]
			isPath := strings.Contains(word, `\`) && (looksLikePath(word) || afterDrive && pathRest.MatchString(word))
			afterDrive = afterDrive || isPath && drive.MatchString(word)
			f.scanWord(word, offset+at[0], isPath)
		}
		offset += len(line)
	}
}

// looksLikePath reports whether the backslashes in a word separate folders.
func looksLikePath(word string) bool {
	// Escape writes www\. to keep an address from becoming a link.
	return unescaped.MatchString(word) || pathStart.MatchString(word) ||
		pathMiddle.MatchString(strings.ReplaceAll(word, `www\.`, "www."))
}

func (f *literalFinder) scanWord(word string, offset int, isPath bool) {
	if !strings.ContainsAny(word, `\*_~[`) {
		return
	}
	escape := func(start, stop int) {
		for i := start; i < stop; i++ {
			f.found = append(f.found, offset+i)
		}
	}
	for _, at := range dunder.FindAllStringIndex(word, -1) {
		if isPath || !strings.HasSuffix(word[:at[0]], `\`) {
			escape(at[0], at[0]+2)
			escape(at[1]-2, at[1])
		}
	}
	for _, at := range indexedCall.FindAllStringIndex(word, -1) {
		escape(at[0]+1, at[0]+2)
	}
	paired := strings.Count(word, "**") > 1
	for i := 0; i < len(word); {
		stop := i + 1
		switch c := word[i]; {
		case c == '\\' && isPath && !strings.HasPrefix(word[stop:], "|"): // A table cell needs its \|.
			escape(i, stop)
		case c == '\\':
			stop++ // The next character is escaped already.
		case c == '*', c == '_', c == '~':
			stop = len(word) - len(strings.TrimLeft(word[i:], word[i:stop]))
			if f.isLiteral(newDelimiter(word, i, stop), paired) {
				escape(i, stop)
			}
		}
		i = stop
	}
}

// A delimiter is a run of one of *, _ and ~ in a word.
type delimiter struct {
	run string
	// before and after are the characters around it, or a space at the word's edge.
	before, after rune
	// extension says that a file's extension follows, as in *.py.
	extension bool
}

func newDelimiter(word string, start, stop int) delimiter {
	d := delimiter{run: word[start:stop], before: ' ', after: ' '}
	if start > 0 {
		d.before, _ = utf8.DecodeLastRuneInString(word[:start])
	}
	if stop < len(word) {
		d.after, _ = utf8.DecodeRuneInString(word[stop:])
	}
	if d.after == '.' {
		next, _ := utf8.DecodeRuneInString(word[stop+1:])
		d.extension = isAlphanumeric(next) || next == '*'
	}
	return d
}

// isLiteral reports whether d is text. Paired says that its word has both ends
// of a bold span.
func (f *literalFinder) isLiteral(d delimiter, paired bool) bool {
	switch d.run[0] {
	case '~': // A range such as 5~10, or a home folder.
		return len(d.run) == 1 &&
			(isAlphanumeric(d.before) && isAlphanumeric(d.after) || unicode.IsDigit(d.after) || d.after == '/')
	case '_': // Part of a path or of a file's name.
		return d.extension && d.before != ' ' || isSeparator(d.after) && isAlphanumeric(d.before) ||
			isSeparator(d.before) && isAlphanumeric(d.after)
	}
	if f.isOperator(d, paired) || f.isWildcard(d) {
		return true
	}
	if f.open > 0 && parser.IsRightFlankingDelimiterRun(d.before, d.after) {
		f.open = max(0, f.open-len(d.run))
	} else if parser.IsLeftFlankingDelimiterRun(d.before, d.after) {
		f.open += len(d.run)
	}
	return false
}

// isOperator reports whether the asterisks stand between two operands, as in
// 2*3 and x**2.
func (f *literalFinder) isOperator(d delimiter, paired bool) bool {
	left := isAlphanumeric(d.before) || d.before == ')' || d.before == ']'
	right := isAlphanumeric(d.after) || d.after == '('
	return left && right && (d.run == "*" || d.run == "**" && (unicode.IsDigit(d.after) || f.open == 0 && !paired))
}

// isWildcard reports whether the asterisks are part of a pattern, as in *.py,
// src/**/a and COUNT(*).
func (f *literalFinder) isWildcard(d delimiter) bool {
	switch {
	case isSeparator(d.before) && isSeparator(d.after):
		return true
	case d.run != "*":
		return false
	case d.extension:
		return true
	}
	return f.open%2 == 0 && strings.ContainsRune(`./\(["'=`, d.before) && strings.ContainsRune(`/\.,;)]"'$`, d.after)
}

func isSeparator(r rune) bool { return r == '/' || r == '\\' }

// isAlphanumeric leaves out the scripts that are written without spaces, where
// emphasis normally starts between two letters.
func isAlphanumeric(r rune) bool {
	return unicode.IsNumber(r) || unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic)
}
