package turnrunner

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/permit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// errClaimed declines a call, so that the retry joins the turn on its executor.
var errClaimed = errors.New("an executor has claimed the turn meanwhile")

// errAgentChanged means that an edit of the manifest has sent a waiting turn to another agent. The
// turn's permit must then count against that agent's limit.
var errAgentChanged = errors.New("the turn now goes to another agent")

// A turn handles one call from the bridge. Each step is safe to repeat, even in two turnrunners at
// once.
type turn struct {
	runner       *runner
	id           id.Turn
	conversation id.Conversation
	// resolved is the message with its agent, person and session. checkAgain replaces it, so
	// other goroutines must not read it.
	resolved *pb.Turn
	request  *pb.Assignment // as the bridge sent it
	log      *slog.Logger
	progress func(*pb.Progress)
	// waiting ends when the turn should no longer start. It has no effect on a turn that has started.
	waiting context.Context
	// queued is set if the message is in its conversation's queue.
	queued bool
	// waited is set if the message has had to wait in that queue. Its sender then expects a reply
	// without sending the message again.
	waited bool
	// locked is a time before the write with which this call took the lease.
	locked time.Time
	// entered is set if the turn got its ticket together with its lease.
	entered bool
	// parked is set while this call resumes a parked turn.
	parked *parking
	// describing counts the writes that describeSession has started.
	describing sync.WaitGroup
}

// newTurn returns a turn that is ready to release its lease and permit. To run it, the caller also
// sets progress and waiting.
func newTurn(r *runner, request *pb.Assignment) *turn {
	resolved := request.GetTurn()
	turnID := id.TurnOf(resolved)
	return &turn{
		runner: r, id: turnID, conversation: id.ConversationOf(resolved),
		resolved: resolved, request: request, log: r.env.Log.With("turn", turnID),
	}
}

// runToOutcome reads the turn's record and continues from there: it returns a stored outcome, joins a
// running turn, resumes a parked one, or queues a new one.
func (t *turn) runToOutcome(ctx context.Context, hasHandlers bool) (*pb.Outcome, error) {
	t.entered = false // The ticket of an earlier round may be gone.
	record, err := t.runner.store.Turns.Get(ctx, t.id)
	if err != nil {
		return nil, err
	}
	inHandlers := record.GetExecutor() != "" && record.Session == ""
	if record.GetOutcome() == nil && (inHandlers || hasHandlers && record == nil) {
		outcome, err := t.runHandlers(ctx, record)
		if err != nil || outcome.Status != pb.Status_STATUS_UNSPECIFIED {
			return outcome, err
		}
		return t.runToOutcome(ctx, false)
	}

	t.queued = record.GetQueued()
	t.waited = t.waited || t.queued
	outcome := record.GetOutcome()
	switch {
	case outcome != nil:
	case record.GetMergedInto() != "":
		outcome, err = t.awaitMerged(ctx, id.Turn(record.MergedInto))
	case store.IsParked(record):
		outcome, err = t.resume(ctx, record.Checkpoint)
	case record.GetExecutor() != "":
		outcome, err = t.follow(ctx, t.assignment(false), record.Executor)
	default:
		outcome, err = t.start(ctx)
	}
	if errors.Is(err, errRecordChanged) {
		return t.runToOutcome(ctx, false)
	}
	if err != nil {
		return outcome, err
	}
	return outcome, t.cleanUp(ctx)
}

// runHandlers runs the inbound handlers for the message. They need no lease and no permit.
func (t *turn) runHandlers(ctx context.Context, record *pb.TurnRecord) (*pb.Outcome, error) {
	if record != nil {
		return t.follow(ctx, t.assignment(true), record.Executor)
	}
	return t.dispatch(ctx, true, func() error { return nil })
}

// start takes the conversation's lease and then a permit, and runs the turn.
func (t *turn) start(ctx context.Context) (*pb.Outcome, error) {
	if t.resolved.Envelope.Relation.GetEdits() != "" && !t.queued {
		passOn, err := t.applyEdit(ctx)
		if err != nil {
			return nil, err
		}
		if !passOn {
			return t.finishUnclaimed(ctx, &pb.Outcome{Status: pb.Status_STATUS_ANSWERED})
		}
	}
	if outcome, err := t.lockConversation(ctx); outcome != nil || err != nil {
		return outcome, err
	}
	return t.enterPool(ctx)
}

// enterPool takes a permit and runs the turn, which holds its conversation's lease.
func (t *turn) enterPool(ctx context.Context) (*pb.Outcome, error) {
	arrived, inLine := time.Now(), &pb.Progress{Phase: pb.Phase_PHASE_WAITING, Resumable: t.parked != nil}
	var err error
	if !t.entered {
		err = t.runner.pool.Enter(ctx, permit.TicketFor(t.resolved))
	}
	switch {
	case errors.Is(err, permit.ErrFull) && (t.resolved.Background || t.waited):
		// Nobody would resend a job, or a message that was shown as queued. The error declines the
		// call, so that the caller retries it later.
		if t.waited {
			t.progress(inLine)
		}
		return nil, errors.Join(err, t.release(ctx))
	case errors.Is(err, permit.ErrFull):
		return t.finishUnclaimed(ctx, notice.AtCapacity())
	case err != nil:
		return nil, err
	}
	waiting, giveUp := context.WithCancelCause(t.waiting)
	defer giveUp(nil)
	renewal := t.startRenewal(ctx, t.locked, giveUp)
	defer renewal.stop()
	outer := t.waiting
	t.waiting = waiting
	defer func() { t.waiting = outer }() // The turn waits again if its executor parks it.

	t.progress(inLine)
	if err := t.awaitRestOfAction(ctx); err != nil {
		return t.stopWaiting(ctx, err)
	}
	return t.runWithPermit(ctx, arrived, renewal)
}

// runWithPermit waits until the turn's ticket has a permit, and runs the turn.
func (t *turn) runWithPermit(ctx context.Context, arrived time.Time, renewal *renewal) (*pb.Outcome, error) {
	if err := t.runner.pool.Await(t.waiting, t.id); err != nil {
		return t.stopWaiting(ctx, err)
	}
	started := time.Now()
	t.runner.metrics.wait.Observe(started.Sub(arrived).Seconds())
	outcome, err := t.dispatch(ctx, false, func() error { return renewal.confirm(t.waiting) })
	if errors.Is(err, errAgentChanged) {
		if err := t.runner.pool.Enter(ctx, permit.TicketFor(t.resolved)); err != nil {
			return nil, err
		}
		return t.runWithPermit(ctx, arrived, renewal)
	}
	if err == nil {
		t.runner.metrics.run.Observe(time.Since(started).Seconds())
	}
	return outcome, err
}

// checkAgain resolves the turn again, because its sender, session and budget may have changed while it
// waited. For inbound handlers it checks only the sender.
func (t *turn) checkAgain(ctx context.Context, handlers bool) (refusal *pb.Outcome, err error) {
	m := t.runner.env.Manifest.Current()
	if t.parked != nil {
		return admission.CheckAgain(ctx, t.runner.store, m, t.resolved)
	}
	resolved, admitted := admission.Resolve(m, t.resolved.Envelope)
	// A newer bridge may have set fields that this release does not know. The executor may need them.
	resolved.ProtoReflect().SetUnknown(t.resolved.ProtoReflect().GetUnknown())
	agentChanged := resolved.Agent != t.resolved.Agent
	t.resolved = resolved
	if !admitted {
		return admission.Refusal(t.resolved), nil
	}
	if handlers {
		return nil, nil
	}
	if agentChanged {
		return nil, errAgentChanged
	}
	if refusal, err = t.chooseSession(ctx, m); refusal == nil && err == nil {
		t.describeSession(ctx)
	}
	return refusal, err
}

// stopWaiting ends a turn that stopped waiting because of a stop request or a shutdown. For any other
// cause it declines the call, and the retry queues the turn again.
func (t *turn) stopWaiting(ctx context.Context, cause error) (*pb.Outcome, error) {
	switch {
	case errors.Is(cause, errStopped):
		return t.finishUnclaimed(ctx, notice.Stopped(t.id))
	case errors.Is(cause, errClosing) && (t.resolved.Background || t.parked != nil):
		// The turn goes on after the next start. The ticket stays, so that the turns keep their order.
		<-ctx.Done()
		return nil, context.Cause(ctx)
	case errors.Is(cause, errClosing) && t.queued && t.callerResumes():
		return nil, t.stayQueued(ctx)
	case errors.Is(cause, errClosing):
		return t.finishUnclaimed(ctx, notice.New(t.id, pb.Status_STATUS_FAILED,
			"I was shut down before I could start on your message, so please send it again later."))
	default:
		return nil, cause
	}
}

// callerResumes reports whether the connector retries its call after a restart. The HTTP and terminal
// connectors do not: they hold a connection open for the answer, and a restart closes it.
func (t *turn) callerResumes() bool {
	connector := t.resolved.Envelope.Connector
	return connector != manifest.ConnectorHTTP && connector != manifest.ConnectorREPL
}

// stayQueued leaves a message in its conversation's queue for the next start. It
// returns when the turnrunner stops, because a retry could only wait again.
func (t *turn) stayQueued(ctx context.Context) error {
	if err := t.release(ctx); err != nil {
		return err
	}
	t.progress(&pb.Progress{Phase: pb.Phase_PHASE_QUEUED})
	<-ctx.Done()
	return context.Cause(ctx)
}

// finishUnclaimed ends a turn that no executor has: one that has not started, or one that is parked.
func (t *turn) finishUnclaimed(ctx context.Context, outcome *pb.Outcome) (_ *pb.Outcome, err error) {
	if t.parked != nil {
		outcome, err = t.runner.requests.EndParked(ctx, t.resolved, t.parked.checkpoint, outcome)
	} else {
		outcome, err = t.runner.store.Turns.FinishUnclaimed(ctx, t.id, outcome)
	}
	if err == nil && outcome == nil {
		err = errClaimed
	}
	return outcome, err
}

// assignment copies the bridge's request for an executor, with any fields that this release does not know.
func (t *turn) assignment(handlers bool) *pb.Assignment {
	assignment := proto.CloneOf(t.request)
	assignment.Turn, assignment.Stage = t.resolved, handlers
	if t.parked != nil {
		assignment.Resumes = t.parked.checkpoint.Request
	}
	return assignment
}
