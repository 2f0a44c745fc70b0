package markdown

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/lazy"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Escape returns Markdown that shows s literally, in a paragraph, a list item
// or a table cell.
func Escape(s string) string {
	lines := strings.Split(lineEnds.Replace(s), "\n")
	for i, line := range lines {
		lines[i] = escapeLineStart(driveLike.ReplaceAllString(escapeInline(line, "<|"), `$1\$2`))
		if end := len(lines[i]) - 1; end > 0 && (lines[i][end] == ' ' || lines[i][end] == '\t') {
			lines[i] = lines[i][:end] + entity(lines[i][end]) // Markdown drops a trailing space.
		}
	}
	return strings.Join(lines, "\n")
}

// unlink keeps an address from becoming a link, which would show its escapes.
var unlink = strings.NewReplacer("://", `\://`, "www.", `www\.`)

// driveLike matches text such as C:\*, which would be read as a Windows path.
var driveLike = lazy.Compile(`\b([A-Za-z])(:\\[*_])`)

// escapeInline puts a backslash before whatever could be inline markup, and
// before each of the characters in also.
func escapeInline(s, also string) string {
	var b strings.Builder
	runes := []rune(s)
	isWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		switch {
		case r == '_' && isWord(i-1) && isWord(i+1):
		case r == '&' && i+1 < len(runes) && runes[i+1] == ' ':
		case strings.ContainsRune("\\`*_~[]&", r), strings.ContainsRune(also, r):
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	if b.Len() == len(s) {
		return s
	}
	return unlink.Replace(b.String())
}

var listNumber = lazy.Compile(`^[0-9]{1,9}[.)](?:[ \t]|$)`)

// escapeLineStart keeps a line from starting a block or losing its indentation.
func escapeLineStart(line string) string {
	switch {
	case line == "":
		return line
	case strings.IndexByte(" \t|", line[0]) >= 0:
		return entity(line[0]) + line[1:]
	case strings.IndexByte("#>-+=:*_[`~", line[0]) >= 0:
		return `\` + line
	case listNumber.MatchString(line):
		dot := strings.IndexAny(line, ".)")
		return line[:dot] + `\` + line[dot:]
	}
	return line
}

func entity(c byte) string { return fmt.Sprintf("&#%d;", c) }

// Code returns a fenced block that shows s exactly, whatever backticks it has.
// It must start a line, and has no newline at its end.
func Code(s string) string { return fenced(strings.TrimSuffix(s, "\n"), "") }

// InlineCode returns a code span that shows s exactly, whatever backticks it has. The text must be one
// line that is not blank.
func InlineCode(s string) string {
	fence := backticks(s, 1)
	return fence + " " + s + " " + fence
}

func fenced(code, lang string) string {
	fence := backticks(code, 3)
	return fence + lang + "\n" + code + "\n" + fence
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
