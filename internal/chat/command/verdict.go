package command

import (
	"encoding/hex"
	"strings"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Choice is one of the answers to an approval request.
type Choice struct {
	// Word names the answer in a button's id.
	Word, Label string
	Decision    pb.Decision
}

// ButtonID returns the text that gives this answer to the request with that id.
func (c Choice) ButtonID(approval string) string { return "os:" + c.Word + ":" + approval }

// Choices returns the answers in the order of their buttons.
func Choices() []Choice {
	return []Choice{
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
	for _, c := range Choices() {
		if remember || c.Decision != pb.Decision_DECISION_ALLOW_SESSION {
			buttons = append(buttons, &pb.Button{Id: c.ButtonID(approval), Label: c.Label})
		}
	}
	return buttons
}

// FormatVerdict returns the id of the button that gives a request that decision, or "" if no button does.
func FormatVerdict(approval string, decision pb.Decision) string {
	for _, c := range Choices() {
		if c.Decision == decision {
			return c.ButtonID(approval)
		}
	}
	return ""
}

// ParseVerdict reads the id of an approval's button, pressed or typed.
func ParseVerdict(text string) (approval string, decision pb.Decision, ok bool) {
	text = strings.ToLower(strings.Trim(text, " \t\r\n\"“”`"))
	for _, c := range Choices() {
		id, found := strings.CutPrefix(text, c.ButtonID(""))
		if _, err := hex.DecodeString(id); found && err == nil && len(id) == approvalIDLength {
			return id, c.Decision, true
		}
	}
	return "", pb.Decision_DECISION_UNSPECIFIED, false
}
