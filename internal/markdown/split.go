package markdown

import (
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A Cost is the size of a text in each unit that a channel limits.
type Cost struct{ Units, Bytes, Entities int }

func (c Cost) plus(d Cost) Cost {
	return Cost{c.Units + d.Units, c.Bytes + d.Bytes, c.Entities + d.Entities}
}

func (c Cost) exceeds(limit Cost) bool {
	return c.Units > limit.Units || c.Bytes > limit.Bytes || c.Entities > limit.Entities
}

// A Splitter cuts spans into pieces that cost no more than its limit. Its two
// functions must not underestimate, and one styled character must always fit.
type Splitter struct {
	Limit     Cost
	StyleCost func(from, to Style) Cost
	TextCost  func(character string, s Style) Cost
}

// These are the kinds of place to cut, from worst to best.
type boundary int

const (
	insideLink boundary = iota
	afterCharacter
	afterWord
	afterLine
	afterBlock
)

// A cut is a place in a list of spans.
type cut struct {
	span, offset int
	before       int // bytes of text that precede it
}

// Split returns the pieces in order, without the white space at each cut and
// without any piece that shows nothing. It overwrites spans.
func (sp Splitter) Split(spans []Span) [][]Span {
	var pieces [][]Span
	for len(spans) > 0 {
		at := sp.nextCut(spans)
		piece := slices.Clone(spans[:at.span])
		spans = spans[at.span:]
		if at.offset > 0 {
			piece = append(piece, Span{spans[0].Text[:at.offset], spans[0].Style})
			spans[0].Text = spans[0].Text[at.offset:]
		}
		piece = trim(piece, len(spans) > 0)
		if !invisible(textOf(piece)) {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// nextCut finds the end of the first piece: the best kind of boundary in the
// second half of what fits.
func (sp Splitter) nextCut(spans []Span) cut {
	var (
		latest  [afterBlock + 1]cut
		spent   Cost
		current Style
		here    cut
		last    string // the character before here
	)
	for i, s := range spans {
		spent = spent.plus(sp.StyleCost(current, s.Style))
		for here.span, here.offset = i, 0; here.offset < len(s.Text); {
			kind := afterCharacter
			switch {
			case s.Href != "" && s.Href == current.Href:
				kind = insideLink
			case s.Has(markGap):
				kind = afterBlock
			case last == "\n":
				kind = afterLine
			case last == " " || last == "\t":
				kind = afterWord
			}
			for k := range kind + 1 {
				latest[k] = here
			}

			last, current = firstCharacter(s.Text[here.offset:]), s.Style
			spent = spent.plus(sp.TextCost(last, s.Style))
			if spent.exceeds(sp.Limit) && here.before > 0 {
				return best(latest)
			}
			here.offset += len(last)
			here.before += len(last)
		}
	}
	return cut{span: len(spans)}
}

func best(latest [afterBlock + 1]cut) cut {
	fits := latest[insideLink]
	for kind := afterBlock; kind > afterCharacter; kind-- {
		if latest[kind].before > fits.before/2 {
			return latest[kind]
		}
	}
	if latest[afterCharacter].before > 0 {
		return latest[afterCharacter]
	}
	return fits
}

// firstCharacter returns the first grapheme cluster of s, or the start of one
// that is longer than any script needs.
func firstCharacter(s string) string {
	if len(s) == 1 || s[0] < utf8.RuneSelf && s[1] < utf8.RuneSelf {
		return s[:1]
	}
	end := min(len(s), 128)
	for end < len(s) && !utf8.RuneStart(s[end]) {
		end--
	}
	cluster, _, _, _ := uniseg.FirstGraphemeClusterInString(s[:end], -1)
	return cluster
}

// trim drops the blank lines that lead a piece and the white space that ends
// it. Code loses only the newline that it was cut at.
func trim(piece []Span, wasCut bool) []Span {
	for i := 0; i < len(piece) && !piece[i].Has(MarkPre); i++ {
		piece[i].Text = strings.TrimLeft(piece[i].Text, "\n")
		if piece[i].Text != "" {
			break
		}
	}
	for i := len(piece) - 1; i >= 0; i-- {
		if piece[i].Has(MarkPre) {
			if wasCut {
				piece[i].Text = strings.TrimSuffix(piece[i].Text, "\n")
			}
			break
		}
		piece[i].Text = strings.TrimRight(piece[i].Text, " \t\n")
		if piece[i].Text != "" {
			break
		}
	}
	return merge(piece)
}

// Units returns the length of s in UTF-16, which is no less than any channel's count
// of its characters.
func Units(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}
