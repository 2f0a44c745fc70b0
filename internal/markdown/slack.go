package markdown

import (
	"fmt"
	"slices"
	"strings"

	gfmast "github.com/yuin/goldmark/v2/extension/ast"
)

const (
	slackMaxUnits = 12000
	// Slack expands a markdown block into several, and a message holds 50. This
	// leaves room for buttons.
	slackMaxBlocks   = 40
	slackMaxFallback = 4000
)

// Slack renders source for Slack, in as many messages as it takes. A part's
// Rich is standard Markdown for one markdown block, and its Plain is the
// message's text field, already escaped and cut to 4000 characters. Neither can
// ping anyone. Blank source gives no parts.
func Slack(source string) []Part {
	var parts []Part
	var m slackMessage
	for _, b := range parse(source) {
		for _, piece := range slackPieces(b) {
			if !m.add(piece) {
				parts = m.flush(parts)
				m.add(piece)
			}
		}
	}
	return m.flush(parts)
}

// A slackPiece is a block that fits an empty message, with its Markdown.
type slackPiece struct {
	block
	markdown string
}

// A slackMessage is a part being filled.
type slackMessage struct {
	rich            strings.Builder
	blocks          []block
	units, expanded int
}

// add appends p, unless the message has content and no room for it. The first
// piece reopens the quotes and list items that it stands in.
func (m *slackMessage) add(p slackPiece) bool {
	var prev block
	var text string
	if len(m.blocks) > 0 {
		prev = m.blocks[len(m.blocks)-1]
		text = slackSeparator(prev, p.block)
	}
	first, rest := slackMargins(p.within, shared(prev, p.block))
	text += first + strings.ReplaceAll(p.markdown, "\n", "\n"+rest)

	size, expanded := m.units+Units(text), m.expanded
	if p.kind != paragraphBlock || prev.kind != paragraphBlock || !sameTopLevel(prev, p.block) {
		expanded++
	}
	if len(m.blocks) > 0 && (size > slackMaxUnits || expanded > slackMaxBlocks) {
		return false
	}
	m.rich.WriteString(text)
	m.blocks, m.units, m.expanded = append(m.blocks, p.block), size, expanded
	return true
}

func (m *slackMessage) flush(parts []Part) []Part {
	if plain := plainBlocks(m.blocks); !invisible(plain) {
		parts = append(parts, Part{Rich: m.rich.String(), Plain: slackFallback(plain)})
	}
	*m = slackMessage{}
	return parts
}

func sameTopLevel(a, b block) bool {
	if len(a.within) == 0 || len(b.within) == 0 {
		return false
	}
	return a.within[0] == b.within[0] || a.within[0].list != nil && a.within[0].list == b.within[0].list
}

func slackSeparator(prev, b block) string {
	common := shared(prev, b)
	if b.follows(prev) {
		// Only a list that starts at 1 may interrupt a paragraph.
		if item := b.within[common]; common < len(prev.within) || !item.list.ordered || item.number == 1 {
			return "\n"
		}
	}
	_, margin := slackMargins(b.within[:common], common)
	return "\n" + strings.TrimRight(margin, " ") + "\n"
}

// slackMargins returns what precedes a block's first line and its other lines,
// given how many of its containers the message has opened already.
func slackMargins(within []*container, begun int) (first, rest string) {
	for i, c := range within {
		if c.list == nil {
			first, rest = first+"> ", rest+"> "
			continue
		}
		marker := fmt.Sprintf("%c ", c.list.marker)
		if c.list.ordered {
			marker = fmt.Sprint(min(c.number, 999_999_999), marker) // a longer number is no marker
		}
		indent := strings.Repeat(" ", len(marker))
		if i < begun {
			marker = indent
		} else if i == len(within)-1 {
			marker += [...]string{"", "[ ] ", "[x] "}[c.task]
		}
		first, rest = first+marker, rest+indent
	}
	return first, rest
}

// slackPieces writes b as Markdown, in several pieces if it is too long for one
// message.
func slackPieces(b block) []slackPiece {
	first, _ := slackMargins(b.within, 0)
	room := slackRoom{margin: len(first)}
	switch {
	case b.kind == ruleBlock && len(b.within) == 0:
		return []slackPiece{{b, "---"}}
	case b.kind == ruleBlock:
		return []slackPiece{{b, "___"}} // dashes would merge with a bullet
	case b.kind == tableBlock:
		return room.table(b)
	case b.kind == codeBlock:
		return room.cut(b, slackCode, slackFenceCost, slackCodeCost)
	case b.kind == headingBlock:
		return room.cut(b, slackHeading, slackMarkCost, slackTextCost)
	case len(b.spans) == 0:
		return []slackPiece{{b, wordJoiner}} // an empty item could be read as an underline
	}
	return room.cut(b, slackParagraph, slackMarkCost, slackTextCost)
}

// slackRoom is the space in an empty message for a block with a given margin.
type slackRoom struct{ margin int }

func (r slackRoom) size(markdown string) int {
	return Units(markdown) + r.margin*(1+strings.Count(markdown, "\n"))
}

func (r slackRoom) cut(
	b block, write func(block) string, markCost func(from, to Style) Cost, textCost func(string, Style) Cost,
) []slackPiece {
	if Units(textOf(b.spans)) <= slackMaxUnits {
		if whole := write(b); r.size(whole) <= slackMaxUnits {
			return []slackPiece{{b, whole}}
		}
	}
	sp := Splitter{
		Limit:     Cost{Units: slackMaxUnits - 3*r.margin - len("######  #")}, // a fence adds two lines
		StyleCost: markCost,
		TextCost: func(character string, s Style) Cost {
			return textCost(character, s).plus(Cost{Units: r.margin * strings.Count(character, "\n")})
		},
	}
	var pieces []slackPiece
	for _, b.spans = range sp.Split(slices.Clone(b.spans)) {
		pieces = append(pieces, slackPiece{b, write(b)})
	}
	return pieces
}

// table repeats the header in each piece. If some row is too long for that, the
// table is sent as records.
func (r slackRoom) table(b block) []slackPiece {
	t := b.table
	rule := make([]string, len(t.align))
	for i, align := range t.align {
		rule[i] = slackAlignment(align)
	}
	head := slackRow(t.rows[0]) + "\n| " + strings.Join(rule, " | ") + " |"
	if r.size(head) > slackMaxUnits/2 {
		return slackRecords(b)
	}

	var pieces []slackPiece
	rows, lines, size := t.rows[:1:1], []string{head}, r.size(head)
	flush := func() {
		piece := slackPiece{b, strings.Join(lines, "\n")}
		piece.table.rows = rows
		pieces = append(pieces, piece)
		rows, lines, size = t.rows[:1:1], lines[:1], r.size(head)
	}
	for _, cells := range t.rows[1:] {
		line := slackRow(cells)
		more := 1 + r.size(line)
		if size+more > slackMaxUnits {
			flush()
			if size+more > slackMaxUnits {
				return slackRecords(b)
			}
		}
		rows, lines, size = append(rows, cells), append(lines, line), size+more
	}
	flush()
	return pieces
}

func slackRecords(b block) []slackPiece {
	var pieces []slackPiece
	for _, spans := range b.table.records() {
		pieces = append(pieces, slackPieces(block{within: b.within, spans: spans})...)
	}
	return pieces
}

func slackRow(cells row) string {
	written := make([]string, len(cells))
	for i, cell := range cells {
		written[i] = strings.ReplaceAll(slackInline(cell), "|", `\|`)
	}
	return "| " + strings.Join(written, " | ") + " |"
}

func slackAlignment(align gfmast.Alignment) string {
	switch align {
	case gfmast.AlignLeft:
		return ":--"
	case gfmast.AlignRight:
		return "--:"
	case gfmast.AlignCenter:
		return ":-:"
	}
	return "---"
}

func slackParagraph(b block) string { return slackInline(b.spans) }

func slackHeading(b block) string {
	heading := strings.Repeat("#", b.level) + " " + slackInline(b.spans)
	if strings.HasSuffix(strings.TrimSpace(heading), "#") {
		heading += " #" // a heading's last run of # is dropped
	}
	return heading
}

func slackCode(b block) string { return fenced(defuseCode(b.spans[0].Text), b.spans[0].Lang) }

func slackFenceCost(_, to Style) Cost { return Cost{Units: len(fenced("", to.Lang))} }

func slackCodeCost(character string, _ Style) Cost {
	n := Units(character)
	switch character[0] {
	case '`':
		n += 2 // a longer fence at each end
	case '<', '@':
		n += Units(wordJoiner)
	}
	return Cost{Units: n}
}

// slackFallback escapes plain text and cuts it to what the text field takes.
func slackFallback(plain string) string {
	if whole := SlackText(plain); Units(whole) <= slackMaxFallback {
		return whole
	}
	sp := Splitter{
		Limit:     Cost{Units: slackMaxFallback - Units("…")},
		StyleCost: func(_, _ Style) Cost { return Cost{} },
		TextCost: func(character string, _ Style) Cost {
			return Cost{Units: Units(escapeAngles.Replace(character)) + strings.Count(character, "@")}
		},
	}
	return SlackText(plain[:sp.nextCut([]Span{{Text: plain}}).before]) + "…"
}
