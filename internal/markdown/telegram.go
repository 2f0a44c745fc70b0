package markdown

import "strings"

// telegramLimit is what one message holds: its text once the tags are parsed,
// its raw HTML, and its tags.
var telegramLimit = Cost{Units: 4096, Bytes: 32767, Entities: 99}

// Telegram renders source for Telegram's HTML mode, in as many messages as it
// takes. Both forms of each part fit a message and neither is blank, so blank
// source gives no parts.
func Telegram(source string) []Part {
	spans := restyle(Spans(source), telegramStyle)
	var parts []Part
	for _, piece := range (Splitter{telegramLimit, telegramTagCost, telegramTextCost}).Split(spans) {
		parts = append(parts, Part{Rich: telegramHTML.Write(piece), Plain: PlainSpans(piece)})
	}
	return parts
}

// telegramStyle gives way where Telegram cannot combine code with another mark.
func telegramStyle(s Style) Style {
	switch {
	case s.Has(MarkLink):
		return s.without(MarkCode)
	case s.Has(MarkCode):
		return s.without(MarkBold, MarkItalic, MarkStrike)
	}
	return s
}

var telegramHTML = Markup{
	Tags: htmlTags,
	Text: func(s Span, _ string) string { return escapeAngles.Replace(s.Text) },
}

func telegramTagCost(from, to Style) Cost {
	var c Cost
	for _, mark := range from.Opens(to) {
		opening, closing := htmlTags(mark, to)
		c.Bytes += len(opening) + len(closing)
		c.Entities += strings.Count(closing, "<")
		if mark == MarkLink {
			c.Units += Units(to.Href) + len(" ()") // the plain form spells it out
		}
	}
	return c
}

func telegramTextCost(character string, _ Style) Cost {
	return Cost{Units: Units(character), Bytes: len(escapeAngles.Replace(character))}
}
