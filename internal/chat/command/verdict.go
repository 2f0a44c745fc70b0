package command

import (
	"encoding/hex"
	"strings"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

type choice struct {
	word, label string
	decision    pb.Decision
}

func (c choice) buttonID(approval string) string { return "os:" + c.word + ":" + approval }

func choices() []choice {
	return []choice{
		{"once", "Allow once", pb.Decision_DECISION_ALLOW_ONCE},
		{"session", "Allow for this session", pb.Decision_DECISION_ALLOW_SESSION},
		{"deny", "Deny", pb.Decision_DECISION_DENY},
	}
}

// approvalIDLength keeps an id short enough to type, and long enough that two
// requests are unlikely ever to share one.
const approvalIDLength = 10

// NewApprovalID returns the id for a new approval request.
func NewApprovalID() string { return id.Random()[:approvalIDLength] }

// ApprovalButtons returns a request's buttons. Each button's id contains the request's id, so a button
// cannot answer a different request. Remember adds "Allow for this session".
func ApprovalButtons(approval string, remember bool) (buttons []*pb.Button) {
	for _, c := range choices() {
		if remember || c.decision != pb.Decision_DECISION_ALLOW_SESSION {
			buttons = append(buttons, &pb.Button{Id: c.buttonID(approval), Label: c.label})
		}
	}
	return buttons
}

// FormatVerdict returns the id of the button that gives a request that decision, or "" if no button does.
func FormatVerdict(approval string, decision pb.Decision) string {
	for _, c := range choices() {
		if c.decision == decision {
			return c.buttonID(approval)
		}
	}
	return ""
}

// ParseVerdict reads the id of an approval's button, pressed or typed.
func ParseVerdict(text string) (approval string, decision pb.Decision, ok bool) {
	text = strings.ToLower(strings.Trim(text, " \t\r\n\"“”`"))
	for _, c := range choices() {
		id, found := strings.CutPrefix(text, c.buttonID(""))
		if _, err := hex.DecodeString(id); found && err == nil && len(id) == approvalIDLength {
			return id, c.decision, true
		}
	}
	return "", pb.Decision_DECISION_UNSPECIFIED, false
}
