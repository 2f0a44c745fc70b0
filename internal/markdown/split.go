package markdown

import (
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A cost is a size in each of the ways that a channel counts.
type cost struct{ units, bytes, entities int }

func (c cost) plus(d cost) cost {
	return cost{c.units + d.units, c.bytes + d.bytes, c.entities + d.entities}
}

func (c cost) exceeds(limit cost) bool {
	return c.units > limit.units || c.bytes > limit.bytes || c.entities > limit.entities
}

// A splitter cuts spans into pieces that cost no more than its limit. Its two
// functions must not underestimate, and one styled character must always fit.
type splitter struct {
	limit   cost
	restyle func(from, to style) cost
	write   func(character string, s style) cost
}

// The places to cut, worst first.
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

// split returns the pieces in order, without the white space at each cut and
// without any piece that shows nothing. It overwrites spans.
func (sp splitter) split(spans []span) [][]span {
	var pieces [][]span
	for len(spans) > 0 {
		at := sp.nextCut(spans)
		piece := slices.Clone(spans[:at.span])
		if spans = spans[at.span:]; at.offset > 0 {
			piece = append(piece, span{spans[0].text[:at.offset], spans[0].style})
			spans[0].text = spans[0].text[at.offset:]
		}
		if piece = trim(piece, len(spans) > 0); !invisible(textOf(piece)) {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// nextCut finds the end of the first piece: the best kind of boundary in the
// second half of what fits.
func (sp splitter) nextCut(spans []span) cut {
	var (
		latest  [afterBlock + 1]cut
		spent   cost
		current style
		here    cut
		last    string // the character before here
	)
	for i, s := range spans {
		spent = spent.plus(sp.restyle(current, s.style))
		for here.span, here.offset = i, 0; here.offset < len(s.text); {
			kind := afterCharacter
			switch {
			case s.href != "" && s.href == current.href:
				kind = insideLink
			case s.has(markGap):
				kind = afterBlock
			case last == "\n":
				kind = afterLine
			case last == " " || last == "\t":
				kind = afterWord
			}
			for k := range kind + 1 {
				latest[k] = here
			}

			last, current = firstCharacter(s.text[here.offset:]), s.style
			if spent = spent.plus(sp.write(last, s.style)); spent.exceeds(sp.limit) && here.before > 0 {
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
func trim(piece []span, wasCut bool) []span {
	for i := 0; i < len(piece) && !piece[i].has(markPre); i++ {
		if piece[i].text = strings.TrimLeft(piece[i].text, "\n"); piece[i].text != "" {
			break
		}
	}
	for i := len(piece) - 1; i >= 0; i-- {
		if piece[i].has(markPre) {
			if wasCut {
				piece[i].text = strings.TrimSuffix(piece[i].text, "\n")
			}
			break
		}
		if piece[i].text = strings.TrimRight(piece[i].text, " \t\n"); piece[i].text != "" {
			break
		}
	}
	return merge(piece)
}

// units is the length of s in UTF-16, which is no less than any channel's count
// of its characters.
func units(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}
