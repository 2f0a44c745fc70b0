package connector

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	delayedNotice = "I'm having a technical problem, so my answer is delayed. Your message is kept, " +
		"and you don't need to send it again."
	tooOldProblem = "I could not answer a message of yours for a week, and I may have done some of the work. " +
		"Send it again if you still need it."
)

// lateDelivery is how long a delivery may wait for its channel before its late notice is sent.
const lateDelivery = time.Minute

var errTooOld = errors.New("the message is too old to start a turn")

// askUnlessLate is ask, with the two rules for a message that is late. The sender is told if the
// pipeline is down. A message that is older than store.MaxMessageAge gets its stored outcome if
// there still is one, and is otherwise refused.
func (m *pendingMessage) askUnlessLate(
	ctx context.Context, receipt *pb.Receipt, progress func(*pb.Progress),
) (*pb.Outcome, error) {
	var telling sync.WaitGroup
	defer telling.Wait()
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	ctx = rpc.OnDelay(ctx, sync.OnceFunc(func() { telling.Go(func() { m.tellDelayed(waiting) }) }))

	if receipt.Received == nil {
		return m.ask(ctx, receipt, progress)
	}
	young, cancel := context.WithDeadlineCause(ctx, receipt.Received.AsTime().Add(store.MaxMessageAge), errTooOld)
	defer cancel()
	if young.Err() == nil {
		outcome, err := m.ask(young, receipt, progress)
		if !errors.Is(err, errTooOld) {
			return outcome, err
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	m.log.Warn("a message is too old to start a turn", "received", receipt.Received.AsTime())
	receipt.Envelope.Problem, receipt.Downloads = tooOldProblem, nil
	return m.ask(ctx, receipt, progress)
}

// tellDelayed tells the sender that the message is kept, unless they have been told that it waits.
// It checks the sender against this process's manifest, because there may be no bridge to ask, and a
// stranger must get no answer.
func (m *pendingMessage) tellDelayed(ctx context.Context) {
	env, receipt := m.inbox.client.env, m.receiptCopy()
	envelope := proto.CloneOf(receipt.GetEnvelope())
	if envelope == nil || receipt.ToldWaiting {
		return
	}
	envelope.Connector = env.Name
	turn, admitted := admission.Resolve(env.Manifest.Current(), envelope)
	if admitted && !turn.Background && m.tell(ctx, delayedNotice) {
		// If this write fails, the next leader tells the sender again.
		_ = m.updateReceipt(func(receipt *pb.Receipt) { receipt.ToldWaiting = true })
	}
}

// needsLateNotice reports whether a delivery has a late notice, and has waited long enough to send it.
func (m *pendingMessage) needsLateNotice() bool {
	m.receiptMu.Lock()
	defer m.receiptMu.Unlock()
	receipt := m.receipt.Record
	return receipt.LateNotice != "" && time.Since(receipt.Received.AsTime()) > lateDelivery
}

// sendLateNotice only logs a failure, because the reply itself has arrived.
func (m *pendingMessage) sendLateNotice() {
	r := Reply{
		Outcome: textOutcome(m.receiptCopy().LateNotice), ID: id.Hash(string(m.turn), "late"), Address: m.address,
		Unprompted: true,
	}
	if err := m.sendParts(m.inbox.leaderCtx, r); err != nil {
		m.log.Warn("could not tell the user that a reply is late", "error", err)
	}
}
