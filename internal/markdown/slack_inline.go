package markdown

import (
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// slackInline spells spans as Markdown, with as few escapes as will do. Whether
// a mark takes effect depends on what stands around it, so each spelling is
// read back, and the last resort gives up emphasis to keep the text.
func slackInline(spans []Span) string {
	spans = defuse(spans)
	// Our parser gives up on a flood of brackets where Slack's may not, so
	// reading back cannot vouch for text that looks like a link.
	linkLike := slices.ContainsFunc(spans, func(s Span) bool {
		return !s.Has(MarkCode) && strings.Contains(s.Text, "](")
	})
	if light := spell(spans, false); !linkLike && slices.Equal(readBack(light), spans) {
		return light
	}
	if full := spell(spans, true); textOf(readBack(full)) == textOf(spans) {
		return full
	}
	flat := restyle(spans, func(s Style) Style { return s.without(MarkBold, MarkItalic, MarkStrike) })
	return spell(defuse(flat), true)
}

func readBack(source string) []Span {
	if !strings.ContainsAny(source, "\\`*_~[&@:\n") && !strings.Contains(source, "www.") {
		return []Span{{Text: source}}
	}
	if blocks := read(source); len(blocks) == 1 && blocks[0].kind == paragraphBlock && len(blocks[0].within) == 0 {
		return blocks[0].spans
	}
	return nil
}

// spell writes spans as Markdown. Unless full is set it escapes only the starts
// of lines, and leaves an address bare where it is its own label.
func spell(spans []Span, full bool) string {
	spans = slices.Clone(spans)
	for i, s := range spans {
		if !full && s.Has(MarkLink) && !s.Has(MarkCode) && showsAddress(s.Text, s.Href) {
			spans[i].Style = s.without(MarkLink)
		}
	}
	text := func(s Span, before string) string {
		if s.Has(MarkCode) {
			return codeSpan(s.Text)
		}
		lines := strings.Split(s.Text, "\n")
		for i, line := range lines {
			if full {
				line = escapeInline(line, "")
				if rest, ok := strings.CutSuffix(line, "!"); ok {
					line = rest + `\!` // or a link after it would be an image
				}
			}
			line = escapeOpenAngle.Replace(line)
			if i > 0 || before == "" || strings.HasSuffix(before, "\n") {
				line = escapeLineStart(line)
			}
			lines[i] = line
		}
		return strings.Join(lines, "\n")
	}
	return Markup{markdownTags, text}.Write(spans)
}

// escapeOpenAngle defuses what could start a mention, a Slack link or an HTML tag.
var escapeOpenAngle = strings.NewReplacer("< ", "< ", "<", "&lt;")

var escapeHref = strings.NewReplacer("(", `\(`, ")", `\)`)

// entityLike matches what a reader would decode in a link's address. Any other
// & stays as it is, because Slack is reported to corrupt an escaped one.
var entityLike = lazy.Compile(`&(#?\w+;)`)

func markdownTags(mark string, s Style) (opening, closing string) {
	switch mark {
	case MarkBold:
		return "**", "**"
	case MarkItalic:
		return "*", "*"
	case MarkStrike:
		return "~~", "~~"
	case MarkLink:
		return "[", "](" + entityLike.ReplaceAllString(escapeHref.Replace(s.Href), `\&$1`) + ")"
	}
	return "", ""
}

func codeSpan(code string) string {
	ticks := backticks(code, 1)
	spaced := strings.HasPrefix(code, " ") && strings.HasSuffix(code, " ") && strings.Trim(code, " ") != ""
	if spaced || strings.HasPrefix(code, "`") || strings.HasSuffix(code, "`") {
		code = " " + code + " "
	}
	return ticks + code + ticks
}

// slackMarkCost and slackTextCost bound what slackInline writes.
func slackMarkCost(from, to Style) Cost {
	n := len("&#124;") // an escape at the start of a line, or a code span's delimiters
	for i := from.sharedMarks(to); i < len(to.marks); i++ {
		opening, closing := markdownTags(to.marks[i:i+1], to)
		n += Units(opening) + Units(closing)
	}
	return Cost{Units: n}
}

func slackTextCost(character string, _ Style) Cost {
	n := Units(character)
	switch c := character[0]; {
	case c == '\n':
		n += len("&#124;")
	case c == '<':
		n += len("lt;")
	case c == '`':
		n += 2 // a longer delimiter at each end
	case strings.IndexByte(`\*_~[]&!:.@`, c) >= 0:
		n++
	}
	return Cost{Units: n}
}
