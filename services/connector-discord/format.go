package discord

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/markdown"
)

const (
	// maxMessage is Discord's limit on a message's characters, markup included.
	maxMessage = 2000
	// maxLink is the longest address that is written as a link. It leaves room for a label.
	maxLink = 1000

	// separator has no width. It keeps two pieces of markup from being read as one.
	separator = "\u200b"
	quoteMark = "> "

	// These characters are markup anywhere, or at the start of a line.
	inlineMarkup = "\\*_~`|[]<"
	lineMarkup   = "#->"
)

var language = lazy.Compile(`^[\w+#.-]{1,20}$`)

// render writes Markdown in Discord's dialect, in as many messages as it takes. That dialect has no tables
// and reads underscores differently, so the source is parsed and written again. Blank source gives no parts.
func render(source string) []markdown.Part {
	splitter := markdown.Splitter{
		Limit:     markdown.Cost{Units: maxMessage, Bytes: math.MaxInt, Entities: math.MaxInt},
		StyleCost: func(_, to markdown.Style) markdown.Cost { return markdown.Cost{Units: markupLength(to)} },
		TextCost:  characterCost,
	}
	var parts []markdown.Part
	for _, piece := range splitter.Split(spellOutLinks(markdown.Spans(source))) {
		parts = append(parts, markdown.Part{Rich: write(piece), Plain: markdown.PlainSpans(piece)})
	}
	return parts
}

// spellOutLinks turns the links that Discord would not show, such as one to a mail address, into text.
func spellOutLinks(spans []markdown.Span) (out []markdown.Span) {
	for len(spans) > 0 {
		href, n := spans[0].Href, 1
		for href != "" && n < len(spans) && spans[n].Href == href {
			n++
		}
		if href == "" || len(href) <= maxLink && strings.HasPrefix(strings.ToLower(href), "http") {
			out = append(out, spans[:n]...)
		} else {
			out = append(out, markdown.Span{Text: markdown.PlainSpans(spans[:n])})
		}
		spans = spans[n:]
	}
	return out
}

// tags returns the markup around a text in that style. The text must be one line, unless it is a code block.
func tags(s markdown.Style, text string) (opening, closing string) {
	if s.Has(markdown.MarkPre) {
		if language.MatchString(s.Lang) {
			return "```" + s.Lang + "\n", "\n```"
		}
		return "```\n", "\n```"
	}
	wrap := func(mark, before, after string) {
		if s.Has(mark) {
			opening, closing = before+opening, closing+after
		}
	}
	if strings.Contains(text, "`") {
		wrap(markdown.MarkCode, "`` ", " ``")
	} else {
		wrap(markdown.MarkCode, "`", "`")
	}
	if isBareLink(s, text) {
		wrap(markdown.MarkLink, "<", ">")
	} else {
		wrap(markdown.MarkLink, "[", "](<"+s.Href+">)")
	}
	wrap(markdown.MarkItalic, "*", "*")
	wrap(markdown.MarkBold, "**", "**")
	wrap(markdown.MarkStrike, "~~", "~~")
	return opening, closing
}

func isBareLink(s markdown.Style, text string) bool {
	return s.Has(markdown.MarkLink) && !s.Has(markdown.MarkCode) && text == s.Href
}

// markupLength returns the most that one line in that style adds to its text.
func markupLength(s markdown.Style) int {
	opening, closing := tags(s, "`")
	n := markdown.Units(opening + closing)
	if n > 0 {
		n += markdown.Units(separator)
	}
	if s.Has(markdown.MarkQuote) {
		n += len(quoteMark)
	}
	return n
}

func characterCost(character string, s markdown.Style) markdown.Cost {
	n := markdown.Units(character)
	escaped := inlineMarkup + lineMarkup
	if s.Has(markdown.MarkPre) || s.Has(markdown.MarkCode) {
		escaped = "`"
	}
	for _, r := range character {
		if strings.ContainsRune(escaped, r) {
			n++
		} else if r == '\n' && !s.Has(markdown.MarkPre) {
			n += markupLength(s)
		}
	}
	return markdown.Cost{Units: n}
}

// write returns spans as one message. Each line of each span has its own markup, so no tag stays open.
func write(spans []markdown.Span) string {
	var b strings.Builder
	lineStart, afterTag := true, false
	put := func(s markdown.Style, text string) {
		opening, closing := tags(s, text)
		if afterTag && opening != "" {
			b.WriteString(separator)
		}
		b.WriteString(opening + escape(s, text, lineStart) + closing)
		lineStart, afterTag = lineStart && strings.TrimSpace(text) == "", closing != ""
	}
	putSpace := func(space string) {
		b.WriteString(space)
		afterTag = afterTag && space == ""
	}
	for _, s := range spans {
		if s.Has(markdown.MarkPre) {
			put(s.Style, s.Text)
			continue
		}
		for line := range strings.Lines(s.Text) {
			if s.Has(markdown.MarkQuote) && (b.Len() == 0 || strings.HasSuffix(b.String(), "\n")) {
				b.WriteString(quoteMark)
			}
			// Discord does not read markup that has a space on its inner side.
			words := strings.TrimSpace(line)
			start := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
			if s.Has(markdown.MarkCode) && words != "" {
				words, start = strings.TrimSuffix(line, "\n"), 0
			}
			putSpace(line[:start])
			if words != "" {
				put(s.Style, words)
			}
			putSpace(line[start+len(words):])
			lineStart = lineStart || strings.HasSuffix(line, "\n")
		}
	}
	return b.String()
}

// escape makes Discord show a text as it is. Code has no escapes, so a run of backticks that would end it
// is broken up with separators.
func escape(s markdown.Style, text string, lineStart bool) string {
	switch {
	case s.Has(markdown.MarkPre):
		return breakRuns(text, 2)
	case s.Has(markdown.MarkCode):
		return breakRuns(text, 1)
	case isBareLink(s, text):
		return text
	}
	var b strings.Builder
	for i, r := range text {
		if strings.ContainsRune(inlineMarkup, r) || i == 0 && lineStart && strings.ContainsRune(lineMarkup, r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// breakRuns leaves no run of backticks that is longer than longest.
func breakRuns(code string, longest int) string {
	var b strings.Builder
	run := 0
	for _, r := range code {
		if r != '`' {
			run = 0
		} else if run++; run > longest {
			b.WriteString(separator)
			run = 1
		}
		b.WriteRune(r)
	}
	return b.String()
}

// shorten cuts a text to a length, and ends it with an ellipsis if it was longer.
func shorten(text string, limit int) string {
	if markdown.Units(text) <= limit {
		return text
	}
	n := 0
	for i, r := range text {
		if n += utf16.RuneLen(r); n >= limit {
			return text[:i] + "…"
		}
	}
	return text
}
