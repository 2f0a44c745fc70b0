package approval

import (
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	once, session, deny = pb.Decision_DECISION_ALLOW_ONCE, pb.Decision_DECISION_ALLOW_SESSION, pb.Decision_DECISION_DENY

	here, elsewhere id.Conversation = "here", "elsewhere"
)

func noon() time.Time { return time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC) }

// team has three approvers, of whom dee has no id on a connector that can send her a message.
func team(t *testing.T, approvers, rule string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse(manifest.FileName, []byte(`name: test
people: {ada: {telegram: 1}, bob: {telegram: 2}, cy: {telegram: 3}, dee: {slack: U4}}
connectors: {telegram: {token: "${TOKEN}"}}
agents: {ops: {approvers: [`+approvers+`], approval: {`+rule+`}}}`))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func turnOf(person, where string) *pb.Turn {
	turn := &pb.Turn{Id: "turn", Conversation: string(here), Person: person, Agent: "ops", Envelope: &pb.Envelope{
		Connector: "telegram", Conversation: "-100", Text: "private words", Sender: &pb.Sender{Id: "9", Name: "ada"},
		Attended: where == "group" || where == "dm", Direct: where != "group",
	}}
	if where == "job" {
		turn.Background, turn.Envelope.Job = true, &pb.Job{Name: &pb.Job_Trigger{Trigger: "alarm"}}
	}
	return turn
}

func TestWhoIsAskedAndWhere(t *testing.T) {
	t.Parallel()
	const deliver = "deliver: {connector: telegram, chat: -100}"
	for _, c := range []struct{ rule, person, where, want string }{
		{"", "bob", "group", "bob asks ada, cy or dee; buttons"},
		{"", "", "group", "an unlisted sender (telegram id 9) asks ada, cy or dee; buttons"},
		{"", "ada", "dm", "ada asks ada; buttons"},
		{"", "operator", "dm", "operator asks operator; buttons"},
		{"", "bob", "dm", "no approver is in this conversation"},
		{"", "ada", "script", "nobody is there to ask"},
		{"", "", "job", "nobody is there to ask"},
		{"self: false", "ada", "group", "ada asks cy or dee; buttons"},
		{"self: false", "ada", "dm", "no approver is in this conversation"},
		{"self: false", "operator", "dm", "no approver is in this conversation"},
		{"needed: 2", "ada", "dm", "too few approvers can be asked"},
		{"needed: 2", "bob", "group", "bob asks any 2 of ada, cy and dee; buttons"},
		{"direct: true", "bob", "dm", "bob asks ada or cy; to 1; to 3"},
		{"direct: true", "ada", "dm", "ada asks ada or cy; buttons; to 3"},
		{"direct: true, needed: 2", "", "job", "the trigger alarm asks ada and cy; to 1; to 3"},
		{"direct: true, self: false", "ada", "dm", "ada asks cy; to 3"},
		{"direct: true, self: false, needed: 2", "ada", "dm", "too few approvers can be asked"},
		{deliver, "", "job", "the trigger alarm asks ada, cy or dee; to -100"},
		{deliver, "bob", "group", "bob asks ada, cy or dee; buttons"},
		{deliver, "operator", "script", "operator asks ada, cy or dee; to -100"},
	} {
		r, err := New(team(t, "ada, cy, dee", c.rule), turnOf(c.person, c.where), noon())
		if err != nil {
			testkit.Equal(t, err.Error(), c.want, c.rule, c.person, c.where)
			continue
		}
		got := Requester(r) + " asks " + WhoMayAnswer(r)
		if len(ForRequester(r).Buttons) > 0 {
			got += "; buttons"
		}
		for _, to := range r.Unsent {
			got += "; to " + to.Chat
		}
		testkit.Equal(t, got, c.want, c.rule, c.person, c.where)
		testkit.Lacks(t, r.String(), "private words")
	}
}

func TestWhoIsAskedInTheConsole(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ rule, connector, person, viewingAs, want string }{
		{"", "telegram", "bob", "", "ada dee"},
		{"", "scheduler", "", "", "ada dee"},
		{"self: false", "console", "ada", "", "dee"},
		{"", "console", "operator", "", "ada dee operator"},
		{"", "console", "operator", "bob", "ada dee"},
		{"", "repl", "operator", "", ""},
		{"direct: true", "repl", "operator", "", "ada dee"},
	} {
		m, turn := team(t, "ada, dee", c.rule), turnOf(c.person, "dm")
		m.Console = &manifest.Console{}
		turn.Envelope.Connector, turn.Envelope.ViewingAs = c.connector, c.viewingAs
		r, err := New(m, turn, time.Now())
		if err != nil {
			t.Fatal(c, err)
		}
		var counted []string
		for _, person := range []string{"ada", "bob", "dee", manifest.Operator} {
			if CheckConsoleAnswer(m, r, person, once) == nil {
				counted = append(counted, person)
			}
		}
		testkit.Equal(t, strings.Join(counted, " "), c.want, c.rule, c.connector, c.person)
		testkit.Equal(t, len(r.Answers), 0, "the answers after a check")
	}
}

func TestWithoutInput(t *testing.T) {
	t.Parallel()
	r := newPoll(t, "").r
	r.Tool, r.Shown = "Bash", "secret:\n\n- Asked by: secret"
	text := WithoutInput(Copy(r).Text)
	testkit.Contains(t, text, "I need approval to use `Bash`.\n\n- Asked by: ada\n")
	testkit.Lacks(t, text, "secret")
}

// A poll is an open request of ada's in a group, and the manifest under which answers are counted.
type poll struct {
	t *testing.T
	m *manifest.Manifest
	r *pb.ApprovalRequest
}

func newPoll(t *testing.T, rule string) *poll {
	t.Helper()
	p := &poll{t: t, m: team(t, "ada, cy, dee, operator", rule)}
	var err error
	if p.r, err = New(p.m, turnOf("ada", "group"), noon()); err != nil {
		t.Fatal(err)
	}
	return p
}

// answers wants a person to be told a text that starts with want.
func (p *poll) answers(person string, decision pb.Decision, from id.Conversation, want string) {
	p.t.Helper()
	answer := &pb.Answer{Person: person, Decision: decision}
	var told string
	if err := count(p.m, p.r, answer, from, noon()); err != nil {
		told = err.Error()
	} else {
		told = confirmation(p.r, answer)
	}
	if !strings.HasPrefix(told, want) {
		p.t.Errorf("%s was told %q, want %q", person, told, want)
	}
}

func TestATwoPersonRule(t *testing.T) {
	t.Parallel()
	p := newPoll(t, "self: false, needed: 2, direct: true")
	p.answers("ada", once, here, string(ErrOwnRequest))
	p.answers("ada", deny, here, string(ErrOwnRequest))
	p.answers("bob", once, here, string(ErrNotApprover))
	p.answers("", once, here, string(ErrNotApprover))
	p.answers(manifest.Operator, once, elsewhere, string(ErrNotApprover))
	p.answers("cy", session, elsewhere, "Allowed by cy. One more approver has to allow it.")
	p.answers("cy", once, here, string(ErrRepeated))
	testkit.Equal(t, IsOpen(p.r), true)
	p.answers("dee", once, here, "Allowed once by cy and dee.")
	p.answers("cy", deny, here, string(ErrClosed))
	testkit.Equal(t, Decision(p.m, p.r, noon()),
		&pb.Decided{Decision: once, Approver: "dee", CoApprovers: []string{"cy"}, Reason: "an approver answered"})
}

func TestOneDenialEndsARequestEvenFromSomeoneWhoHadAllowedIt(t *testing.T) {
	t.Parallel()
	p := newPoll(t, "needed: 2")
	p.answers("cy", once, elsewhere, string(ErrElsewhere))
	p.answers("cy", once, here, "Allowed by cy.")
	p.answers("cy", deny, here, "Denied by cy.")
	p.answers("dee", once, here, string(ErrClosed))
	testkit.Equal(t, Decision(p.m, p.r, noon()),
		&pb.Decided{Decision: deny, Approver: "cy", Reason: "an approver answered"})
}

func TestTheStricterOfTheOldAndTheNewRuleApplies(t *testing.T) {
	t.Parallel()
	const strict = "self: false, needed: 2, remember: false"
	for _, rules := range [][2]string{{strict, ""}, {"", strict}} {
		p := newPoll(t, rules[0])
		p.m = team(t, "ada, cy, dee", rules[1])
		p.answers("ada", once, here, string(ErrOwnRequest))
		p.answers("cy", session, here, string(ErrOnlyOnce))
		p.answers("cy", once, here, "Allowed by cy. One more")
	}
}

func TestAnAnswerStopsCountingWhenItsApproverIsRemoved(t *testing.T) {
	t.Parallel()
	p := newPoll(t, "needed: 2")
	p.answers("cy", once, here, "Allowed by cy.")
	p.m = team(t, "ada, dee", "needed: 2")
	p.answers("dee", once, here, "Allowed by dee. One more")
	p.answers("ada", once, here, "Allowed once by dee and ada.")
	testkit.Equal(t, Decision(p.m, p.r, noon()).Decision, once)
	testkit.Equal(t, Decision(team(t, "ada, bob", "needed: 2"), p.r, noon()).Decision, deny)
}

func TestARequestAndItsApprovalExpire(t *testing.T) {
	t.Parallel()
	p := newPoll(t, "timeout: 24h")
	deadline := noon().Add(24 * time.Hour)
	testkit.Equal(t, count(p.m, p.r, &pb.Answer{Person: "cy", Decision: once}, here, deadline), error(ErrClosed))
	p.answers("cy", session, here, "Allowed for this session by cy.")
	testkit.Equal(t, Decision(p.m, p.r, deadline.Add(time.Hour)).Decision, session)
	testkit.Equal(t, Decision(p.m, p.r, deadline.Add(time.Hour+time.Second)).Reason, "its approval is too old")
}
