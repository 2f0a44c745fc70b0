package yamledit

import (
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// A source is the text of a file. The parser reports only the line and column at which a node starts, so
// the methods here work out the other offsets.
type source struct {
	text       string
	lineStarts []int
}

var (
	// lineBreak matches everything that the parser counts as the end of a line.
	lineBreak = lazy.Compile("\r\n|[\r\n\u0085\u2028\u2029]")

	// These match at the start of a text.
	blanks       = lazy.Compile(`^[ \t]*`)
	gap          = lazy.Compile(`^(?:\s|#[^\r\n]*)*`) // white space and comments
	restOfLine   = lazy.Compile(`^[^\r\n]*`)
	lineEnd      = lazy.Compile(`^(?:\r\n?|\n)`)
	onlyComment  = lazy.Compile(`^[ \t]*(?:#[^\r\n]*)?(?:[\r\n]|$)`)
	property     = lazy.Compile(`^[&!][^\s,\[\]{}]*`) // an anchor or a tag
	doubleQuoted = lazy.Compile(`^"(?:[^"\\]|\\(?s:.))*"`)
	singleQuoted = lazy.Compile(`^'(?:[^']|'')*'`)
)

func newSource(text string) source {
	s := source{text: text, lineStarts: []int{0}}
	for _, at := range lineBreak.FindAllStringIndex(text, -1) {
		s.lineStarts = append(s.lineStarts, at[1])
	}
	return s
}

// skip returns the offset after what the pattern matches at an offset.
func (s source) skip(pattern *lazy.Regexp, at int) int {
	return at + len(pattern.FindString(s.text[at:]))
}

// after returns the offset after a token, if only white space and comments come before that token.
func (s source) after(token string, at int) (_ int, found bool) {
	if next := s.skip(gap, at); strings.HasPrefix(s.text[next:], token) {
		return next + len(token), true
	}
	return at, false
}

func (s source) lineStart(at int) int {
	line, exact := slices.BinarySearch(s.lineStarts, at)
	if !exact {
		line--
	}
	return s.lineStarts[line]
}

func (s source) nextLine(at int) int { return s.skip(lineEnd, s.skip(restOfLine, at)) }

func (s source) column(at int) int { return utf8.RuneCountInString(s.text[s.lineStart(at):at]) }

func (s source) startsLine(at int) bool { return s.skip(blanks, s.lineStart(at)) == at }

// endsLine reports whether at most a comment follows an offset on its line.
func (s source) endsLine(at int) bool { return onlyComment.MatchString(s.text[at:]) }

// beforeBlanks returns the offset before the spaces and tabs that precede an offset.
func (s source) beforeBlanks(at int) int { return len(strings.TrimRight(s.text[:at], " \t")) }

// start returns the offset of a node, or of its anchor or tag.
func (s source) start(node *yaml.Node) int {
	if node.Line > len(s.lineStarts) {
		return len(s.text)
	}
	at := s.lineStarts[node.Line-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(s.text[at:])
		at += size
	}
	return at
}

// afterProperties returns the offset after a node's anchor and tag, or its start if it has neither.
func (s source) afterProperties(node *yaml.Node) int {
	at := s.start(node)
	for _, present := range []bool{node.Anchor != "", node.Style&yaml.TaggedStyle != 0} {
		if present {
			at = s.skip(property, s.skip(gap, at))
		}
	}
	return at
}

// body returns the offset of a node's first character after its anchor and tag.
func (s source) body(node *yaml.Node) int { return s.skip(gap, s.afterProperties(node)) }

// isAbsent reports whether a node is a null for which nothing is written.
func isAbsent(node *yaml.Node) bool { return isNull(node) && node.Value == "" }

// end returns the offset after a node's last character.
func (s source) end(node *yaml.Node) int {
	at := s.body(node)
	switch {
	case isAbsent(node):
		return s.afterProperties(node)
	case node.Kind == yaml.AliasNode:
		return at + len("*") + len(node.Value)
	case node.Kind != yaml.ScalarNode:
		return s.collectionEnd(node)
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return s.skip(doubleQuoted, at)
	case node.Style&yaml.SingleQuotedStyle != 0:
		return s.skip(singleQuoted, at)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		at = s.skip(restOfLine, at)
	}
	// An unquoted value has the same words as its text, but may have other white space between them.
	for word := range strings.FieldsSeq(node.Value) {
		if i := strings.Index(s.text[at:], word); i >= 0 {
			at += i + len(word)
		}
	}
	return at
}

func (s source) collectionEnd(node *yaml.Node) int {
	body := s.body(node)
	at := body + 1
	if all := entries(node); len(all) > 0 {
		at = s.entryEnd(all[len(all)-1])
	}
	// A single pair in a flow list, as in [a: b], is a flow mapping without braces.
	if !isFlow(node) || s.text[body] != '[' && s.text[body] != '{' {
		return at
	}
	at, _ = s.after(",", at)
	return min(s.skip(gap, at)+1, len(s.text))
}

// entryStart returns the offset of an entry's key, of its dash, or else of its value.
func (s source) entryStart(e entry) int {
	switch {
	case e.key() != nil:
		return s.start(e.key())
	case isFlow(e.parent):
		return s.start(e.value())
	case e.index == 0:
		return s.body(e.parent)
	}
	return s.skip(gap, s.entryEnd(entry{e.parent, e.index - 1}))
}

func (s source) entryEnd(e entry) int {
	if e.key() != nil && isAbsent(e.value()) && e.value().Anchor == "" {
		return s.afterColon(e)
	}
	return s.end(e.value())
}

// afterColon returns the offset after an entry's key and its colon.
func (s source) afterColon(e entry) int {
	at, _ := s.after(":", s.end(e.key()))
	return at
}
