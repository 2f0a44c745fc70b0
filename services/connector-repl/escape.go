package repl

import (
	"strings"
	"unicode"
)

// escapeControls returns text that a terminal only shows. A character that could move
// the cursor, start an escape sequence or reverse a line becomes a visible mark.
//
// Unlike package escape, which shows records for inspection, it keeps tabs and the invisible characters
// that ordinary text needs, such as direction marks and the tags in flag emoji.
func escapeControls(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r < ' ':
			return '␀' + r // Unicode has a picture of each.
		case unicode.IsControl(r), '\u202A' <= r && r <= '\u202E', '\u2066' <= r && r <= '\u2069':
			return unicode.ReplacementChar
		default:
			return r
		}
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}
