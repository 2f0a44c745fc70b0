package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/lease"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Message is what a channel hands in.
type Message struct {
	// Envelope needs its key, conversation, chats, direct, sender, text and
	// attended; the rest is optional.
	Envelope *pb.Envelope
	// Address is where the reply goes, in any form that the channel's own
	// methods understand. It is stored, so keep old forms readable.
	Address string
	// Downloads are fetched through the channel's [Downloader].
	Downloads []*pb.Download

	// ID is the channel's stable id for the message. An edit and a [Reactor] find the message by it.
	ID string
	// Edit is set if this is new text for the earlier message with the same ID. An edit needs a key of its own.
	Edit bool
	// Pressed is set if the message is the press of a button.
	Pressed bool
	// Backlog is set if the message was sent while the connector was down.
	Backlog bool
	// MoreExpected is set if the sender's action may have more messages. That is true of a forward, of a
	// text near the channel's length limit, and of a backlog message with more behind it.
	MoreExpected bool
	// Forward is set if the message also belongs with whatever the sender wrote just before.
	Forward bool
}

// An Inbox takes a channel's messages for as long as its Listen runs.
type Inbox struct {
	client  *Client
	channel Channel
	renewer *lease.Renewer
	// shutdownCtx stays valid after the lease is lost, so that a part that was already sent can still
	// be recorded.
	shutdownCtx context.Context
	// leaderCtx ends when this process should leave waits and retries to the next leader.
	leaderCtx context.Context
	// closingCtx ends when the whole station begins to shut down.
	closingCtx context.Context
	// stopListening cancels the channel's Listen, with the reason as the cause.
	stopListening context.CancelCauseFunc
	work          sync.WaitGroup
	// copies waits for the copies of approval requests. Unlike work, they do not delay a shutdown.
	copies sync.WaitGroup

	actions   actionTracker
	editable  editableMessages
	strangers strangerLimiter

	mu      sync.Mutex
	queues  map[string]*conversationQueue // by conversation
	pending map[id.Turn]bool              // the messages that are being handled
	// openCopies holds the receipts of the copies that are being handled.
	openCopies map[id.Turn]bool
	// inProgress holds the ids of the approval requests that the turns' latest progress shows.
	inProgress map[string]bool
}

// Accept stores a receipt for a message and answers it in the background.
// Acknowledge the message to the channel only once Accept has returned nil. It
// also returns nil for a duplicate, for an edit that comes too late, and for a
// stranger's message that it drops. Messages of one conversation reach the bridge
// in the order in which they were accepted.
// An error other than ctx's cause is caused by the message, so a retry will not help.
func (in *Inbox) Accept(ctx context.Context, m Message) error {
	if in.IsFromStranger(m.Envelope) {
		return in.acceptFromStranger(ctx, m)
	}
	return in.acceptInFull(ctx, m)
}

// Tell sends a line of Markdown without asking the bridge. It sends the line once for each key.
func (in *Inbox) Tell(ctx context.Context, m Message, line string) error {
	who := withoutContent(m.Envelope)
	return in.accept(ctx, &pb.Receipt{Envelope: who, Address: m.Address, Outcome: textOutcome(line)})
}

// acceptInFull accepts a message with its content.
func (in *Inbox) acceptInFull(ctx context.Context, m Message) error {
	if m.Edit {
		return in.acceptEdit(ctx, m)
	}
	downloads := applyLimits(m.Envelope, m.Downloads)
	m.Envelope.Relation = in.actions.relate(m, time.Now())
	return in.accept(ctx, &pb.Receipt{Envelope: m.Envelope, Address: m.Address, Downloads: downloads, MessageId: m.ID})
}

// acceptEdit accepts the new text of a message that has no outcome yet, and ignores any other edit.
// The attachments are not fetched again, because the original has them.
func (in *Inbox) acceptEdit(ctx context.Context, m Message) error {
	original, ok := in.editable.original(m)
	if !ok {
		in.client.env.Log.Debug("ignored an edit, because its message is not waiting for an answer")
		return in.renewer.Err() // If the lease is lost, the next leader may have the original.
	}
	applyLimits(m.Envelope, nil)
	m.Envelope.Relation = &pb.Relation{Edits: original, Backlog: m.Backlog}
	return in.accept(ctx, &pb.Receipt{Envelope: m.Envelope, Address: m.Address, MessageId: m.ID})
}

// isLeader reports whether this process should still send replies.
func (in *Inbox) isLeader() bool { return in.leaderCtx.Err() == nil && in.renewer.Err() == nil }

func (in *Inbox) accept(ctx context.Context, receipt *pb.Receipt) error {
	receipt.Received = timestamppb.Now()
	turn := in.client.TurnID(receipt.Envelope.Key)
	revision, err := in.client.Receipts.Put(ctx, turn, receipt, 0)
	switch {
	case in.renewer.Err() != nil:
		// The next leader may have looked for open receipts before this one was
		// stored, so the channel must hand it the message again.
		return in.renewer.Err()
	case errors.Is(err, store.ErrMissing):
		// Stop first, so that the channel does not drop the message as a bad one.
		in.stopListening(err)
		return err
	case errors.Is(err, store.ErrConflict):
		return in.duplicate(ctx, turn, receipt)
	case err != nil:
		return fmt.Errorf("store a receipt: %w", err)
	}
	in.actions.remember(receipt.Envelope, time.Now())
	in.start(store.Entry[id.Turn, *pb.Receipt]{Key: turn, Record: receipt, Revision: revision})
	return nil
}

// duplicate drops a message that already has a receipt. If that receipt is open and this process is
// not handling it, duplicate resumes it: the previous leader may have stored it after losing its
// lease.
func (in *Inbox) duplicate(ctx context.Context, turn id.Turn, receipt *pb.Receipt) error {
	in.client.env.Log.Debug("received a duplicate", "turn", turn)
	in.mu.Lock()
	underWay := in.pending[turn] || in.openCopies[turn]
	in.mu.Unlock()
	if underWay {
		return nil
	}
	switch entry, err := in.client.Receipts.Get(ctx, turn); {
	case err != nil:
		return err
	case entry.Record == nil: // The other write is still in flight, and may yet fail.
		return in.accept(ctx, receipt)
	default:
		return in.resume(ctx, entry)
	}
}

// listen resumes the open receipts, oldest first, and then takes new messages
// and deliveries.
func (in *Inbox) listen(ctx context.Context) error {
	open, err := in.client.Receipts.Select(ctx, func(receipt *pb.Receipt) bool { return !receipt.Closed })
	if err != nil {
		return err
	}
	slices.SortFunc(open, func(a, b store.Entry[id.Turn, *pb.Receipt]) int {
		return a.Record.Received.AsTime().Compare(b.Record.Received.AsTime())
	})
	for _, entry := range open {
		if err := in.resume(ctx, entry); err != nil {
			return err
		}
	}

	if target, ok := in.channel.(DeliveryTarget); ok {
		deliveries, err := rpc.Deliver(in.client.env.Name).Serve(in.client.env.Bus,
			func(ctx context.Context, req rpc.Request[*pb.Delivery]) (*pb.Ack, error) {
				return &pb.Ack{}, in.accept(ctx, &pb.Receipt{
					Envelope: &pb.Envelope{Key: DeliveryKey(req.Body.Key), Conversation: "delivery " + req.Body.Chat},
					Address:  cmp.Or(req.Body.Address, target.Address(req.Body.Chat)),
					Outcome:  cmp.Or(req.Body.Outcome, &pb.Outcome{}),
					Approval: req.Body.Approval, LateNotice: req.Body.LateNotice,
				})
			})
		if err != nil {
			return err
		}
		defer deliveries.Close()
		statuses, err := rpc.DeliveryStatus(in.client.env.Name).Serve(in.client.env.Bus, in.client.deliveryStatus)
		if err != nil {
			return err
		}
		defer statuses.Close()
	}
	return in.channel.Listen(ctx, in)
}

// resume takes over an open receipt. Its write changes the revision, so a previous leader that was
// only paused can no longer update the receipt.
func (in *Inbox) resume(ctx context.Context, entry store.Entry[id.Turn, *pb.Receipt]) (err error) {
	for entry.Record != nil && !entry.Record.Closed {
		entry.Record.Resumed++
		entry.Revision, err = in.client.Receipts.Put(ctx, entry.Key, entry.Record, entry.Revision)
		if err == nil {
			in.client.env.Log.Info("resuming an unanswered message", "turn", entry.Key)
			in.start(entry)
			return nil
		}
		if errors.Is(err, store.ErrConflict) {
			entry, err = in.client.Receipts.Get(ctx, entry.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// start queues a receipt in its conversation and handles it in the background, unless it is already
// being handled.
func (in *Inbox) start(entry store.Entry[id.Turn, *pb.Receipt]) {
	envelope := entry.Record.Envelope
	_, oneAtATime := in.channel.(QueuesMessages)
	m := &pendingMessage{
		inbox: in, turn: entry.Key, address: entry.Record.Address, receipt: entry,
		log: in.client.env.Log.With("turn", entry.Key),
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	if entry.Record.Approval != "" {
		in.startCopyLocked(m)
		return
	}
	if in.pending[m.turn] || in.leavesForNextStart(envelope) {
		return
	}
	in.pending[m.turn] = true
	m.queue = in.useQueueLocked(envelope.Conversation)
	urgent := envelope.Relation.GetEdits() == "" && command.Urgent(envelope.Text, envelope.CommandMark)
	if envelope.Relation.GetBacklog() || envelope.Relation.GetContinues() != "" {
		m.queue.noteBatch()
	}
	m.position = m.queue.join(oneAtATime, urgent)
	m.onOutcome = in.editable.add(entry.Record)
	awaitPace := m.pace()
	in.work.Go(func() {
		awaitPace()
		m.run()
		m.position.leave()
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.pending, m.turn)
		in.releaseQueueLocked(envelope.Conversation)
	})
}

// useQueueLocked returns a conversation's queue, which is kept until each user has released it.
func (in *Inbox) useQueueLocked(conversation string) *conversationQueue {
	if in.queues[conversation] == nil {
		in.queues[conversation] = newConversationQueue()
	}
	in.queues[conversation].users++
	return in.queues[conversation]
}

func (in *Inbox) releaseQueueLocked(conversation string) {
	in.queues[conversation].users--
	if in.queues[conversation].users == 0 {
		delete(in.queues, conversation)
	}
}
