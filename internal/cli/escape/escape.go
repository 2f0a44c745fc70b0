// Package escape makes other people's text safe to print. In what it returns, no character can move a
// terminal's cursor, start an escape sequence, reorder a line or hide text.
package escape

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// isUnsafe reports whether a terminal acts on a character, or shows nothing for it. The two joiners are
// left alone, because emoji and several scripts need them.
func isUnsafe(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) && !unicode.Is(unicode.Join_Control, r)
}

// Line returns text as one line. An ASCII control character becomes its picture, such as ␛, and any other
// unsafe character becomes its code, such as \u202e.
func Line(text string) string {
	var safe strings.Builder
	for _, r := range text {
		switch {
		case r < ' ':
			safe.WriteRune('␀' + r)
		case isUnsafe(r):
			writeCode(&safe, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Lines splits text into lines and escapes each as Line does. A tab becomes four spaces.
func Lines(text string) []string {
	text = strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(text)
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return lines
}

// JSON escapes the unsafe characters that encoding/json leaves in its output. The value stays the same.
func JSON(encoded string) string { return escapeJSON(encoded, isUnsafe) }

// JSONExactly is JSON for a text that someone must check, such as a command. It also escapes the joiners, the
// variation selectors, and the characters that look like a space but are none.
func JSONExactly(encoded string) string {
	return escapeJSON(encoded, func(r rune) bool {
		return isUnsafe(r) || r != ' ' &&
			unicode.In(r, unicode.Cf, unicode.Zs, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
	})
}

func escapeJSON(encoded string, needsEscape func(rune) bool) string {
	var safe strings.Builder
	for _, r := range encoded {
		if r != '\n' && needsEscape(r) {
			writeCode(&safe, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// writeCode writes a character as JSON escapes it.
func writeCode(to *strings.Builder, r rune) {
	for _, unit := range utf16.AppendRune(nil, r) {
		fmt.Fprintf(to, `\u%04x`, unit)
	}
}
