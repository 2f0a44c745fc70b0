package repl

import (
	"regexp"
	"strings"

	"charm.land/glamour/v2"
	"charm.land/glamour/v2/ansi"
	"charm.land/glamour/v2/styles"
)

const (
	// widest keeps lines readable on a wide terminal.
	widest = 100
	// maxRendered is the most Markdown that renders without a wait.
	maxRendered = 32 << 10
	// lessThan stands in for "<" during rendering, which would drop raw HTML.
	lessThan = "\uE000"

	reset = "\x1b[m"
)

var (
	hyperlinks = regexp.MustCompile("\x1b]8;[^\a\x1b]*(\a|\x1b\\\\)")
	padding    = regexp.MustCompile("( |\x1b\\[[0-9;]*m)+$")
	// deepNesting finds lists and quotes that cost the renderer far more than their length.
	deepNesting = regexp.MustCompile(`(?m)^(?:[ \t]*(?:>|[-*+:][ \t]|\d+[.)][ \t])){8}|^[ \t]{40}[ \t]*[-*+>\d]`)
)

// A style says how the terminal's text looks. Its colours are the terminal's
// own sixteen, which suit a light background as well as a dark one.
type style struct{ colour bool }

func (s style) faint(text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[2m" + text + reset
}

// render lays out Markdown. Where it cannot do so safely, it returns the source.
func (s style) render(markdown string, columns int) string {
	markdown = harmless(markdown)
	if len(markdown) > maxRendered || strings.Contains(markdown, lessThan) || deepNesting.MatchString(markdown) {
		return markdown
	}
	// The renderer decodes entities, and "&#27;" is an escape. With no colours of
	// its own, any that comes out is the author's.
	text, err := layOut(markdown, plainTheme(), columns)
	if err != nil || text != harmless(text) {
		return markdown
	}
	if s.colour {
		if text, err = layOut(markdown, colourTheme(), columns); err != nil {
			return markdown
		}
	}
	return unpad(text)
}

// unpad takes off the spaces that fill each line, and the blank lines around the text.
func unpad(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = padding.ReplaceAllString(line, "")
		if strings.Contains(lines[i], "\x1b") {
			lines[i] += reset
		}
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}

func layOut(markdown string, theme ansi.StyleConfig, columns int) (string, error) {
	renderer, err := glamour.NewTermRenderer(glamour.WithStyles(theme), glamour.WithWordWrap(min(columns, widest)-1), glamour.WithPreservedNewLines())
	if err != nil {
		return "", err
	}
	text, err := renderer.Render(strings.NewReplacer(`\<`, `\<`, "<", lessThan).Replace(markdown))
	// A link shows its address, which a hyperlink would hide.
	return strings.ReplaceAll(hyperlinks.ReplaceAllString(text, ""), lessThan, "<"), err
}

func plainTheme() ansi.StyleConfig {
	theme := styles.NoTTYStyleConfig
	theme.Document = ansi.StyleBlock{}
	theme.BlockQuote.IndentToken = new("▎") // The renderer allows a token one column.
	return theme
}

func colourTheme() ansi.StyleConfig {
	blue, cyan := new("4"), new("6")
	theme := plainTheme()
	theme.Heading.Bold, theme.Heading.Color = new(true), blue
	theme.Strong = ansi.StylePrimitive{Bold: new(true)}
	theme.Emph = ansi.StylePrimitive{Italic: new(true)}
	theme.Strikethrough = ansi.StylePrimitive{CrossedOut: new(true)}
	theme.Link = ansi.StylePrimitive{Color: blue, Underline: new(true)}
	theme.Code.StylePrimitive = ansi.StylePrimitive{Color: cyan}
	theme.CodeBlock.Color = cyan
	return theme
}
