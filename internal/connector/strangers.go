package connector

import (
	"context"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A stranger is a sender who is not listed, and whom no route admits.
const (
	// messagesPerStranger is how many of one stranger's messages are handled in a minute.
	messagesPerStranger = 10
	// maxStrangers is how many different strangers are handled in a minute.
	maxStrangers = 300
	// strangerCheckTimeout limits the wait for the bridge, because the channel's next message waits too.
	strangerCheckTimeout = time.Second
)

// notKept is shown only to a sender who was given access after their message was accepted.
const notKept = "You had no access when that message arrived, so I did not keep it. Please send it again."

// IsFromStranger reports whether a message is a stranger's. It decides by this process's own manifest, so
// that it needs neither the bridge nor NATS. The envelope needs no content.
func (in *Inbox) IsFromStranger(envelope *pb.Envelope) bool {
	return admission.IsStranger(in.resolve(envelope))
}

// Admits reports whether a route admits a message's sender. Like IsFromStranger, it decides by this process's
// own manifest, so a channel must still pass the message to Accept.
func (in *Inbox) Admits(envelope *pb.Envelope) bool {
	_, admitted := in.resolve(envelope)
	return admitted
}

func (in *Inbox) resolve(envelope *pb.Envelope) (_ *pb.Turn, admitted bool) {
	who := withoutContent(envelope)
	who.Connector = in.client.env.Name
	return admission.Resolve(in.client.env.Manifest.Current(), who)
}

// Drops reports whether Accept would drop a message, because it is from a stranger who is over the rate
// limit. A channel can ask before it makes costly calls for the message. The envelope needs no content.
func (in *Inbox) Drops(envelope *pb.Envelope) bool {
	return in.IsFromStranger(envelope) && in.isOverLimit(envelope)
}

func (in *Inbox) isOverLimit(envelope *pb.Envelope) bool {
	over, first := in.strangers.atLimit(envelope, time.Now())
	if first {
		in.client.env.Log.Warn("dropping strangers' messages that are over the rate limit, for up to a minute",
			"sender", envelope.GetSender().GetId())
	}
	return over
}

// acceptFromStranger drops a message that is over the rate limit. Any other message is stored without
// its content, so that the bridge can log the refusal and tell the sender their id.
func (in *Inbox) acceptFromStranger(ctx context.Context, m Message) error {
	who := withoutContent(m.Envelope)
	if in.isOverLimit(who) {
		return nil
	}
	// The bridge has the last word, because this process may have an outdated copy of the manifest.
	if in.bridgeAdmits(ctx, who) {
		return in.acceptInFull(ctx, m)
	}
	in.strangers.count(who)
	if ctx.Err() != nil || m.Edit {
		return context.Cause(ctx)
	}
	who.Problem = notKept
	return in.accept(ctx, &pb.Receipt{Envelope: who, Address: m.Address})
}

// ReportStranger tells the bridge of a message that the channel drops without calling Accept, if it is a
// stranger's and within the rate limit. It waits for nothing, so a report is lost while no bridge runs.
func (in *Inbox) ReportStranger(envelope *pb.Envelope) {
	who := withoutContent(envelope)
	if over, _ := in.strangers.atLimit(who, time.Now()); over || !in.IsFromStranger(who) {
		return
	}
	in.strangers.count(who)
	if err := rpc.Stranger.Broadcast(in.client.env.Bus, who); err != nil {
		in.client.env.Log.Warn("could not report a stranger to the bridge", "error", err)
	}
}

// bridgeAdmits asks the bridge once. It returns false if there is no answer.
func (in *Inbox) bridgeAdmits(ctx context.Context, who *pb.Envelope) bool {
	ctx, cancel := context.WithTimeout(ctx, strangerCheckTimeout)
	defer cancel()
	answer, err := rpc.Admit.Call(ctx, in.client.env.Bus, string(in.client.TurnID(who.Key)), who, nil)
	return err == nil && answer.Admitted
}

// withoutContent returns an envelope that says who wrote where. Of what the sender chose, it has only
// their display name.
func withoutContent(e *pb.Envelope) *pb.Envelope {
	return &pb.Envelope{
		Key: e.Key, Conversation: e.Conversation, Chats: e.Chats, Direct: e.Direct, Discreet: e.Discreet,
		Sender: &pb.Sender{Id: e.GetSender().GetId(), Name: clip(e.GetSender().GetName(), maxName)},
	}
}

// A strangerLimiter counts strangers' messages in windows of one minute. The zero value is ready for
// concurrent use.
type strangerLimiter struct {
	mu      sync.Mutex
	opened  time.Time
	counts  map[stranger]int
	dropped bool
}

// A stranger's DMs are counted separately, so that their messages in a group cannot cost them the notice
// with their id.
type stranger struct {
	id     string
	direct bool
}

func strangerOf(e *pb.Envelope) stranger { return stranger{e.GetSender().GetId(), e.Direct} }

// atLimit reports whether one more message would exceed a limit. First is true the first time that this
// happens in a window.
func (l *strangerLimiter) atLimit(e *pb.Envelope, now time.Time) (over, first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.opened) >= time.Minute {
		l.opened, l.counts, l.dropped = now, map[stranger]int{}, false
	}
	count, known := l.counts[strangerOf(e)]
	over = count >= messagesPerStranger || !known && len(l.counts) >= maxStrangers
	first = over && !l.dropped
	l.dropped = l.dropped || over
	return over, first
}

// count adds a message that atLimit has allowed.
func (l *strangerLimiter) count(e *pb.Envelope) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts[strangerOf(e)]++
}
