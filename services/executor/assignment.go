package executor

import (
	"context"
	"errors"
	"log/slog"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/panics"
)

// An assignment is one message that this executor was asked to handle, either
// with claude or with the inbound handlers.
type assignment struct {
	turn         *pb.Turn
	id           id.Turn
	conversation id.Conversation
	session      id.Session // empty for the inbound handlers

	instance string // this executor
	store    *store.Store
	recorder *record.Recorder
	slot     *slot
	reply    replyBuilder
	log      *slog.Logger
	claimed  bool
	// claimRecord is the zero value for a turn that was parked.
	claimRecord store.Claim
	resumed     *resumption // nil unless the turn was parked
}

// claim records in the store that this executor handles the turn, which keeps
// the turn from running twice. If won is false, the caller returns the other
// two results as its own.
func (a *assignment) claim(ctx context.Context) (won bool, _ *pb.Outcome, _ error) {
	stored, won, err := a.store.Turns.Claim(ctx, a.id, a.instance, a.session)
	a.claimed, a.claimRecord = won, stored
	switch {
	case err != nil:
		return false, nil, err
	case won:
		a.turn = withConditionOutput(withEdit(a.turn, stored.TurnRecord), stored.TurnRecord)
		return true, nil, nil
	case stored.Outcome != nil:
		return false, stored.Outcome, nil
	case stored.Passed && a.session == "":
		return false, &pb.Outcome{}, nil
	case stored.Executor != a.instance:
		return false, nil, errors.New("another executor has the turn")
	}
	// If the turn were still running here, the rpc server would have joined this
	// call to it. So an earlier call claimed the turn and stored no outcome.
	outcome, err := a.interrupt(ctx, errors.New("it was claimed here, but is not running"))
	return false, outcome, err
}

// interrupt gives up a turn that cannot be finished here. If the turn has a checkpoint, it is parked, and
// the error declines the assignment.
func (a *assignment) interrupt(ctx context.Context, cause error) (*pb.Outcome, error) {
	a.slot.freeCapacity()
	outcome, err := a.store.ParkOrInterrupt(ctx, a.id, a.instance, notice.Interrupted())
	if outcome == nil && err == nil {
		a.log.Info("turn parked until its approval is decided")
		return nil, errParked
	}
	a.log.Warn("turn interrupted", "error", cause)
	return outcome, err
}

// catchPanic calls f and returns its error. If f panics, catchPanic returns the
// panic as an error and cancels the assignment's other work, which then ends
// with a failure notice. Every goroutine of an assignment runs under it.
func (a *assignment) catchPanic(f func() error) error {
	err := panics.Catch(a.log, f)
	if errors.Is(err, panics.ErrRecovered) {
		a.slot.cancel(err)
	}
	return err
}

// guarded wraps the body of a goroutine in catchPanic.
func (a *assignment) guarded(f func()) func() {
	return func() {
		_ = a.catchPanic(func() error {
			f()
			return nil
		})
	}
}

// finishWithNotice stores the notice for an error as the turn's outcome.
func (a *assignment) finishWithNotice(ctx context.Context, cause error) (*pb.Outcome, error) {
	a.slot.freeCapacity()
	outcome := a.noticeFor(cause)
	outcome.Agent = a.turn.Agent
	if a.claimed {
		return a.finish(ctx, outcome)
	}
	stored, err := a.store.Turns.FinishUnclaimed(ctx, a.id, outcome)
	if err == nil && stored == nil {
		return nil, cause // An executor has claimed the turn, so this call is declined.
	}
	return stored, err
}
