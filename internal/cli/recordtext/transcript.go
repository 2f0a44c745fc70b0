package recordtext

import (
	"fmt"
	"io"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/record"
	"github.com/openstation-dev/openstation/internal/record/query"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Transcript prints a conversation's messages, replies and tool calls in the order in which they happened.
func Transcript(w io.Writer, t *query.Transcript) error {
	var entries []entry
	for _, turn := range t.Turns {
		if turn.Message != nil {
			entries = append(entries, transcriptMessage(turn))
		}
		entries = append(entries, heardEntries(turn, " ("+ref(turn.ID)+")")...)
		for _, call := range turn.Calls {
			summary := fmt.Sprintf("· %s, %s: %s", toolName(call.Call), Verdict(call.Call), shortInput(call.Call))
			entries = append(entries, entry{time: call.Time, summary: summary, notes: requestNotes(call.Request)})
		}
		if reply, sent := transcriptReply(turn); sent {
			entries = append(entries, reply)
		}
	}
	header := fmt.Sprintf("Conversation %s on %s", t.ID, place(t.Connector, t.Chat))
	return printEntries(w, []string{header}, entries, time.TimeOnly)
}

func transcriptMessage(t *query.Turn) entry {
	from := Author(t.Person, t.Job, t.Connector, t.Sender)
	if t.Message.Command == record.ApprovalCommand {
		// The text is a button's id, which nobody saw. The reply says what the answer was.
		return entry{time: t.Message.Time, summary: fmt.Sprintf("%s answered an approval request (%s)", from, ref(t.ID))}
	}
	return messageEntry(t, fmt.Sprintf("%s (%s)", from, ref(t.ID)))
}

// transcriptReply returns false if the turn has no reply of its own.
func transcriptReply(t *query.Turn) (entry, bool) {
	r := t.Reply
	if r == nil || r.MergedInto != "" {
		return entry{}, false
	}
	from := t.Agent
	if r.Outcome != notice.Name(pb.Status_STATUS_ANSWERED) {
		from = "OpenStation: " + r.Outcome
	} else if from == "" || t.Handler != nil && t.Start == nil || t.Message != nil && t.Message.Command != "" {
		from = "OpenStation"
	}
	e := replyEntry(r, fmt.Sprintf("%s (%s)", from, ref(t.ID)), false)
	for _, delivery := range t.Deliveries {
		if delivery.Error != "" {
			e.notes = append(e.notes, "Delivery failed: "+delivery.Error)
		}
	}
	return e, e.quoted != "" || len(e.notes) > 0
}
