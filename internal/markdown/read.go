package markdown

import (
	"bytes"
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfmast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/text"

	"github.com/openstation-dev/openstation/internal/lazy"
)

var language = lazy.Compile(`^[\w+#.-]{1,32}$`)

// parse reads source into blocks. Source that is all markup, such as an empty
// fence, is taken literally, so only blank source gives no blocks.
func parse(source string) []block {
	source = strings.ReplaceAll(strings.ToValidUTF8(lineEnds.Replace(source), "\uFFFD"), "\x00", "\uFFFD")
	if invisible(source) {
		return nil
	}
	if blocks := read(escapeLiterals(source)); slices.ContainsFunc(blocks, block.shows) {
		return blocks
	}
	return []block{{spans: []Span{{Text: strings.TrimSpace(source)}}}}
}

// read parses source as standard Markdown, without escapeLiterals.
func read(source string) []block {
	r := reader{source: []byte(source), linkBudget: 64<<10 + 4*len(source), linked: make(map[string]bool)}
	doc := gfm.Parse(r.source)
	r.noteLinks(doc)
	r.readBlocks(doc, nil)
	return r.blocks
}

func (b block) shows() bool {
	if b.kind == tableBlock {
		return slices.ContainsFunc(b.table.rows, func(r row) bool { return !invisible(textOf(slices.Concat(r...))) })
	}
	return b.kind == ruleBlock || !invisible(textOf(b.spans))
}

// A reader flattens goldmark's tree.
type reader struct {
	source  []byte
	blocks  []block
	scratch []Span          // reused for each block's inline content
	linked  map[string]bool // the destinations that some link uses
	// linkBudget is the bytes of destinations still allowed. It keeps a long
	// definition with many references from multiplying the output.
	linkBudget int
	inLabel    bool // whether the current node is inside a link or image
}

func (r *reader) readBlocks(parent ast.Node, within []*container) {
	add := func(b block) {
		b.within = within
		r.blocks = append(r.blocks, b)
	}
	for node := range parent.Children() {
		switch n := node.(type) {
		case *ast.Paragraph:
			if spans := r.inline(n); len(spans) > 0 {
				add(block{spans: spans})
			}
		case *ast.Heading:
			if spans := oneLine(r.inline(n)); len(spans) > 0 {
				add(block{kind: headingBlock, level: n.Level, spans: spans})
			}
		case *ast.CodeBlock:
			code, caption := r.code(n)
			if caption != "" {
				add(block{spans: []Span{{Text: caption}}})
			}
			if code.Text != "" {
				add(block{kind: codeBlock, spans: []Span{code}})
			}
		case *ast.ThematicBreak:
			add(block{kind: ruleBlock})
		case *gfmast.Table:
			add(block{kind: tableBlock, table: r.table(n)})
		case *ast.LinkReferenceDefinition:
			// A link definition that no link uses is probably prose, such as "[note]: done".
			if !r.linked[n.Destination.Str(r.source)] {
				words := []string{"[" + n.Label.Value(r.source) + "]:", n.Destination.Value(r.source), n.Title.Value(r.source)}
				add(block{spans: []Span{{Text: strings.TrimSpace(lineEnds.Replace(strings.Join(words, " ")))}}})
			}
		case *ast.Blockquote:
			r.readBlocks(n, append(slices.Clip(within), &container{}))
		case *ast.List:
			r.readList(n, within)
		}
	}
}

func (r *reader) readList(n *ast.List, within []*container) {
	l := &list{marker: n.Marker, ordered: n.IsOrdered(), tight: n.IsTight}
	number := n.Start
	for node := range n.Children() {
		item := &container{list: l, number: number}
		number++
		switch status, _ := extension.TaskStatusOf(node); status {
		case extension.TaskStatusActive:
			item.task = openTask
		case extension.TaskStatusCompleted:
			item.task = doneTask
		}

		inside, first := append(slices.Clip(within), item), len(r.blocks)
		if child := node.FirstChild(); item.task != noTask && (!ast.IsParagraph(child) || !child.HasChildren()) {
			r.blocks = append(r.blocks, block{within: inside}) // A check box needs a paragraph.
		}
		r.readBlocks(node, inside)
		if len(r.blocks) == first {
			r.blocks = append(r.blocks, block{within: inside}) // an empty item keeps its number
		}
	}
}

// code returns a code block's text, and as a caption whatever its opening fence
// says besides the language.
func (r *reader) code(n *ast.CodeBlock) (code Span, caption string) {
	code = Span{strings.TrimSuffix(n.Value.Str(r.source), "\n"), Style{marks: MarkPre}}
	info := strings.Fields(n.Info.Value(r.source))
	if len(info) > 0 && language.MatchString(info[0]) {
		code.Lang, info = info[0], info[1:]
	}
	return code, strings.Join(info, " ")
}

func (r *reader) table(n *gfmast.Table) table {
	header := n.FirstChild()
	t := table{rows: []row{r.row(header)}}
	for cell := range header.Children() {
		t.align = append(t.align, cell.(*gfmast.TableCell).Alignment)
	}
	if body := header.NextSibling(); body != nil {
		for node := range body.Children() {
			t.rows = append(t.rows, r.row(node))
		}
	}
	return t
}

func (r *reader) row(n ast.Node) row {
	var cells row
	for cell := range n.Children() {
		cells = append(cells, oneLine(r.inline(cell)))
	}
	// GFM drops the cells beyond the header's width, so their text is added to the last cell.
	if last := n.LastChild().(*gfmast.TableCell).Source(); len(last) > 0 {
		rest, _, _ := bytes.Cut(r.source[last[0].Stop:], []byte("\n"))
		if extra := bytes.Trim(rest, "| \t"); len(extra) > 0 {
			cells[len(cells)-1] = merge(append(cells[len(cells)-1], Span{Text: " | " + string(text.NewDecoder().Decode(extra))}))
		}
	}
	return cells
}

func (r *reader) inline(parent ast.Node) []Span {
	r.scratch = r.appendInline(r.scratch[:0], parent, Style{})
	return slices.Clone(merge(r.scratch))
}

func (r *reader) appendInline(spans []Span, parent ast.Node, s Style) []Span {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			spans = append(spans, Span{strings.ReplaceAll(n.Value.Value(r.source), "\r", "\n"), s})
			if n.SoftLineBreak() || n.HardLineBreak() {
				spans = append(spans, Span{"\n", s})
			}
		case *ast.CodeSpan:
			spans = append(spans, Span{strings.ReplaceAll(n.Value.Value(r.source), "\n", " "), s.with(MarkCode)})
		case *ast.Strong:
			spans = r.appendInline(spans, n, s.with(MarkBold))
		case *ast.Emphasis:
			spans = r.appendInline(spans, n, s.with(MarkItalic))
		case *gfmast.Strikethrough:
			spans = r.appendInline(spans, n, s.with(MarkStrike))
		case *ast.Link:
			spans = r.appendLink(spans, n, r.destination(n.Destination), s)
		case *ast.Image:
			spans = r.appendLink(spans, n, r.destination(n.Destination), s)
		case *ast.AutoLink:
			linked, _ := s.linkedTo(n.Destination.Value(r.source))
			spans = append(spans, Span{n.Label.Value(r.source), linked})
		}
	}
	return spans
}

func oneLine(spans []Span) []Span {
	for i := range spans {
		spans[i].Text = strings.ReplaceAll(spans[i].Text, "\n", " ")
	}
	return spans
}
