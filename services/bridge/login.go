package bridge

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// signInLinkTimeout limits the wait for the console.
const signInLinkTimeout = 10 * time.Second

const (
	signInText = "This link signs you in to the console. It works once, for five minutes. Do not share it."
	noConsole  = "The console did not answer, so I have no sign-in link for you. Please try again in a minute."
)

// login answers /login. Its outcome is stored, so the link is kept out of it until addSignInLink.
func (m *message) login(ctx context.Context, _ string) (*pb.Outcome, error) {
	if refusal := m.loginRefusal(); refusal != "" {
		return m.notice(pb.Status_STATUS_FORBIDDEN, refusal), nil
	}
	if !m.makeSignInLink(ctx) {
		return m.notice(pb.Status_STATUS_FAILED, noConsole), ctx.Err()
	}
	outcome := answered(signInText)
	outcome.AddsSignInLink = true
	return outcome, nil
}

// signsInWithoutRoute reports whether the message is a direct /login from someone who needs no route for it.
func (m *message) signsInWithoutRoute() bool {
	e := m.turn.Envelope
	c, _, _ := command.On(e.Connector).Parse(e.Text, e.CommandMark)
	return c.Name == command.Login && e.Direct && m.mayBeCommand() && m.manifest.SignsInWithoutRoute(m.turn.Person)
}

// loginRefusal says why the sender gets no link, or returns "". Only chat and mail carry links. An HTTP
// token or a session must not be a way to get another session, which would outlast it.
func (m *message) loginRefusal() string {
	switch e := m.turn.Envelope; {
	case m.turn.Person == manifest.Operator:
		return "Run `openstation console` to get a sign-in link."
	case e.Connector == manifest.ConnectorConsole:
		return "You are already signed in to the console."
	case !e.Direct || !manifest.SpecOf(e.Connector).HasIDs():
		return "I send a sign-in link only in a direct message, so please ask me there."
	case m.turn.Person == "":
		return "Only listed people can sign in to the console."
	}
	return ""
}

// makeSignInLink sets m.signInLink, and reports whether it could.
func (m *message) makeSignInLink(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, signInLinkTimeout)
	defer cancel()
	link, err := rpc.SignInLink.Call(ctx, m.env.Bus, id.Random(), &pb.SignInRequest{Person: m.turn.Person}, nil)
	if link.GetRefusal() != "" {
		err = errors.New(link.Refusal)
	}
	if err != nil {
		m.log.Error("the console made no sign-in link", "error", err)
		return false
	}
	m.signInLink = link.Url
	return true
}

// addSignInLink returns the outcome for the connector, once the outcome has been stored and recorded. A
// replayed /login gets a new link, because the first is stored nowhere.
func (m *message) addSignInLink(ctx context.Context, outcome *pb.Outcome) *pb.Outcome {
	if !outcome.AddsSignInLink {
		return outcome
	}
	outcome = proto.CloneOf(outcome)
	switch refusal := m.loginRefusal(); {
	case refusal != "":
		outcome.Text = refusal
	case m.signInLink == "" && !m.makeSignInLink(ctx):
		outcome.Text = noConsole
	default:
		outcome.Text += "\n\n<" + m.signInLink + ">"
	}
	return outcome
}
