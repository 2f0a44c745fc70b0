package markdown

import (
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// wordJoiner has no width, and breaks up a token that Slack would act on.
const wordJoiner = "\u2060"

var (
	// broadcast matches words that start like a bare mention of everyone. It also matches web
	// addresses, so that the caller can leave them unchanged.
	broadcast = lazy.Compile(
		`(?i)https?://[\w.-]+/[\w./~%@?&=#+-]*|(?:^|[^a-z0-9])(?:@(?:channel|here|everyone|group)[a-z0-9]*)+`)
	broadcastName = lazy.Compile(`(?i)@(channel|here|everyone|group)\b`)
	// mentionToken matches only whole mentions, so that code such as <!DOCTYPE> or
	// PowerShell's <# can be copied.
	mentionToken = lazy.Compile(
		`<(?:@[\w.-]+[|>]|#[A-Z0-9]+[|>]|(?i:!(?:channel|here|everyone|group|subteam))\b)`)
)

// SlackText returns s as text that Slack shows literally and that pings nobody.
func SlackText(s string) string { return escapeAngles.Replace(defuseBare(s)) }

func defuseBare(s string) string {
	if !strings.Contains(s, "@") {
		return s
	}
	return broadcast.ReplaceAllStringFunc(s, func(match string) string {
		if strings.Contains(match, "://") {
			return match
		}
		return broadcastName.ReplaceAllString(match, "@"+wordJoiner+"$1")
	})
}

// defuseCode disables the mentions in code. It cannot use entities, because Slack shows them
// literally there. A bare name such as @here is only text in code, so it stays unchanged.
func defuseCode(s string) string {
	return mentionToken.ReplaceAllStringFunc(s, func(token string) string {
		return "<" + wordJoiner + token[1:]
	})
}

// defuse disables mentions. It skips the tokens outside code, because those are escaped when the
// spans are written.
func defuse(spans []Span) []Span {
	defused := make([]Span, len(spans))
	for i, s := range spans {
		if s.Has(MarkCode) {
			defused[i] = Span{defuseCode(s.Text), s.Style}
		} else {
			defused[i] = Span{defuseBare(s.Text), s.Style}
		}
	}
	return defused
}
