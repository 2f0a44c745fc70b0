package connector

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// sendRetryPeriod is how long a part is retried while its channel is down.
	sendRetryPeriod = 24 * time.Hour
	sendTimeout     = 5 * time.Minute
	cleanUpAttempts = 3
)

// deliver sends the parts of a reply from the given index, records each in the receipt, and closes the
// receipt. If the channel rejects a part permanently, deliver skips it and tells the user.
func (m *pendingMessage) deliver(r Reply, from int) error {
	m.queue.sending.Lock()
	defer m.queue.sending.Unlock()
	post := m.newPostReporter(&r)
	parts := m.plan(r)
	if from >= len(parts) && post == nil {
		from = 0 // The reply that was partly sent has expired, and this is the notice that says so.
	}
	var failure error
	late := false
	for i := from; i < len(parts); i++ {
		err := m.send(m.inbox.leaderCtx, m.reportFailures(r, parts[i]))
		if err != nil && !m.inbox.isLeader() {
			return err
		}
		if err != nil {
			failure = err
			m.apologise(err)
		} else if i == 0 {
			late = m.needsLateNotice()
		}
		switch {
		case post != nil:
			err = post.notePart(i, len(parts), err == nil)
		case i+1 < len(parts):
			err = m.updateReceipt(func(receipt *pb.Receipt) { receipt.PartsSent = int32(i + 1) })
		default:
			continue // Closing the receipt records the last part.
		}
		if err != nil {
			return err
		}
	}
	if post != nil {
		if err := post.report(lastReportTimeout); err != nil {
			return err
		}
	}
	if late {
		m.sendLateNotice()
	}
	m.inbox.client.RecordDelivery(m.receiptCopy().Envelope, r.Outcome, len(parts), failure)
	return m.closeReceipt(r.Unprompted && failure != nil)
}

func (m *pendingMessage) closeReceipt(deliveryFailed bool) error {
	return m.updateReceipt(func(receipt *pb.Receipt) {
		unknown := receipt.ProtoReflect().GetUnknown() // the fields of a newer release
		receipt.Reset()
		receipt.ProtoReflect().SetUnknown(unknown)
		receipt.Closed = true
		receipt.DeliveryFailed = deliveryFailed
	})
}

// reportFailures returns a part that also keeps the connector's list of failing recipients up to date.
// A refusal is not tracked, so that a stranger who blocks the bot cannot make `status` fail.
func (m *pendingMessage) reportFailures(r Reply, part Part) Part {
	if r.Status == pb.Status_STATUS_FORBIDDEN && !r.Unprompted {
		return part
	}
	client, to, failed := m.inbox.client, recipientOf(m.receiptCopy().Envelope), 0
	return func(ctx context.Context) error {
		err := recoverPanic(func() error { return part(ctx) })
		if err == nil {
			client.failures.remove(to)
			return nil
		}
		failed++
		if isPermanent(err) || failed >= failuresBeforeReport {
			client.failures.add(to, client.env.Secrets.Hide(err.Error()), time.Now())
		}
		return err
	}
}

// sendAhead sends something other than the reply while the turn waits or runs.
func (m *pendingMessage) sendAhead(ctx context.Context, r Reply) error {
	m.queue.sending.Lock()
	defer m.queue.sending.Unlock()
	return m.sendParts(ctx, r)
}

// sendParts stops at the first part that fails. The caller holds the queue's lock for sending.
func (m *pendingMessage) sendParts(ctx context.Context, r Reply) error {
	for _, part := range m.plan(r) {
		if err := m.send(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// plan returns the parts that carry a reply. A reply with nothing to show has none.
func (m *pendingMessage) plan(r Reply) (parts []Part) {
	if r.MergedInto != "" {
		return nil // The turn that took the message has sent the reply.
	}
	if !reply.HasContent(r.Outcome) {
		return nil
	}
	r.message = m
	err := recoverPanic(func() error {
		parts = m.inbox.channel.Parts(r)
		return nil
	})
	if err != nil {
		return []Part{func(context.Context) error { return err }}
	}
	return parts
}

func (m *pendingMessage) apologise(cause error) {
	m.log.Error("could not deliver part of a reply", "error", cause)
	apology := notice.New(m.turn, pb.Status_STATUS_FAILED, "Part of my reply could not be delivered.")
	r := Reply{Outcome: apology, ID: id.Hash(string(m.turn), "apology"), Address: m.address}
	if err := m.sendParts(m.inbox.leaderCtx, r); err != nil {
		m.log.Error("could not tell the user about the undelivered part", "error", err)
	}
}

// send retries a part until it is out or ctx ends. An attempt that is under way
// is left to finish, since cutting it off could send the part twice.
func (m *pendingMessage) send(ctx context.Context, part Part) error {
	deadline := time.Now().Add(sendRetryPeriod)
	return m.retry(ctx, func(int) bool { return time.Now().Before(deadline) }, func() error {
		if err := m.inbox.renewer.Err(); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		attempt, cancel := context.WithTimeout(m.inbox.shutdownCtx, sendTimeout)
		defer cancel()
		return part(attempt)
	})
}

// cleanUp makes a few attempts at a call that removes something from the chat.
func (m *pendingMessage) cleanUp(remove func(context.Context) error) error {
	return m.retry(m.inbox.leaderCtx, func(attempt int) bool { return attempt < cleanUpAttempts }, func() error {
		ctx, cancel := context.WithTimeout(m.inbox.shutdownCtx, displayTimeout)
		defer cancel()
		return remove(ctx)
	})
}

// retry calls try until it succeeds or fails permanently, ctx ends, or again returns false.
func (m *pendingMessage) retry(ctx context.Context, again func(attempt int) bool, try func() error) error {
	pause := backoff.Backoff{Min: 250 * time.Millisecond, Max: time.Minute}
	for attempt := 1; ; attempt++ {
		err := recoverPanic(try)
		if err == nil || isPermanent(err) || ctx.Err() != nil || !again(attempt) {
			return err
		}
		m.log.Warn("the channel failed; trying again", "attempt", attempt, "error", err)
		if throttled, ok := errors.AsType[throttledError](err); ok && throttled.wait > 0 {
			err = backoff.Sleep(ctx, throttled.wait)
		} else {
			err = pause.Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// recoverPanic turns a panic in a channel's code into that message's own failure,
// so that it does not affect other conversations.
func recoverPanic(try func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Permanent(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	return try()
}
