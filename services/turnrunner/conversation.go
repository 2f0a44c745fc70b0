package turnrunner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/permit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// maxQueued is how many messages may wait in a conversation.
	maxQueued = 20
	// maxQueuedInBatch is the limit for messages that the channel delivers in a batch: the rest of an
	// action (see followups.go), or a backlog. Telegram forwards up to 100 messages at once.
	maxQueuedInBatch = 100
)

// errRecordChanged means that the turn's record may have changed during a wait, and must be read again.
var errRecordChanged = errors.New("the turn's record must be read again")

// lockConversation gets the conversation's lease, after a wait in its queue if the
// message may wait. If it returns an outcome, the turn has ended without the lease.
func (t *turn) lockConversation(ctx context.Context) (*pb.Outcome, error) {
	mustQueue, err := t.mustQueue(ctx)
	if err != nil {
		return nil, err
	}
	if mustQueue {
		if refusal, err := t.enqueue(ctx); refusal != nil || err != nil {
			return refusal, err
		}
		return t.awaitConversation(ctx)
	}
	locked, err := t.lockAndEnter(ctx)
	switch {
	case err != nil:
		return nil, err
	case !locked:
		busy, err := t.runner.requests.Busy(ctx, t.conversation)
		if err != nil {
			return nil, err
		}
		return t.finishUnclaimed(ctx, busy)
	case t.resolved.Envelope.Relation.GetMoreExpected():
		// A shutdown keeps only queued messages. If this one were not queued, the rest of its action
		// would run without it after the restart.
		return t.enqueue(ctx)
	}
	return nil, nil
}

// lock tries once to take the conversation's lease.
func (t *turn) lock(ctx context.Context) (bool, error) {
	t.locked = time.Now()
	return t.runner.store.LockConversation(ctx, t.conversation, t.id)
}

// lockAndEnter is lock for a turn that goes straight on to the permit pool. If the lease looks free, it stores
// the turn's ticket at the same time. A turn that then fails to get the lease releases the ticket as it ends.
func (t *turn) lockAndEnter(ctx context.Context) (bool, error) {
	var entering sync.WaitGroup
	defer entering.Wait()
	t.locked = time.Now()
	return t.runner.store.LockConversationWith(ctx, t.conversation, t.id, sync.OnceFunc(func() {
		// If this fails, enterPool tries again and handles the error.
		entering.Go(func() { t.entered = t.runner.pool.Enter(ctx, permit.TicketFor(t.resolved)) == nil })
	}))
}

// mustQueue reports whether the message goes through the conversation's queue. Otherwise it
// either gets the lease at once, or is refused.
func (t *turn) mustQueue(ctx context.Context) (bool, error) {
	relation := t.resolved.Envelope.Relation
	switch {
	case t.queued:
		return true, nil
	case t.resolved.Envelope.OneOff, t.resolved.Background:
		return false, nil
	case t.runner.env.Manifest.Current().WhenBusy(t.resolved.Agent) != manifest.Refuse,
		relation.GetContinues() != "", relation.GetBacklog() && relation.GetMoreExpected():
		return true, nil
	}
	entries, err := t.runner.store.Queues.Read(ctx, t.conversation)
	if err != nil || len(entries) == 0 && !relation.GetBacklog() {
		return false, err
	}
	active, err := t.runner.store.ActiveTurn(ctx, t.conversation)
	if active == "" {
		return true, err // The conversation is free, but the message must not overtake those that wait.
	}
	// The last message of a backlog waits for the others. One that came alone is refused like any other.
	return relation.GetBacklog() && len(entries) > 0, nil
}

// arrivedInBatch reports whether the message arrives now because of the channel, and
// not because its sender chose to write during a turn.
func (t *turn) arrivedInBatch() bool {
	return t.resolved.Envelope.Relation.GetContinues() != "" || t.resolved.Envelope.Relation.GetBacklog()
}

// enqueue stores the message and adds it to the conversation's queue. It does so even if the
// conversation is free, so that the message stays ahead of later ones if its lease expires during an outage.
func (t *turn) enqueue(ctx context.Context) (refusal *pb.Outcome, err error) {
	// A person sent each message of a backlog by itself, so a refusal of one says nothing about the next.
	backlog := t.resolved.Envelope.Relation.GetBacklog()
	if first := id.ActionOf(t.resolved); first != t.id && !backlog && !t.queued {
		record, err := t.runner.store.Turns.Get(ctx, first)
		if err != nil {
			return nil, err
		}
		switch record.GetOutcome().GetStatus() {
		case pb.Status_STATUS_BUSY, pb.Status_STATUS_AT_CAPACITY, pb.Status_STATUS_RATE_LIMITED:
			return t.finishUnclaimed(ctx, mergedOutcome(record.Outcome, first)) // One notice covers the action.
		}
	}
	record, err := t.runner.store.Turns.Keep(ctx, t.resolved)
	if err != nil {
		return nil, err
	}
	if !store.IsWaiting(record) {
		return nil, errRecordChanged
	}
	t.queued = true

	limit := maxQueued
	if t.arrivedInBatch() {
		limit = maxQueuedInBatch
	}
	err = t.runner.store.Queues.Add(ctx, t.resolved, limit)
	if errors.Is(err, store.ErrQueueFull) {
		const full = "%d messages are already waiting here, so this one was not kept. " +
			"Send it again once I have answered."
		return t.finishUnclaimed(ctx, notice.New(t.id, pb.Status_STATUS_BUSY, fmt.Sprintf(full, limit)))
	}
	if err == nil && t.resolved.Envelope.Relation.GetContinues() != "" {
		// If the broadcast is lost, the message runs as the next turn.
		_ = rpc.ActionContinued.Broadcast(t.runner.env.Bus, &pb.QueueChange{Conversation: string(t.conversation)})
	}
	return nil, err
}

// awaitConversation waits until the message is first in the queue and has the lease.
func (t *turn) awaitConversation(ctx context.Context) (*pb.Outcome, error) {
	moved, unsubscribe := t.runner.queueWatchers.subscribe(t.conversation)
	defer unsubscribe()
	var stalled stallDetector
	for {
		if t.waiting.Err() != nil {
			return t.stopWaiting(ctx, context.Cause(t.waiting))
		}
		first, locked, err := t.tryToLock(ctx)
		if locked || err != nil {
			return nil, err
		}
		t.waited = true
		if err := t.reportQueued(ctx); err != nil {
			return nil, err
		}
		if first != t.id {
			if err := t.advanceQueue(ctx, first, &stalled); err != nil {
				return nil, err
			}
		}
		select {
		case <-moved:
		case <-time.After(t.runner.env.Bus.Timing.QueuePoll):
		case <-t.waiting.Done():
		}
		record, err := t.runner.store.Turns.Get(ctx, t.id)
		if err != nil {
			return nil, err
		}
		if !store.IsWaiting(record) {
			return nil, errRecordChanged
		}
	}
}

// reportQueued tells the caller that the message is queued, and which approval the conversation waits for.
func (t *turn) reportQueued(ctx context.Context) error {
	queued := &pb.Progress{Phase: pb.Phase_PHASE_QUEUED}
	request, err := t.runner.requests.Blocking(ctx, t.conversation)
	if request != nil {
		queued.BlockedBy = approval.WaitsFor(request)
	}
	t.progress(queued)
	return err
}

// tryToLock returns the first message in the queue. If that is this one, it also tries to take the lease.
func (t *turn) tryToLock(ctx context.Context) (first id.Turn, locked bool, err error) {
	entries, err := t.runner.store.Queues.Read(ctx, t.conversation)
	if err != nil {
		return "", false, err
	}
	switch store.Position(entries, t.id) {
	case -1:
		return "", false, errRecordChanged
	case 0:
		locked, err = t.lock(ctx)
	}
	return id.Turn(entries[0].Turn), locked, err
}

// advanceQueue unblocks a free conversation whose first queued message does not start. If that message
// has ended, advanceQueue removes it. If its caller is gone, advanceQueue runs it, so that the messages
// stay in order. That caller gets the stored outcome when it retries.
func (t *turn) advanceQueue(ctx context.Context, first id.Turn, stalled *stallDetector) error {
	active, err := t.runner.store.ActiveTurn(ctx, t.conversation)
	if err != nil || active != "" {
		*stalled = stallDetector{}
		return err
	}
	record, err := t.runner.store.Turns.Get(ctx, first)
	switch {
	case err != nil:
		return err
	case record.GetWaiting() == nil:
		return t.leaveConversationQueue(ctx, first)
	case stalled.observe(first, time.Now()) < t.runner.env.Bus.Timing.HeartbeatTimeout:
		return nil
	}
	t.log.Info("running an earlier message whose caller is gone", "message", first)
	*stalled = stallDetector{}
	progress := func(*pb.Progress) {}
	if record.Waiting.Envelope.Sender.GetId() == t.resolved.Envelope.Sender.GetId() {
		progress = t.progress // The sender is watching this call, so approval requests must come here.
	}
	_, err = t.runner.runTurn(ctx, &pb.Assignment{Turn: record.Waiting}, progress)
	if err != nil && ctx.Err() == nil {
		t.log.Warn("could not run the earlier message yet", "message", first, "error", err)
	}
	return nil
}

// leaveConversationQueue removes a message from the queue, and wakes those behind it.
func (t *turn) leaveConversationQueue(ctx context.Context, message id.Turn) error {
	if err := t.runner.store.Queues.Remove(ctx, t.conversation, message); err != nil {
		return err
	}
	// If the broadcast is lost, the next message finds out when it polls.
	_ = rpc.QueueMoved.Broadcast(t.runner.env.Bus, &pb.QueueChange{Conversation: string(t.conversation)})
	return nil
}

// A stallDetector measures how long one message has been first in a free conversation.
type stallDetector struct {
	first id.Turn
	since time.Time
}

func (d *stallDetector) observe(first id.Turn, now time.Time) time.Duration {
	if d.first != first {
		d.first, d.since = first, now
	}
	return now.Sub(d.since)
}
