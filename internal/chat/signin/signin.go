// Package signin knows the form of the console's sign-in links.
package signin

import (
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// TokenPrefix starts the fragment of a link, so that a token can be recognised wherever it is pasted.
const TokenPrefix = "signin-"

// Link returns the link for a token, which is from crypto/rand.Text. The token is in the fragment, which a
// browser sends to no server.
func Link(consoleURL, token string) string { return consoleURL + "/login#" + TokenPrefix + token }

// token also matches after Markdown or a URL has escaped the prefix's hyphen.
var token = lazy.Compile(`signin(?:\\?-|%2[Dd])[A-Z2-7]{20,}`)

// Redact returns text without the token of any sign-in link in it.
func Redact(text string) string {
	if !strings.Contains(text, "signin") {
		return text
	}
	return token.ReplaceAllString(text, TokenPrefix+"removed")
}
