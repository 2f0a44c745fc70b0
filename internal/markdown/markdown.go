// Package markdown renders an agent's Markdown for each channel, and splits it
// to fit the channel's messages.
//
// The source is GitHub-flavoured Markdown, read the way a chat reply is meant:
// a single newline is a line break, raw HTML is text, and an image is a link.
// Arithmetic, wildcards, names such as __init__ and Windows paths are text too.
// It is parsed once into a flat list of blocks. Splitting works on those and
// markup is written afterwards, so each part stands on its own.
//
// A renderer for a new channel can live in its connector. It calls Spans, cuts
// the result with a Splitter, and writes each piece with a Markup.
package markdown

import (
	"strings"
	"unicode"
)

// A Part is one message's worth of a reply.
type Part struct {
	// Rich is in the channel's own markup.
	Rich string
	// Plain is the same part without markup, for the channel's fallback.
	Plain string
}

type blockKind int

const (
	paragraphBlock blockKind = iota
	headingBlock
	codeBlock
	tableBlock
	ruleBlock
)

// A block is a leaf of the document, with the quotes and list items around it.
type block struct {
	kind   blockKind
	within []*container // outermost first
	spans  []Span       // of a paragraph or heading; a code block has exactly one
	level  int          // of a heading
	table  table
}

// A container is a block quote or a list item. Blocks in the same container
// share its pointer.
type container struct {
	list   *list // nil for a quote
	number int   // in an ordered list
	task   task
}

type list struct {
	marker         byte // the bullet, or what follows the number
	ordered, tight bool
}

type task int

const (
	noTask task = iota
	openTask
	doneTask
)

// box is the check box that an item's text starts with, if it has one.
func (t task) box() string { return [...]string{"", "☐ ", "☑ "}[t] }

// shared counts the containers that two blocks have in common.
func shared(a, b block) int {
	n := 0
	for n < min(len(a.within), len(b.within)) && a.within[n] == b.within[n] {
		n++
	}
	return n
}

// follows reports whether b starts an item of a tight list directly under prev:
// either the next item, or the first of a list inside prev's item.
func (b block) follows(prev block) bool {
	n := shared(prev, b)
	if n == len(b.within) || b.within[n].list == nil || !b.within[n].list.tight {
		return false
	}
	if n < len(prev.within) {
		return prev.within[n].list == b.within[n].list
	}
	return n > 0 && prev.within[n-1].list != nil
}

// A Span is a run of text in one style.
type Span struct {
	Text string
	Style
}

// A Style is the formatting of a span.
type Style struct {
	marks string // the marks in force, outermost first, each at most once
	Href  string // with MarkLink
	Lang  string // with MarkPre
}

// The marks of a style. Code and pre are always innermost.
const (
	MarkBold   = "b"
	MarkItalic = "i"
	MarkStrike = "s"
	MarkLink   = "a"
	MarkCode   = "c"
	MarkPre    = "p"
	MarkQuote  = "q"
	markGap    = "g" // the blank line between two blocks
)

// Has reports whether the style includes mark.
func (s Style) Has(mark string) bool { return strings.Contains(s.marks, mark) }

func (s Style) with(mark string) Style {
	if !s.Has(mark) {
		s.marks += mark
	}
	return s
}

func (s Style) without(marks ...string) Style {
	for _, mark := range marks {
		s.marks = strings.Replace(s.marks, mark, "", 1)
	}
	return s
}

// sharedMarks counts the marks that stay open when s is followed by next.
func (s Style) sharedMarks(next Style) int {
	for i := range min(len(s.marks), len(next.marks)) {
		mark := s.marks[i : i+1]
		if s.marks[i] != next.marks[i] || mark == MarkLink && s.Href != next.Href || mark == MarkPre && s.Lang != next.Lang {
			return i
		}
	}
	return min(len(s.marks), len(next.marks))
}

// A Markup writes spans in a channel's markup language.
type Markup struct {
	Tags func(mark string, s Style) (opening, closing string)
	Text func(s Span, before string) string // before is the output so far
}

// Write returns spans in the markup, with every tag closed.
func (m Markup) Write(spans []Span) string {
	var b strings.Builder
	var current Style
	put := func(s Span) {
		kept := current.sharedMarks(s.Style)
		for i := len(current.marks) - 1; i >= kept; i-- {
			_, closing := m.Tags(current.marks[i:i+1], current)
			b.WriteString(closing)
		}
		for i := kept; i < len(s.marks); i++ {
			opening, _ := m.Tags(s.marks[i:i+1], s.Style)
			b.WriteString(opening)
		}
		b.WriteString(m.Text(s, b.String()))
		current = s.Style
	}
	for _, s := range spans {
		put(s)
	}
	put(Span{}) // closes what is open
	return b.String()
}

// Opens returns the marks that must be opened when next follows s, outermost first.
func (s Style) Opens(next Style) []string { return strings.Split(next.marks[s.sharedMarks(next):], "") }

// merge joins neighbours of the same style, and drops empty spans, in place.
func merge(spans []Span) []Span {
	merged := spans[:0]
	for len(spans) > 0 {
		if spans[0].Text == "" {
			spans = spans[1:]
			continue
		}
		n := 1
		for n < len(spans) && (spans[n].Style == spans[0].Style || spans[n].Text == "") {
			n++
		}
		merged = append(merged, Span{textOf(spans[:n]), spans[0].Style})
		spans = spans[n:]
	}
	return merged
}

func restyle(spans []Span, change func(Style) Style) []Span {
	changed := make([]Span, len(spans))
	for i, s := range spans {
		changed[i] = Span{s.Text, change(s.Style)}
	}
	return merge(changed)
}

func bold(spans []Span) []Span {
	return restyle(spans, func(s Style) Style {
		s.marks = MarkBold + s.without(MarkBold).marks
		return s
	})
}

func textOf(spans []Span) string {
	if len(spans) == 1 {
		return spans[0].Text
	}
	var b strings.Builder
	for _, s := range spans {
		b.WriteString(s.Text)
	}
	return b.String()
}

// invisible reports whether a channel would take s for an empty message.
func invisible(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		const blankBraille = '\u2800'
		return r != blankBraille && !unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf)
	})
}
