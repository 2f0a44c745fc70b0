package erase

import (
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// ownCopy returns what stays of an event of the person's turn, or nil if nothing does. It lists the fields
// that stay, so that a new field is erased unless it is added here.
func (p *Plan) ownCopy(event *pb.Event) *pb.Event {
	kept := &pb.Event{Time: event.Time, Turn: event.Turn, Connector: event.Connector, Agent: event.Agent}
	if event.GetDelivered() == nil {
		kept.Person = p.pseudonym
	}
	// A direct chat's id is often the sender's own, and its conversation and sessions are derived from it.
	inGroup := p.who.groupChats[address{event.Connector, event.Chat}]
	if inGroup {
		kept.Conversation, kept.Chat = event.Conversation, event.Chat
	}
	switch kind := event.Kind.(type) {
	case *pb.Event_Received:
		r := kind.Received
		kept.Kind = &pb.Event_Received{Received: &pb.Received{
			Direct: r.Direct, TextOmitted: true, Command: r.Command, Edits: r.Edits, Pressed: r.Pressed,
		}}
	case *pb.Event_Handled:
		kept.Kind = kind
	case *pb.Event_Started:
		started := &pb.Started{Executor: kind.Started.Executor, Gate: kind.Started.Gate, GateHash: kind.Started.GateHash}
		if inGroup {
			started.Session = kind.Started.Session
		}
		kept.Kind = &pb.Event_Started{Started: started}
	case *pb.Event_Transcribed:
		kept.Kind = withoutTranscript(kind.Transcribed)
	case *pb.Event_Called:
		c := kind.Called
		if c.Part > 0 {
			return nil
		}
		kept.Kind = &pb.Event_Called{Called: &pb.Called{Call: c.Call, Tool: c.Tool, Subagent: c.Subagent}}
	case *pb.Event_Asked, *pb.Event_Decided:
		kept.Kind = p.withApproverRenamed(event).Kind
	case *pb.Event_Returned:
		r := kind.Returned
		kept.Kind = &pb.Event_Returned{Returned: &pb.Returned{
			Call: r.Call, Verdict: r.Verdict, Failed: r.Failed, Unfinished: r.Unfinished,
		}}
	case *pb.Event_Ended:
		kept.Kind = withoutReply(kind.Ended)
	case *pb.Event_Delivered:
		delivered := &pb.Delivered{Parts: kind.Delivered.Parts}
		if kind.Delivered.Error != "" {
			delivered.Error = "the reason was erased" // A channel's error can name the recipient.
		}
		kept.Kind = &pb.Event_Delivered{Delivered: delivered}
	default:
		return nil
	}
	return kept
}

func withoutReply(ended *pb.Ended) *pb.Event_Ended {
	return &pb.Event_Ended{Ended: &pb.Ended{Outcome: store.WithoutText(ended.Outcome), TextOmitted: true}}
}
