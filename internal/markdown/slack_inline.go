package markdown

import (
	"regexp"
	"slices"
	"strings"
)

// slackInline spells spans as Markdown, with as few escapes as will do. Whether
// a mark takes effect depends on what stands around it, so each spelling is
// read back, and the last resort gives up emphasis to keep the text.
func slackInline(spans []span) string {
	spans = defuse(spans)
	// Our parser gives up on a flood of brackets where Slack's may not, so
	// reading back cannot vouch for text that looks like a link.
	linkLike := slices.ContainsFunc(spans, func(s span) bool { return !s.has(markCode) && strings.Contains(s.text, "](") })
	if light := spell(spans, false); !linkLike && slices.Equal(readBack(light), spans) {
		return light
	}
	if full := spell(spans, true); textOf(readBack(full)) == textOf(spans) {
		return full
	}
	flat := restyle(spans, func(s style) style { return s.without(markBold, markItalic, markStrike) })
	return spell(defuse(flat), true)
}

func readBack(source string) []span {
	if !strings.ContainsAny(source, "\\`*_~[&@:\n") && !strings.Contains(source, "www.") {
		return []span{{text: source}}
	}
	if blocks := read(source); len(blocks) == 1 && blocks[0].kind == paragraphBlock && len(blocks[0].within) == 0 {
		return blocks[0].spans
	}
	return nil
}

// spell writes spans as Markdown. Unless full is set it escapes only the starts
// of lines, and leaves an address bare where it is its own label.
func spell(spans []span, full bool) string {
	spans = slices.Clone(spans)
	for i, s := range spans {
		if !full && s.has(markLink) && !s.has(markCode) && spellsOut(s.text, s.href) {
			spans[i].style = s.without(markLink)
		}
	}
	text := func(s span, before string) string {
		if s.has(markCode) {
			return codeSpan(s.text)
		}
		lines := strings.Split(s.text, "\n")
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
	return markup{markdownTags, text}.write(spans)
}

// escapeOpenAngle defuses what could start a mention, a Slack link or an HTML tag.
var escapeOpenAngle = strings.NewReplacer("< ", "< ", "<", "&lt;")

var escapeHref = strings.NewReplacer("(", `\(`, ")", `\)`)

// entityLike matches what a reader would decode in a link's address. Any other
// & stays as it is, because Slack is reported to corrupt an escaped one.
var entityLike = regexp.MustCompile(`&(#?\w+;)`)

func markdownTags(mark string, s style) (opening, closing string) {
	switch mark {
	case markBold:
		return "**", "**"
	case markItalic:
		return "*", "*"
	case markStrike:
		return "~~", "~~"
	case markLink:
		return "[", "](" + entityLike.ReplaceAllString(escapeHref.Replace(s.href), `\&$1`) + ")"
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
func slackMarkCost(from, to style) cost {
	n := len("&#124;") // an escape at the start of a line, or a code span's delimiters
	for i := from.kept(to); i < len(to.marks); i++ {
		opening, closing := markdownTags(to.marks[i:i+1], to)
		n += units(opening) + units(closing)
	}
	return cost{units: n}
}

func slackTextCost(character string, _ style) cost {
	n := units(character)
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
	return cost{units: n}
}
