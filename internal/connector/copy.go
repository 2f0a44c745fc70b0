package connector

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An approvalCopy handles the receipt of one copy of an approval request. It sends the copy, waits until the
// request is closed, shows the decision, and closes the receipt. It has no position in its conversation's
// queue, so no other message waits for it.
type approvalCopy struct {
	*pendingMessage
	request      Reply
	conversation string
}

// startCopyLocked handles a copy in the background, unless it is already being handled. It also does so
// during a shutdown, because a turn that is finishing may need the answer.
func (in *Inbox) startCopyLocked(m *pendingMessage) {
	if in.openCopies[m.turn] {
		return
	}
	in.openCopies[m.turn] = true
	receipt := m.receipt.Record
	m.log = m.log.With("request", receipt.Approval)
	c := approvalCopy{pendingMessage: m, conversation: receipt.Envelope.Conversation, request: Reply{
		Outcome: receipt.Outcome, ID: string(m.turn), Address: m.address,
		Unprompted: !receipt.OwnCopy, Approval: receipt.Approval,
	}}
	in.copies.Go(func() {
		if err := c.handle(); err != nil {
			m.log.Info("left a copy of an approval request for the next active connector", "reason", err)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.openCopies, m.turn)
	})
}

// handle returns an error if the receipt is still open.
func (c approvalCopy) handle() error {
	var awaiting sync.WaitGroup
	defer awaiting.Wait()
	open, stop := context.WithCancel(c.inbox.leaderCtx)
	defer stop()
	var decision string
	var awaitErr error
	awaiting.Go(func() {
		defer stop()
		decision, awaitErr = c.awaitDecision(open)
	})

	switch err := c.sendWhileOpen(open); {
	case err == nil || open.Err() != nil:
	case !c.inbox.isLeader():
		return err
	default:
		c.log.Error("could not send an approval request", "error", err)
		return c.closeReceipt(false)
	}
	awaiting.Wait()
	if awaitErr != nil {
		return awaitErr
	}
	if err := c.showDecision(decision); err != nil {
		if !c.inbox.isLeader() {
			return err
		}
		c.log.Warn("could not show the decision on an approval request", "error", err)
	}
	return c.closeReceipt(false)
}

// awaitDecision returns the closing line once the request is closed.
func (c approvalCopy) awaitDecision(ctx context.Context) (string, error) {
	decision, err := c.inbox.client.awaitApproval(ctx, c.request.Approval)
	// An executor of the first release does not store its requests, so the bridge reports them as closed.
	for err == nil && decision == string(approval.ErrClosed) && c.isInProgress() {
		err = backoff.Sleep(ctx, 250*time.Millisecond)
	}
	return decision, err
}

func (c approvalCopy) isInProgress() bool {
	c.inbox.mu.Lock()
	defer c.inbox.mu.Unlock()
	return c.inbox.inProgress[c.request.Approval]
}

// sendWhileOpen sends the parts that have not been sent, until open ends. It stops at the first part that
// fails. The buttons are in the last part, so nobody can approve a call that they saw only part of.
func (c approvalCopy) sendWhileOpen(open context.Context) error {
	receipt, request := c.receiptCopy(), c.request
	messageID := receipt.CopyMessage
	request.lastTextSent = func(sent string) { messageID = sent }
	parts := c.plan(request)
	if int(receipt.PartsSent) >= len(parts) {
		return nil
	}
	if receipt.Resumed > 0 {
		c.awaitBridge(open)
	}
	defer c.lockConversation()()
	for i := int(receipt.PartsSent); i < len(parts); i++ {
		if err := c.send(open, c.reportFailures(request, parts[i])); err != nil {
			return err
		}
		err := c.updateReceipt(func(receipt *pb.Receipt) {
			receipt.PartsSent, receipt.CopyMessage = int32(i+1), messageID
		})
		if err != nil {
			return err
		}
	}
	c.log.Info("sent a copy of an approval request")
	return nil
}

// awaitBridge returns once a bridge has had the time to report a closed request, which ends open. The bridge
// sends no answer for an open request, so a call that runs into the timeout shows that it is open.
func (c approvalCopy) awaitBridge(open context.Context) {
	bus, ref := c.inbox.client.env.Bus, &pb.ApprovalRef{Id: c.request.Approval}
	for pause := (backoff.Backoff{Min: 100 * time.Millisecond, Max: time.Second}); ; {
		attempt, cancel := context.WithTimeout(open, bus.Timing.HeartbeatTimeout/2)
		_, err := rpc.AwaitApproval.Call(attempt, bus, ref.Id, ref, nil)
		cancel()
		isOpen := errors.Is(err, context.DeadlineExceeded) && bus.IsConnected() || err == nil && c.isInProgress()
		if isOpen || pause.Wait(open) != nil {
			return
		}
	}
}

// lockConversation keeps other replies from coming between the copy's messages.
func (c approvalCopy) lockConversation() (unlock func()) {
	c.inbox.mu.Lock()
	queue := c.inbox.useQueueLocked(c.conversation)
	c.inbox.mu.Unlock()
	queue.sending.Lock()
	return func() {
		queue.sending.Unlock()
		c.inbox.mu.Lock()
		defer c.inbox.mu.Unlock()
		c.inbox.releaseQueueLocked(c.conversation)
	}
}

// showDecision adds the decision to the copy, or sends it below the copy if that cannot be edited.
func (c approvalCopy) showDecision(decision string) error {
	receipt, ctx := c.receiptCopy(), c.inbox.leaderCtx
	follower, followsUp := c.inbox.channel.(ApprovalFollower)
	editor, edits := c.inbox.channel.(ApprovalEditor)
	updater, updates := c.inbox.channel.(ApprovalUpdater)
	switch {
	case updates:
		return c.send(ctx, func(ctx context.Context) error { return updater.UpdateApproval(ctx, c.request, decision) })
	case receipt.PartsSent == 0, receipt.OwnCopy && followsUp:
		return nil
	case followsUp:
		return c.send(ctx, func(ctx context.Context) error { return follower.FollowUp(ctx, c.request, decision) })
	case edits && receipt.CopyMessage != "":
		err := c.send(ctx, func(ctx context.Context) error {
			texts := editor.Split(c.request.Markdown())
			return editor.ShowDecision(ctx, c.address, receipt.CopyMessage, texts[len(texts)-1], decision)
		})
		if !isPermanent(err) {
			return err
		}
		c.log.Info("could not add the decision to an approval request; sending it as a message", "error", err)
	}
	if receipt.CopyMessage != "" {
		c.removeButtons(receipt.CopyMessage)
	}
	line := Reply{
		Outcome: textOutcome(decision), ID: id.Hash(c.request.ID, "decision"), Address: c.address,
		Unprompted: c.request.Unprompted,
	}
	for _, part := range c.plan(line) {
		if err := c.send(ctx, part); err != nil {
			return err
		}
	}
	return nil
}
