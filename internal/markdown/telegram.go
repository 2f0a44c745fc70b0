package markdown

import "strings"

// telegramLimit is what one message holds: its text once the tags are parsed,
// its raw HTML, and its tags.
var telegramLimit = cost{units: 4096, bytes: 32767, entities: 99}

// Telegram renders source for Telegram's HTML mode, in as many messages as it
// takes. Both forms of each part fit a message and neither is blank, so blank
// source gives no parts.
func Telegram(source string) []Part {
	spans := restyle(layout{styled: true}.flow(parse(source)), telegramStyle)
	var parts []Part
	for _, piece := range (splitter{telegramLimit, telegramTagCost, telegramTextCost}).split(spans) {
		parts = append(parts, Part{Rich: telegramHTML.write(piece), Plain: plainSpans(piece)})
	}
	return parts
}

// telegramStyle gives way where Telegram cannot combine code with another mark.
func telegramStyle(s style) style {
	switch {
	case s.has(markLink):
		return s.without(markCode)
	case s.has(markCode):
		return s.without(markBold, markItalic, markStrike)
	}
	return s
}

var telegramHTML = markup{
	tags: htmlTags,
	text: func(s span, _ string) string { return escapeAngles.Replace(s.text) },
}

func telegramTagCost(from, to style) cost {
	var c cost
	for i := from.kept(to); i < len(to.marks); i++ {
		mark := to.marks[i : i+1]
		opening, closing := htmlTags(mark, to)
		c.bytes += len(opening) + len(closing)
		c.entities += strings.Count(closing, "<")
		if mark == markLink {
			c.units += units(to.href) + len(" ()") // the plain form spells it out
		}
	}
	return c
}

func telegramTextCost(character string, _ style) cost {
	return cost{units: units(character), bytes: len(escapeAngles.Replace(character))}
}
