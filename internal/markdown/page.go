package markdown

import (
	"fmt"
	"strings"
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
	return writeTable(t, `<table tabindex="0">`, ` class="align-%s"`, pageHTML)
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
