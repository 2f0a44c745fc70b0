package mail

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// maxQuoteDepth keeps nested quotes from multiplying a mail's size.
const maxQuoteDepth = 8

// strikeMark surrounds text that is struck out, whose meaning would otherwise be reversed.
const strikeMark = "~~"

// historyClass matches the class of a div in which a client puts earlier mail without a blockquote.
var historyClass = lazy.Compile(`\b(yahoo_quoted|moz-forward-container|zmail_extra)\b`)

// indentStyle matches the style of a blockquote with which Gmail and Apple Mail indent the sender's text.
var indentStyle = lazy.Compile(`margin: ?0(px)? 0(px)? 0(px)? 40px; ?border: ?none`)

// htmlText returns what a client would have sent as the plain form of an HTML
// body. It is not Markdown, whose escapes and marks would change the commands
// and ids that the sender typed.
func htmlText(source string) string {
	var p page
	tokens := html.NewTokenizer(strings.NewReader(source))
	for {
		switch tokens.Next() {
		case html.ErrorToken:
			p.endLine()
			return strings.Trim(p.out.String(), "\n")
		case html.TextToken:
			p.text(string(tokens.Text()))
		case html.StartTagToken, html.SelfClosingTagToken:
			p.open(tokens.Token())
		case html.EndTagToken:
			p.close(tokens.Token().DataAtom)
		}
	}
}

// A page lays text out in lines.
type page struct {
	out, line strings.Builder
	space     bool // whether a space is due before the next word
	blank     bool // whether the last line was blank
	quotes    int
	pre       bool
	unseen    bool // within a style, a script or the title
	link      string
	lists     []list
	marker    string // the bullet or number to write before the next text
	// containers has an entry for each open div and blockquote, which is true if it holds a quote.
	containers []bool
}

// A list is an open ul or ol element.
type list struct {
	ordered bool
	next    int
}

func (p *page) open(tag html.Token) {
	switch tag.DataAtom {
	case atom.Style, atom.Script, atom.Title:
		p.unseen = true
	case atom.Br:
		p.newLine()
	case atom.Blockquote:
		p.openContainer(!indentStyle.MatchString(attribute(tag, "style")))
	case atom.Div:
		p.openContainer(historyClass.MatchString(attribute(tag, "class")))
	case atom.S, atom.Strike, atom.Del:
		p.text(strikeMark)
	case atom.Pre:
		p.endLine()
		p.pre = true
	case atom.Ul, atom.Ol:
		p.endLine()
		start, err := strconv.Atoi(attribute(tag, "start"))
		if err != nil {
			start = 1
		}
		p.lists = append(p.lists, list{ordered: tag.DataAtom == atom.Ol, next: start})
	case atom.Li:
		p.endLine()
		p.marker = "- "
		if n := len(p.lists) - 1; n >= 0 && p.lists[n].ordered {
			p.marker = strconv.Itoa(p.lists[n].next) + ". "
			p.lists[n].next++
		}
	case atom.Td, atom.Th:
		if p.line.Len() > 0 {
			p.text(" | ")
		}
	case atom.A:
		p.link = attribute(tag, "href")
	case atom.Img:
		p.image(tag)
	default:
		p.block(tag.DataAtom)
	}
}

func (p *page) close(tag atom.Atom) {
	switch tag {
	case atom.Style, atom.Script, atom.Title:
		p.unseen = false
	case atom.Blockquote, atom.Div:
		p.closeContainer()
	case atom.S, atom.Strike, atom.Del:
		p.text(strikeMark)
	case atom.Pre:
		p.endLine()
		p.pre = false
	case atom.Ul, atom.Ol:
		p.endLine()
		p.lists, p.marker = p.lists[:max(len(p.lists)-1, 0)], ""
	case atom.A:
		p.closeLink()
	default:
		p.block(tag)
	}
}

func (p *page) openContainer(isQuote bool) {
	p.endLine()
	p.containers = append(p.containers, isQuote)
	if isQuote {
		p.quotes++
	}
}

func (p *page) closeContainer() {
	p.endLine()
	last := len(p.containers) - 1
	if last < 0 {
		return
	}
	if p.containers[last] {
		p.quotes--
	}
	p.containers = p.containers[:last]
}

// closeLink writes the link's target, unless the link's text already shows it.
func (p *page) closeLink() {
	scheme, target, _ := strings.Cut(p.link, ":")
	shown := strings.HasSuffix(strings.TrimSuffix(p.line.String(), "/"), strings.Trim(target, "/"))
	if !shown && slices.Contains([]string{"http", "https", "mailto"}, scheme) {
		p.text(" <" + p.link + ">")
	}
	p.link = ""
}

// image names an image. One that is a part of the mail also reaches the agent as a file.
func (p *page) image(tag html.Token) {
	name, source := attribute(tag, "alt"), attribute(tag, "src")
	switch width := attribute(tag, "width"); {
	case width == "0" || width == "1": // This is a tracking pixel.
		return
	case strings.HasPrefix(source, "http"):
		name = strings.TrimSpace(name + " <" + source + ">")
	case strings.HasPrefix(source, "data:"):
		name = strings.TrimSpace(name + " (not included)")
	}
	if name != "" {
		p.text("[image: " + name + "]")
	}
}

func (p *page) block(tag atom.Atom) {
	switch tag {
	case atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Table, atom.Hr, atom.Section:
		p.endLine()
	case atom.P, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.endLine()
		p.newLine()
	}
}

func (p *page) text(text string) {
	if p.unseen {
		return
	}
	for _, r := range text {
		switch {
		case r == '\uFEFF' || r == '\u200B':
		case p.pre && r == '\n':
			p.blank = false
			p.newLine()
		case r == '\u00A0':
			p.write(' ')
		case !p.pre && unicode.IsSpace(r):
			p.space = p.line.Len() > 0
		default:
			p.write(r)
		}
	}
}

func (p *page) write(r rune) {
	if p.space {
		p.line.WriteByte(' ')
	}
	p.line.WriteString(p.marker)
	p.line.WriteRune(r)
	p.space, p.marker = false, ""
}

func (p *page) endLine() {
	if p.line.Len() > 0 {
		p.newLine()
	}
}

// newLine ends the line even if it is empty. A run of blank lines becomes one.
func (p *page) newLine() {
	line := strings.TrimRight(p.line.String(), " ")
	if line == strings.TrimSpace(signatureMark) {
		line = signatureMark // HTML drops the space at the end of the mark.
	}
	if line != "" || !p.blank {
		marks := strings.Repeat("> ", min(p.quotes, maxQuoteDepth))
		if line == "" {
			marks = strings.TrimSpace(marks)
		}
		p.out.WriteString(marks + line + "\n")
	}
	p.line.Reset()
	p.space, p.blank = false, line == ""
}

func attribute(tag html.Token, name string) string {
	for _, a := range tag.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}
