package telegram

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-telegram/bot/models"
)

// formattedText is a text in the UTF-16 units that entities count, with the entities that lie within it.
// An entity comes before the entities that it contains.
type formattedText struct {
	units    []uint16
	entities []models.MessageEntity
}

func newFormattedText(source string, entities []models.MessageEntity) formattedText {
	t := formattedText{units: utf16.Encode([]rune(source))}
	for _, e := range entities {
		if e.Offset >= 0 && e.Length > 0 && e.Length <= len(t.units)-e.Offset {
			t.entities = append(t.entities, e)
		}
	}
	slices.SortStableFunc(t.entities, func(a, b models.MessageEntity) int {
		return cmp.Or(a.Offset-b.Offset, b.Length-a.Length, nesting(a.Type)-nesting(b.Type))
	})
	return t
}

// nesting orders entities that cover the same text, from the outermost to the innermost.
func nesting(kind models.MessageEntityType) int {
	switch kind {
	case models.MessageEntityTypeBlockquote, models.MessageEntityTypeExpandableBlockquote:
		return 0
	case models.MessageEntityTypeCode, models.MessageEntityTypePre:
		return 2
	}
	return 1
}

// asMarkdown returns a text with all of its formatting.
func asMarkdown(source string, entities []models.MessageEntity) string {
	t := newFormattedText(source, entities)
	return t.markdown(0, len(t.units), allFormatting)
}

// formatting says how much of a text's formatting is written as Markdown.
type formatting int

const (
	allFormatting formatting = iota
	// essentialFormatting leaves out emphasis and code marks, which would keep a command or a button's id
	// from matching. Struck and quoted text stays marked, because its sender does not mean it as typed.
	essentialFormatting
)

// markdown returns a range of the text as Markdown. The person's own characters are never escaped.
func (t formattedText) markdown(from, to int, level formatting) string {
	var out strings.Builder
	for i, e := range t.entities {
		start, end := max(e.Offset, from), min(e.Offset+e.Length, to)
		if start >= end {
			continue // The entity is outside the range, or inside one that has been written.
		}
		inner := formattedText{t.units, t.entities[i+1:]}.markdown(start, end, level)
		marked := level.apply(e, inner)
		out.WriteString(decode(t.units[from:start]))
		if isBlock(e.Type) && marked != inner {
			if out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
				marked = "\n" + marked
			}
			if end < to && t.units[end] != '\n' {
				marked += "\n"
			}
		}
		out.WriteString(marked)
		from = end
	}
	return out.String() + decode(t.units[from:to])
}

func isBlock(kind models.MessageEntityType) bool {
	return kind == models.MessageEntityTypePre || kind == models.MessageEntityTypeBlockquote ||
		kind == models.MessageEntityTypeExpandableBlockquote
}

// apply returns text with the Markdown for one entity. Entities that Telegram detects, such as addresses
// and hashtags, add nothing to their text.
func (level formatting) apply(e models.MessageEntity, text string) string {
	switch e.Type {
	case models.MessageEntityTypeTextLink:
		return withDetail(text, e.URL)
	case models.MessageEntityTypeStrikethrough:
		return enclose("~~", text, "~~")
	case models.MessageEntityTypeBlockquote, models.MessageEntityTypeExpandableBlockquote:
		return blockQuote(text)
	}
	if level == essentialFormatting {
		return text
	}
	switch e.Type {
	case models.MessageEntityTypeBold:
		return enclose("**", text, "**")
	case models.MessageEntityTypeItalic:
		return enclose("*", text, "*")
	case models.MessageEntityTypeUnderline:
		return enclose("<u>", text, "</u>")
	case models.MessageEntityTypeSpoiler:
		return enclose("||", text, "||")
	case models.MessageEntityTypeDateTime:
		return withDetail(text, time.Unix(int64(e.UnixTime), 0).UTC().Format(time.RFC3339))
	case models.MessageEntityTypeCode:
		if fence := fenceFor(text, "`"); fence != "`" {
			return enclose(fence+" ", text, " "+fence)
		}
		return enclose("`", text, "`")
	case models.MessageEntityTypePre:
		fence := fenceFor(text, "```")
		return fence + e.Language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
	}
	return text
}

// withDetail puts what a label hides, such as a link's address, after the label.
func withDetail(label, detail string) string {
	if detail == "" || detail == label {
		return label
	}
	return label + " (" + detail + ")"
}

// enclose puts marks around text. Spaces at either end stay outside, as Markdown requires.
func enclose(opening, text, closing string) string {
	core := strings.TrimSpace(text)
	if core == "" {
		return text
	}
	start := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	return text[:start] + opening + core + closing + text[start+len(core):]
}

// fenceFor lengthens a run of backticks until code does not contain it.
func fenceFor(code, fence string) string {
	for strings.Contains(code, fence) {
		fence += "`"
	}
	return fence
}

func blockQuote(text string) string {
	return "> " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n> ")
}

func decode(units []uint16) string { return string(utf16.Decode(units)) }

// join joins the texts that are not empty.
func join(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(s string) bool { return s == "" }), separator)
}
