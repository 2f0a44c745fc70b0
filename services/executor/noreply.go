package executor

import (
	"github.com/openstation-dev/openstation/internal/chat/reply"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// silent returns the outcome of a background turn whose closing text is NO_REPLY, and nil for any other
// turn. The outcome keeps the text for the record, blocks included. No file is stored, because none is sent.
func (b replyBuilder) silent(passages []string) *pb.Outcome {
	if !b.turn.Background || !reply.IsNoReply(reply.Parse(passages...).Text) {
		return nil
	}
	safe := func(text string, limit int) string { return clip(b.hide(validText(text)), limit) }
	last := len(passages) - 1
	outcome := &pb.Outcome{
		Status: pb.Status_STATUS_ANSWERED, Silence: pb.Silence_SILENCE_NO_REPLY, Agent: b.turn.Agent,
		Text: safe(passages[last], maxReplyText),
	}
	if earlier := paragraphs(passages[:last]...); earlier != "" {
		outcome.Earlier = []*pb.Passage{{Text: safe(earlier, maxEarlierText)}}
	}
	return outcome
}
