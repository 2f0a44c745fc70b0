package jobs

import (
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// The names of the outcomes that count as answered, and send nothing.
const (
	// Skipped means that the schedule's `when` printed nothing, so the model was not called.
	Skipped = "skipped"
	// NoReply means that the agent said NO_REPLY, or nothing.
	NoReply = "no_reply"
)

// OutcomeName returns Skipped, NoReply, or else the outcome's name in logs, such as "answered".
func OutcomeName(outcome *pb.Outcome) string {
	switch {
	case outcome.Silence == pb.Silence_SILENCE_SKIPPED:
		return Skipped
	case outcome.Status == pb.Status_STATUS_ANSWERED && !reply.ShouldSend(outcome):
		return NoReply
	}
	return notice.Name(outcome.Status)
}
