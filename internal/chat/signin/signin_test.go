package signin_test

import (
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestRedact(t *testing.T) {
	token := rand.Text()
	link := signin.Link("https://agents.example.com", token)
	for _, pasted := range []string{
		link, "> see <" + link + "|this>, and " + link, markdown.Escape(link), strings.ReplaceAll(link, "-", `\-`),
		"https://scanner.example/?url=" + url.QueryEscape(link), strings.ReplaceAll(link, "-", "%2D"),
	} {
		testkit.Lacks(t, signin.Redact(pasted), token[:8], token[18:])
	}
	const ordinary = "The signin-REQUIRED flag of /login#signin-page is on."
	testkit.Equal(t, signin.Redact(ordinary), ordinary)
}
