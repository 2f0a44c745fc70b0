package command_test

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestParse(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ text, mark, want string }{
		{"/new", "", "new"}, {" /STOP now\n", "", "stop"}, {"/start deep-link", "", "help"},
		{"!new", "!", "new"}, {"/new", "!", "new"},
		{"!new", "", ""}, {"/config x=y", "", ""}, {"/newer", "", ""}, {"/new/file", "", ""}, {"a /stop", "", ""},
		{"/", "", ""},
	} {
		if got, _, ok := command.Parse(c.text, c.mark); ok != (c.want != "") || got.Name != c.want {
			t.Errorf("Parse(%q, %q) = %q, %t", c.text, c.mark, got.Name, ok)
		}
	}
}

func TestEachButtonAnswersItsOwnRequest(t *testing.T) {
	t.Parallel()
	approval := &pb.Approval{Id: command.NewApprovalID()}
	approval.Buttons = command.ApprovalButtons(approval.Id, true)
	want := map[string]pb.Decision{
		"Allow once": pb.Decision_DECISION_ALLOW_ONCE, "Allow for this session": pb.Decision_DECISION_ALLOW_SESSION,
		"Deny": pb.Decision_DECISION_DENY,
	}
	for _, button := range approval.Buttons {
		id, decision, ok := command.ParseVerdict(`"` + button.Id + "\"\n")
		if !ok || id != approval.Id || decision != want[button.Label] {
			t.Errorf("%v gives %q, %v, %t", button, id, decision, ok)
		}
	}
	// The id goes into a subject.
	for _, text := range []string{"os:once:>", "os:once:aaaa.bbbbb", "os:once:", "do not " + approval.Buttons[0].Id} {
		if _, _, ok := command.ParseVerdict(text); ok {
			t.Errorf("%q passes for an answer", text)
		}
	}
}

func TestOnlyAConnectorThatFollowsThreadsHasLeave(t *testing.T) {
	t.Parallel()
	for _, spec := range manifest.ConnectorSpecs() {
		for _, prefix := range []string{"", "!"} {
			if _, _, ok := command.On(spec.Name).Parse("/leave", prefix); ok != spec.FollowsThreads {
				t.Errorf("on %s with the prefix %q, /leave is a command: %t", spec.Name, prefix, ok)
			}
		}
	}
}
