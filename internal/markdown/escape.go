package markdown

import (
	"fmt"
	"strings"
	"unicode"
)

// Escape returns Markdown that shows s literally, wherever in a paragraph, list
// item or table cell it is put.
func Escape(s string) string {
	lines := strings.Split(lineEnds.Replace(s), "\n")
	for i, line := range lines {
		lines[i] = escapeLine(line)
	}
	return strings.Join(lines, "\n")
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func escapeLine(line string) string {
	var b strings.Builder
	runes := []rune(line)
	at := func(i int) rune {
		if i < 0 || i >= len(runes) {
			return ' '
		}
		return runes[i]
	}
	digits := len(line) - len(strings.TrimLeft(line, "0123456789"))
	for i, r := range runes {
		switch {
		case (r == ' ' || r == '\t') && (i == 0 || i == len(runes)-1):
			fmt.Fprintf(&b, "&#%d;", r) // a bare space here would be dropped, or start code
			continue
		case r == '_' && isWord(at(i-1)) && isWord(at(i+1)):
		case strings.ContainsRune("\\`*_~[]<>|#&", r),
			i == 0 && strings.ContainsRune("-+=:", r),
			i > 0 && i == digits && (r == '.' || r == ')'):
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

func isWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Code returns a fenced block that shows s exactly, whatever backticks it has.
// It must start a line, and has no newline at its end.
func Code(s string) string {
	fence := backticks(s, 3)
	return fence + "\n" + strings.TrimSuffix(s, "\n") + "\n" + fence
}

// backticks returns a run of at least n backticks that is longer than any in s.
func backticks(s string, n int) string {
	run := 0
	for i := range len(s) {
		if s[i] != '`' {
			run = 0
			continue
		}
		run++
		n = max(n, run+1)
	}
	return strings.Repeat("`", n)
}
