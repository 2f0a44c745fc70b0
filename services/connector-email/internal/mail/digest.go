package mail

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// layoutCharacters are those that clients add, remove or exchange when they quote a mail.
const layoutCharacters = "<>()[]*_|`-•·"

// addedLink is the target that a client writes after an address that it has turned into a link.
var addedLink = lazy.Compile(`<(mailto|tel):[^<>\s]*>`)

// Digests returns hashes by which [Split] recognises the draft when a reply quotes it whole and
// unchanged. There are two, because a client quotes either the text part or the HTML part.
func (d Draft) Digests() []string { return []string{digest(d.Text), digest(htmlText(d.HTML))} }

// digest hashes text in a way that ignores line wrapping, quote marks and list bullets.
func digest(text string) string {
	sum := sha256.Sum256([]byte(withoutLayout(addedLink.ReplaceAllString(text, ""))))
	return hex.EncodeToString(sum[:16])
}

func withoutLayout(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune(layoutCharacters, r) {
			return -1
		}
		return r
	}, text)
}

// isSent reports whether lines are a mail that has one of the digests.
func isSent(lines, digests []string) bool {
	return len(digests) > 0 && slices.Contains(digests, digest(strings.Join(lines, "\n")))
}
