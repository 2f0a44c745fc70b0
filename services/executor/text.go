package executor

import (
	"slices"
	"strings"
)

// maxLogged is the length in bytes to which an agent's text is cut in the log.
const maxLogged = 2048

// loggable hides the secrets in text and then shortens it. In the other order,
// a secret that was cut in two would no longer be recognised.
func loggable(hide func(string) string, text string) string { return clip(hide(text), maxLogged) }

// validText replaces the bytes that are not UTF-8, which protobuf refuses in a string.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// clip returns text as valid UTF-8, with an ellipsis for what is past the limit.
func clip(text string, limit int) string {
	text = validText(text)
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}

// paragraphs joins the texts that are not empty, with a blank line between them.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" }), "\n\n")
}
