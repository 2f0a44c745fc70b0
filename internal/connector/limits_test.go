package connector

import (
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Slack and Discord add a preview to a pasted link, and its quote has the link's address as its author.
func TestAPastedSignInLinkLosesItsTokenInItsPreviewToo(t *testing.T) {
	t.Parallel()
	const token = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	link := signin.Link("https://console.example.com", token)
	e := &pb.Envelope{Text: link, Quote: &pb.Quote{Author: "A preview of " + link, Text: "Sign in at " + link}}
	applyLimits(e, nil)
	testkit.Lacks(t, e.String(), token)
	testkit.Equal(t, e.Quote.Author, "A preview of https://console.example.com/login#signin-removed")
}

func TestAQuoteIsKeptWholeOrRefused(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("x", MaxText)
	within := &pb.Envelope{Text: "Summarise this.", Quote: &pb.Quote{Text: longest}}
	applyLimits(within, nil)
	testkit.Equal(t, within.Problem, "")
	testkit.Equal(t, len(within.Quote.Text), MaxText)

	over := &pb.Envelope{Text: "Summarise this.", Quote: &pb.Quote{Text: longest + "x"}}
	applyLimits(over, nil)
	testkit.Equal(t, over.Problem, TextTooLong)
	testkit.Equal(t, over.Text+over.Quote.GetText(), "", "the content of a refused message")
}

func TestAQuoteLosesItsInvalidBytes(t *testing.T) {
	t.Parallel()
	e := &pb.Envelope{Quote: &pb.Quote{Author: "a\xffda", Text: "h\xffi"}}
	applyLimits(e, nil)
	testkit.Equal(t, Attribute(e.Quote.Author, e.Quote.Text), "ada: hi")
}
