package markdown

import (
	"fmt"
	"strings"

	gfmast "github.com/yuin/goldmark/v2/extension/ast"
)

// Page renders source as a fragment for a web page. Like [HTML], it has no script, loads nothing, and links
// only to web and mail addresses. It also has no style attributes, so it suits a strict content policy.
//
// Its headings start at h3, below those of the page around it. Links open in a new tab, without a referrer.
// Code blocks and tables can take the keyboard's focus, so that a wide one can be scrolled without a mouse.
func Page(source string) string { return writeHTML(source, pageBlock) }

func pageBlock(b block, box string) string {
	switch b.kind {
	case headingBlock:
		return fmt.Sprintf("<h%d>%s%s</h%[1]d>\n", min(b.level+2, 6), box, pageHTML.Write(b.spans))
	case tableBlock:
		return pageTable(b.table)
	}
	return textBlock(pageHTML, b, box)
}

// pageTable gives an aligned cell the class align-left, align-center or align-right.
func pageTable(t table) string {
	var out strings.Builder
	out.WriteString(`<table tabindex="0">` + "\n")
	tag := "th"
	for _, cells := range t.rows {
		out.WriteString("<tr>")
		for i, cell := range cells {
			class := ""
			if t.align[i] != gfmast.AlignNone {
				class = fmt.Sprintf(` class="align-%s"`, t.align[i])
			}
			fmt.Fprintf(&out, "<%s%s>%s</%[1]s>", tag, class, pageHTML.Write(cell))
		}
		out.WriteString("</tr>\n")
		tag = "td"
	}
	out.WriteString("</table>\n")
	return out.String()
}

var pageHTML = Markup{
	Tags: func(mark string, s Style) (opening, closing string) {
		opening, closing = htmlTags(mark, s)
		switch mark {
		case MarkLink:
			opening = strings.TrimSuffix(opening, ">") + ` target="_blank" rel="noopener noreferrer">`
		case MarkPre:
			opening = `<pre tabindex="0">` + strings.TrimPrefix(opening, "<pre>")
		}
		return opening, closing
	},
	Text: mailHTML.Text,
}
