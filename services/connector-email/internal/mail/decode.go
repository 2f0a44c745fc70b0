package mail

import (
	"bytes"
	"io"
	"mime"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/emersion/go-message/charset"
	"golang.org/x/text/encoding/charmap"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// decodeCharset returns text as UTF-8. Where the label is missing, unknown or
// plainly wrong, it takes the text for UTF-8 if it can be, or else Windows-1252.
func decodeCharset(text []byte, label string) string {
	switch strings.ToLower(label) {
	case "", "utf-8", "us-ascii":
	case "iso-8859-1": // Clients use this label for Windows-1252, which is a superset.
		return decodeCharset(text, "windows-1252")
	default:
		if reader, err := charset.Reader(label, bytes.NewReader(text)); err == nil {
			if decoded, err := io.ReadAll(reader); err == nil {
				text = decoded
			}
		}
	}
	multibyte := func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError }
	if !utf8.Valid(text) && !bytes.ContainsFunc(text, multibyte) {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text) // Every byte has a value.
	}
	return strings.TrimPrefix(strings.ToValidUTF8(string(text), "\uFFFD"), "\uFEFF")
}

func wordDecoder() *mime.WordDecoder {
	return &mime.WordDecoder{CharsetReader: func(label string, input io.Reader) (io.Reader, error) {
		text, err := io.ReadAll(input)
		return strings.NewReader(decodeCharset(text, label)), err
	}}
}

// headerText decodes a field's value into one line.
func headerText(value string) string {
	value = decodeCharset([]byte(value), "")
	if decoded, err := wordDecoder().DecodeHeader(value); err == nil {
		value = decoded
	}
	return oneLine(value)
}

func oneLine(text string) string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), isGap), " ")
}

var (
	parameterPattern = lazy.Compile(`;\s*([\w-]+)(\*\d+)?(\*)?\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;]*))`)
	quotedPair       = lazy.Compile(`\\(["\\])`)
)

// parameter returns a parameter of a Content-Type or Content-Disposition.
// Unlike mime.ParseMediaType it takes what clients send: unquoted spaces,
// repeats, and RFC 2231 values in any charset.
func parameter(field, name string) string {
	var plain, extended, label string
	for _, match := range parameterPattern.FindAllStringSubmatch(field, -1) {
		if !strings.EqualFold(match[1], name) {
			continue
		}
		continued, encoded := match[2] != "", match[3] != ""
		value := quotedPair.ReplaceAllString(match[4], "$1") + strings.TrimSpace(match[5])
		if encoded {
			if pieces := strings.SplitN(value, "'", 3); len(pieces) == 3 && extended == "" {
				label, value = pieces[0], pieces[2]
			}
			if unescaped, err := url.PathUnescape(value); err == nil {
				value = unescaped
			}
		}
		if continued || encoded {
			extended += value
		} else if plain == "" {
			plain = value
		}
	}
	if extended != "" {
		return decodeCharset([]byte(extended), label)
	}
	return plain
}

// unflow joins the lines that a format=flowed client wrapped (RFC 3676).
func unflow(text string, deleteSpace bool) string {
	var out strings.Builder
	open := -1 // The quote depth of the previous line if it continues, and otherwise -1.
	for line := range strings.SplitSeq(text, "\n") {
		content := strings.TrimLeft(line, ">")
		depth := len(line) - len(content)
		content = strings.TrimPrefix(content, " ")
		if depth != open || content == signatureMark {
			out.WriteString("\n")
			if depth > 0 {
				out.WriteString(line[:depth] + " ")
			}
		}
		open = -1
		if strings.HasSuffix(content, " ") && content != signatureMark {
			open = depth
			if deleteSpace {
				content = content[:len(content)-1]
			}
		}
		out.WriteString(content)
	}
	return out.String()[1:]
}
