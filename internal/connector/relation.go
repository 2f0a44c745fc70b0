package connector

import (
	"cmp"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/command"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// These are the longest gaps between two messages of one action.
const (
	expectedGap = 2 * time.Second // after a message that expects more
	forwardGap  = time.Second     // before a forward
	backlogGap  = time.Minute     // within a backlog, so that a later outage starts a new action
)

// recentSenders is how many senders an actionTracker is sure to remember. It holds at most twice as many.
const recentSenders = 1024

// An author is one sender in one conversation.
type author struct{ conversation, sender string }

func authorOf(envelope *pb.Envelope) author {
	return author{envelope.Conversation, envelope.GetSender().GetId()}
}

// An actionTracker finds the messages that a channel made of one action by a user, such as the
// halves of a long paste. The zero value is ready to use.
type actionTracker struct {
	commands command.Set

	mu sync.Mutex
	// When newer is full it replaces older, which bounds the memory.
	newer, older map[author]previousMessage
}

// A previousMessage describes an author's latest message. Nothing continues the zero value.
type previousMessage struct {
	action                string // the key of the action's first message
	accepted              time.Time
	moreExpected, backlog bool
}

// relate returns how a message belongs with its sender's previous one, or nil if there is nothing to say.
func (a *actionTracker) relate(m Message, now time.Time) *pb.Relation {
	relation := &pb.Relation{Backlog: m.Backlog, Pressed: m.Pressed}
	if !m.Pressed && !a.isCommandOrVerdict(m.Envelope) {
		relation.MoreExpected = m.MoreExpected
		if previous := a.previous(authorOf(m.Envelope)); previous.continuedBy(m, now) {
			relation.Continues = previous.action
		}
	}
	if relation.Continues == "" && !relation.MoreExpected && !relation.Backlog && !relation.Pressed {
		return nil
	}
	return relation
}

func (p previousMessage) continuedBy(m Message, now time.Time) bool {
	gap := now.Sub(p.accepted)
	return p.moreExpected && gap <= expectedGap ||
		m.Forward && gap <= forwardGap ||
		p.backlog && m.Backlog && gap <= backlogGap
}

func (a *actionTracker) previous(who author) previousMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	if previous, ok := a.newer[who]; ok {
		return previous
	}
	return a.older[who]
}

// remember records a newly stored message as its sender's latest. A command, an answer to an
// approval and a press end the sender's action. An edit leaves it as it is.
func (a *actionTracker) remember(envelope *pb.Envelope, now time.Time) {
	relation := envelope.Relation
	if relation.GetEdits() != "" {
		return
	}
	var latest previousMessage
	if !relation.GetPressed() && !a.isCommandOrVerdict(envelope) {
		latest = previousMessage{
			action: cmp.Or(relation.GetContinues(), envelope.Key), accepted: now,
			moreExpected: relation.GetMoreExpected(), backlog: relation.GetBacklog(),
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.newer == nil || len(a.newer) >= recentSenders {
		a.newer, a.older = map[author]previousMessage{}, a.newer
	}
	a.newer[authorOf(envelope)] = latest
}

func (a *actionTracker) isCommandOrVerdict(envelope *pb.Envelope) bool {
	return a.commands.IsCommandOrVerdict(envelope.Text, envelope.CommandMark)
}
