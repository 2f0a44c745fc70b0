// Package notice builds the outcomes that a user gets when there is no reply.
package notice

import (
	"log/slog"
	"strings"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// NoRoom refuses a message whose attachments would take the storage space that text needs.
const NoRoom = "I am short of storage space, so I could not take the attachments of that message. " +
	"Messages without attachments still work."

// Busy refuses a message whose conversation has a turn running or waiting.
func Busy() *pb.Outcome {
	return &pb.Outcome{Status: pb.Status_STATUS_BUSY, Text: "Still working on your previous message — please wait."}
}

// AtCapacity refuses a message that finds the queue full.
func AtCapacity() *pb.Outcome {
	return &pb.Outcome{
		Status: pb.Status_STATUS_AT_CAPACITY, Text: "I'm at capacity right now — please try again in a minute.",
	}
}

// TellID is the text that tells a refused stranger their id. `openstation forget` finds it by this wording.
func TellID(connector, sender string) string {
	return "You have no access to this agent. To ask for it, give the operator your " + connector + " id: " +
		markdown.Escape(sender)
}

// Interrupted ends a turn whose executor was lost.
func Interrupted() *pb.Outcome {
	return &pb.Outcome{
		Status: pb.Status_STATUS_INTERRUPTED,
		Text: "I was interrupted before I could finish, and some of the work may be done. " +
			"Send your message again to continue.",
	}
}

// Stopped ends a turn that someone stopped.
func Stopped(turn id.Turn) *pb.Outcome {
	return New(turn, pb.Status_STATUS_STOPPED, "I was stopped before I finished with this message.")
}

// New builds a notice from one plain sentence. It adds a reference, which is the start of the turn
// id in the log. The sentence is Markdown, and must hold no stderr, path or secret.
func New(turn id.Turn, status pb.Status, sentence string) *pb.Outcome {
	return &pb.Outcome{Status: status, Text: sentence + referenceStart + id.Short(turn) + ")"}
}

const referenceStart = " (ref "

// Extend adds a sentence to a notice, before its reference.
func Extend(outcome *pb.Outcome, sentence string) {
	end := strings.LastIndex(outcome.Text, referenceStart)
	if end < 0 {
		end = len(outcome.Text)
	}
	outcome.Text = outcome.Text[:end] + " " + sentence + outcome.Text[end:]
}

// Failure logs the cause for the operator, and returns a notice with the sentence for the user.
// The caller passes the turn's logger.
func Failure(log *slog.Logger, turn id.Turn, sentence string, cause error) *pb.Outcome {
	log.Error("turn failed", "ref", id.Short(turn), "error", cause)
	return New(turn, pb.Status_STATUS_FAILED, sentence)
}

// Unreadable is the Failure of a message that needs a stored record which this release cannot read.
func Unreadable(log *slog.Logger, turn id.Turn, cause error) *pb.Outcome {
	return Failure(log, turn, "I cannot read what is stored for this conversation.", cause)
}

// Name is how a status is spelt in logs, metrics and JSON: "at_capacity".
func Name(status pb.Status) string {
	return strings.ToLower(strings.TrimPrefix(status.String(), "STATUS_"))
}
