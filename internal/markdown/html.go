package markdown

import (
	"fmt"
	"slices"
	"strings"

	gfmast "github.com/yuin/goldmark/v2/extension/ast"
)

// escapeAngles escapes the three characters that HTML text, Telegram and Slack
// all reserve.
var escapeAngles = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// HTML renders source as a fragment for a mail's body. It has no script, loads
// nothing, and links only to web and mail addresses.
func HTML(source string) string { return writeHTML(source, htmlBlock) }

// writeHTML writes the lists and quotes of source, and leaves each block inside them to render.
func writeHTML(source string, render func(b block, box string) string) string {
	var out strings.Builder
	var prev block
	for _, b := range parse(source) {
		box := changeContainers(&out, prev, b)
		out.WriteString(render(b, box))
		prev = b
	}
	changeContainers(&out, prev, block{})
	return out.String()
}

// changeContainers closes the containers that end with prev and opens those
// that start with next. It returns the check box that next starts with, if any.
func changeContainers(out *strings.Builder, prev, next block) (box string) {
	n := shared(prev, next)
	closing, opening := prev.within[n:], next.within[n:]
	sameList := len(closing) > 0 && len(opening) > 0 && closing[0].list == opening[0].list

	for i, c := range slices.Backward(closing) {
		switch {
		case c.list == nil:
			out.WriteString("</blockquote>\n")
		case i == 0 && sameList:
			out.WriteString("</li>\n")
		case c.list.ordered:
			out.WriteString("</li>\n</ol>\n")
		default:
			out.WriteString("</li>\n</ul>\n")
		}
	}
	for i, c := range opening {
		switch {
		case c.list == nil:
			out.WriteString("<blockquote>\n")
		case i == 0 && sameList:
			out.WriteString("<li>")
		case c.list.ordered:
			fmt.Fprintf(out, "<ol start=\"%d\">\n<li>", c.number)
		default:
			out.WriteString("<ul>\n<li>")
		}
		box += c.task.box()
	}
	return box
}

func htmlBlock(b block, box string) string {
	switch b.kind {
	case headingBlock:
		return fmt.Sprintf("<h%d>%s%s</h%[1]d>\n", b.level, box, mailHTML.Write(b.spans))
	case tableBlock:
		return htmlTable(b.table)
	}
	return textBlock(mailHTML, b, box)
}

// textBlock renders a block that is neither a heading nor a table.
func textBlock(markup Markup, b block, box string) string {
	switch b.kind {
	case codeBlock:
		return markup.Write(b.spans) + "\n"
	case ruleBlock:
		return "<hr>\n"
	}
	if n := len(b.within); n > 0 && b.within[n-1].list != nil && b.within[n-1].list.tight {
		return box + markup.Write(b.spans)
	}
	return "<p>" + box + markup.Write(b.spans) + "</p>\n"
}

// htmlTable draws its borders with attributes, as mail readers drop style sheets.
func htmlTable(t table) string {
	return writeTable(t, `<table border="1" cellpadding="4" cellspacing="0">`, ` align="%s"`, mailHTML)
}

// writeTable returns a table as HTML. alignFormat turns a column's alignment into an attribute of its cells.
func writeTable(t table, openingTag, alignFormat string, markup Markup) string {
	var out strings.Builder
	out.WriteString(openingTag + "\n")
	tag := "th"
	for _, cells := range t.rows {
		out.WriteString("<tr>")
		for i, cell := range cells {
			align := ""
			if t.align[i] != gfmast.AlignNone {
				align = fmt.Sprintf(alignFormat, t.align[i])
			}
			fmt.Fprintf(&out, "<%s%s>%s</%[1]s>", tag, align, markup.Write(cell))
		}
		out.WriteString("</tr>\n")
		tag = "td"
	}
	out.WriteString("</table>\n")
	return out.String()
}

var mailHTML = Markup{
	Tags: htmlTags,
	Text: func(s Span, _ string) string {
		if s.Has(MarkPre) {
			return escapeAngles.Replace(s.Text)
		}
		return strings.ReplaceAll(escapeAngles.Replace(s.Text), "\n", "<br>\n")
	},
}

// htmlTags keeps to the tags that Telegram knows.
func htmlTags(mark string, s Style) (opening, closing string) {
	switch mark {
	case MarkBold:
		return "<b>", "</b>"
	case MarkItalic:
		return "<i>", "</i>"
	case MarkStrike:
		return "<s>", "</s>"
	case MarkCode:
		return "<code>", "</code>"
	case MarkQuote:
		return "<blockquote>", "</blockquote>"
	case MarkLink:
		return `<a href="` + escapeAngles.Replace(s.Href) + `">`, "</a>"
	case MarkPre:
		if s.Lang == "" {
			return "<pre>", "</pre>"
		}
		return `<pre><code class="language-` + s.Lang + `">`, "</code></pre>"
	}
	return "", ""
}
