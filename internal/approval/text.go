package approval

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/record"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxNamed is how many approvers a text lists.
const maxNamed = 20

const (
	// askedBy starts the list that follows the call in a copy.
	askedBy = "- Asked by: "

	// DeadlineIn recognises the texts by these parts.
	copyOpening, copyDeadline = "I need approval to use ", "- Open until: "
	waitOpening, waitDeadline = "I am waiting for ", ", until "
	deadlineLayout            = "2 Jan 2006 15:04 UTC"
)

// Copy returns a request as it is shown to its approvers.
func Copy(r *pb.ApprovalRequest) *pb.Approval {
	text := fmt.Sprintf(copyOpening+"`%s`:\n\n%s", r.Tool, markdown.Code(r.Shown))
	if r.Opaque {
		text += "\n\nIt cannot be checked for staying inside the workspace, so read it with care."
	}
	text += "\n\n" + strings.Join([]string{
		askedBy + markdown.Escape(Requester(r)),
		"- Agent: " + markdown.Escape(r.Turn.Agent),
		"- Who may answer: " + markdown.Escape(WhoMayAnswer(r)),
		copyDeadline + Deadline(r),
	}, "\n")
	return &pb.Approval{Id: r.Id, Text: text, Buttons: command.ApprovalButtons(r.Id, r.Remember)}
}

// ForRequester returns a request as it is shown in its turn's conversation. It has no buttons if
// nobody there can answer.
func ForRequester(r *pb.ApprovalRequest) *pb.Approval {
	shown := Copy(r)
	if !slices.ContainsFunc(r.Approvers, func(person string) bool { return seesConversation(r.Turn, person) }) {
		shown.Buttons = nil
		shown.Text += "\n\nI am asking them now, and I will go on when they have answered."
	}
	return shown
}

// WithoutInput takes the call's input out of the text of a [Copy], for a reader who may see only the tool's name.
func WithoutInput(text string) string {
	opening, _, _ := strings.Cut(text, ":\n")
	// The search is from the end, because the input can hold anything.
	if facts := strings.LastIndex(text, "\n\n"+askedBy); facts >= 0 {
		return opening + "." + text[facts:]
	}
	return opening + "."
}

// Requester says, in plain text, whose turn made a request. It never uses a display name, which a sender
// could choose in order to pass for someone else.
func Requester(r *pb.ApprovalRequest) string {
	turn := r.Turn
	switch {
	case turn.Background && turn.Person != "":
		return fmt.Sprintf("%s (%s)", turn.Person, record.About(turn).Job)
	case turn.Background:
		return "the " + record.About(turn).Job
	case turn.Person == "":
		return fmt.Sprintf("an unlisted sender (%s id %s)", turn.Envelope.Connector, turn.Envelope.GetSender().GetId())
	}
	return turn.Person
}

// WhoMayAnswer says, in plain text, who is asked and how many of them must allow the call.
func WhoMayAnswer(r *pb.ApprovalRequest) string {
	switch needed := int(r.Needed); {
	case needed <= 1:
		return list(r.Approvers, "or")
	case needed == len(r.Approvers):
		return list(r.Approvers, "and")
	default:
		return fmt.Sprintf("any %d of %s", needed, list(r.Approvers, "and"))
	}
}

// Deadline returns the time at which a request expires, for people.
func Deadline(r *pb.ApprovalRequest) string { return r.Expires.AsTime().Format(deadlineLayout) }

// DeadlineIn finds the deadline in the text of a [Copy] or of [WaitsFor]. It also returns the deadline as it is
// written there, which is the last time in the text.
func DeadlineIn(text string) (deadline time.Time, written string, ok bool) {
	label := copyDeadline
	if strings.HasPrefix(text, waitOpening) {
		label = waitDeadline
	} else if !strings.HasPrefix(text, copyOpening) {
		return time.Time{}, "", false
	}
	// The search is from the end, because a call's input can hold anything.
	start := strings.LastIndex(text, label)
	if start < 0 {
		return time.Time{}, "", false
	}
	written = strings.SplitAfterN(text[start+len(label):], " UTC", 2)[0]
	deadline, err := time.Parse(deadlineLayout, written)
	return deadline, written, err == nil
}

// WaitsFor is the Markdown that tells the sender of another message why the conversation is busy.
func WaitsFor(r *pb.ApprovalRequest) string {
	return fmt.Sprintf(waitOpening+"%s to approve a call to `%s`"+waitDeadline+"%s. To withdraw it, send %sstop.",
		markdown.Escape(WhoMayAnswer(r)), r.Tool, Deadline(r), command.Mark(r.Turn.Envelope))
}

// Closing is the line of Markdown that every copy of a closed request gets. A nil request has expired
// from the store.
func Closing(r *pb.ApprovalRequest) string {
	switch r.GetState() {
	case pb.ApprovalState_APPROVAL_STATE_ALLOWED:
		scope := "once"
		if ForSession(r) {
			scope = "for this session"
		}
		return fmt.Sprintf("Allowed %s by %s.", scope, markdown.Escape(list(answerers(r), "and")))
	case pb.ApprovalState_APPROVAL_STATE_DENIED:
		return "Denied by " + markdown.Escape(denier(r)) + "."
	case pb.ApprovalState_APPROVAL_STATE_EXPIRED:
		return "Expired: it was not approved in time, so the call did not run."
	case pb.ApprovalState_APPROVAL_STATE_WITHDRAWN:
		return "Withdrawn: the call did not run."
	default:
		return string(ErrClosed)
	}
}

// confirmation is the Markdown that tells an approver what their answer has done.
func confirmation(r *pb.ApprovalRequest, answer *pb.Answer) string {
	switch person := markdown.Escape(answer.Person); answer.Missing {
	case 0:
		return Closing(r)
	case 1:
		return fmt.Sprintf("Allowed by %s. One more approver has to allow it.", person)
	default:
		return fmt.Sprintf("Allowed by %s. %d more approvers have to allow it.", person, answer.Missing)
	}
}

// denier returns who denied a request, or "".
func denier(r *pb.ApprovalRequest) string {
	for _, answer := range r.Answers {
		if answer.Decision == pb.Decision_DECISION_DENY {
			return answer.Person
		}
	}
	return ""
}

func answerers(r *pb.ApprovalRequest) (people []string) {
	for _, answer := range r.Answers {
		people = append(people, answer.Person)
	}
	return people
}

// list joins names as a sentence does: "ada, bob or cy".
func list(names []string, conjunction string) string {
	if len(names) > maxNamed {
		names = append(slices.Clone(names[:maxNamed]), fmt.Sprintf("%d others", len(names)-maxNamed))
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}
