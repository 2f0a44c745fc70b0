package connector

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// LeftOutNote returns the text that the agent gets in place of a part of a message.
func LeftOutNote(what string) string { return "[Left out: " + what + "]" }

// ReportLeftOut tells the sender of a message what the agent did not get, if there is anything. The envelope
// is the message's, without its content.
//
// The notice is stored as a message with a problem, so it is sent once, also after a crash, and only to an
// admitted sender. It has a conversation of its own, so that it does not come between messages that the
// inbox joins.
func (in *Inbox) ReportLeftOut(ctx context.Context, who *pb.Envelope, address string, missing []string) error {
	if len(missing) == 0 {
		return nil
	}
	envelope := proto.CloneOf(who)
	envelope.Key += "/missing"
	envelope.Conversation += "/missing"
	envelope.Discreet = true
	envelope.Problem = "I left out " + markdown.Escape(strings.Join(slices.Compact(missing), "; ")) +
		". If it matters, paste the text or upload a copy."
	return in.Accept(ctx, Message{Envelope: envelope, Address: address})
}
