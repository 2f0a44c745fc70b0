package scenario

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/scripted/strictyaml"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An Answer is one person's choice on an approval request that the turn has made.
type Answer struct {
	From string
	// Choose is "allow", "allow_session" or "deny".
	Choose string
	Expect AnswerExpectations

	line int
}

// AnswerExpectations describe what the person who answered is told.
type AnswerExpectations struct {
	Outcome string // "answered" unless given, which means that the answer counted
	Reply   List
}

// UnmarshalYAML reads an answer strictly.
func (a *Answer) UnmarshalYAML(node *yaml.Node) error {
	type plain Answer
	err := strictyaml.Decode(node, (*plain)(a), "an answer", "from", "choose", "expect")
	a.line = node.Line
	switch {
	case err != nil:
		return err
	case a.From == "":
		return strictyaml.ErrorAt(node, "an answer needs from: the person who answers")
	case a.decision() == pb.Decision_DECISION_UNSPECIFIED:
		return strictyaml.ErrorAt(node, "an answer needs choose: allow, allow_session or deny")
	}
	return nil
}

// UnmarshalYAML reads an answer's expectations strictly.
func (e *AnswerExpectations) UnmarshalYAML(node *yaml.Node) error {
	type plain AnswerExpectations
	return strictyaml.Decode(node, (*plain)(e), "an answer's expect", "outcome", "reply")
}

func (a Answer) decision() pb.Decision {
	return map[string]pb.Decision{
		"allow": pb.Decision_DECISION_ALLOW_ONCE, "allow_session": pb.Decision_DECISION_ALLOW_SESSION,
		"deny": pb.Decision_DECISION_DENY,
	}[a.Choose]
}

// envelope builds the press of a request's button. The person presses it in the conversation of the message
// if they can be in it, and otherwise in their own DM.
func (a Answer) envelope(m *manifest.Manifest, message *pb.Envelope, request string) (*pb.Envelope, error) {
	press := Turn{From: a.From, Send: command.FormatVerdict(request, a.decision())}
	if len(m.SenderIDs(message.Connector, a.From)) > 0 {
		if press.Via = message.Connector; !message.Direct {
			press.Chat = message.Conversation
		}
	}
	envelope, err := press.envelope(m)
	if err == nil {
		envelope.Relation = &pb.Relation{Pressed: true}
	}
	return envelope, err
}

// checkNames returns a failure for each answer from someone whom the manifest does not list.
func (t Turn) checkNames(m *manifest.Manifest) (failures []Failure) {
	for _, a := range t.Answers {
		if _, listed := m.People[a.From]; !listed && a.From != manifest.Operator {
			failures = append(failures, Failure{
				Line: a.line, Message: fmt.Sprintf("%q is not under people: name one listed person, or operator", a.From),
			})
		}
	}
	return failures
}

// check compares what the person was told with the expectations. The outcome is nil if the turn made no request.
func (a Answer) check(outcome *pb.Outcome) (failures []Failure) {
	fail := func(got, wanted string) {
		failures = append(failures, Failure{
			Line: a.line, Message: fmt.Sprintf("the answer from %s\n  want: %s\n  got:  %s", a.From, wanted, got),
		})
	}
	if outcome == nil {
		fail("none, so check the model's call and the agent's ask, approvers and approval", "a request to answer")
		return failures
	}
	if got, wanted := notice.Name(outcome.Status), cmp.Or(a.Expect.Outcome, "answered"); got != wanted {
		fail(fmt.Sprintf("%s, with the reply %q", got, outcome.Text), wanted)
	}
	for _, text := range a.Expect.Reply {
		if !strings.Contains(outcome.Text, text) {
			fail(strconv.Quote(outcome.Text), fmt.Sprintf("text that holds %q", text))
		}
	}
	return failures
}
