package turnrunner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// dispatch offers the turn, or its inbound handlers, to executors until one claims it, and returns the
// outcome. It chooses no session and makes no offer unless mayStart returns nil.
func (t *turn) dispatch(ctx context.Context, handlers bool, mayStart func() error) (*pb.Outcome, error) {
	lastSeen := time.Now()
	for round := 0; ; round++ {
		view := t.runner.executors.view(t.resolved, handlers || round == 0)
		if len(view.candidates) > 0 {
			if err := mayStart(); err != nil {
				return t.stopWaiting(ctx, err)
			}
			if refusal, err := t.checkAgain(ctx, handlers); err != nil {
				return nil, err
			} else if refusal != nil {
				return t.finishUnclaimed(ctx, refusal)
			}
			view = t.runner.executors.view(t.resolved, handlers || round == 0) // The turn now has its session.
		}
		assignment := t.assignment(handlers)
		for _, executor := range view.candidates {
			if t.waiting.Err() != nil {
				return t.stopWaiting(ctx, context.Cause(t.waiting))
			}
			if err := mayStart(); err != nil {
				return t.stopWaiting(ctx, err)
			}
			outcome, err := t.execute(ctx, assignment, executor)
			if !rpc.Retryable(err) {
				return outcome, err
			}
			// The executor may have claimed the turn before its heartbeats stopped, or may
			// have declined because another executor has claimed it.
			if outcome, claimant, err := t.readRecord(ctx, assignment); outcome != nil || err != nil {
				return outcome, err
			} else if claimant != "" {
				return t.follow(ctx, assignment, claimant)
			}
		}

		if view.anyExecutor || t.parked != nil && time.Now().Before(t.parked.latestStart) {
			lastSeen = time.Now()
		} else if time.Since(lastSeen) >= t.runner.env.Bus.Timing.NoExecutorTimeout {
			return t.finishUnclaimed(ctx, notice.Failure(t.log, t.id,
				"I have nothing to run your message on right now, so please try again later.",
				fmt.Errorf("no executor has been heard from for %s", t.runner.env.Bus.Timing.NoExecutorTimeout)))
		}
		select {
		case <-view.changed:
		case <-t.waiting.Done():
			return t.stopWaiting(ctx, context.Cause(t.waiting))
		}
	}
}

// execute makes one call to an executor.
func (t *turn) execute(ctx context.Context, assignment *pb.Assignment, executor string) (_ *pb.Outcome, err error) {
	call := t.runner.executors.beginCall(executor)
	defer func() { call.end(err == nil) }()
	if assignment.Stage {
		// Progress is not forwarded, because the connector would take it to mean that the lease is
		// held. The call has its own id, so that a late retry cannot join the turn's run.
		return rpc.Execute(executor).Call(ctx, t.runner.env.Bus, string(t.id)+" stages", assignment, nil)
	}
	return rpc.Execute(executor).Call(ctx, t.runner.env.Bus, string(t.id), assignment, func(progress *pb.Progress) {
		if progress.Approval != nil {
			call.end(true) // The turn has freed its slot, and the executor's announcements count it if it takes one again.
		}
		t.progress(progress)
	})
}

// follow joins a claimed turn on its executor. If that executor is gone, or
// knows nothing of the turn, the turn ends as interrupted: it never runs again.
// A turn that has a checkpoint is parked instead, as soon as a call fails.
func (t *turn) follow(ctx context.Context, assignment *pb.Assignment, executor string) (*pb.Outcome, error) {
	alive, done := t.runner.executors.whileAlive(ctx, executor)
	defer done()
	pause := backoff.Backoff{Min: 50 * time.Millisecond, Max: 500 * time.Millisecond}
	for {
		outcome, failure := t.execute(alive, assignment, executor)
		if failure == nil {
			return outcome, nil
		}
		if _, err := t.runner.store.Turns.Park(ctx, t.id, executor); err != nil {
			return nil, err
		}
		outcome, claimant, err := t.readRecord(ctx, assignment)
		if outcome != nil || err != nil {
			return outcome, err
		}
		if claimant != "" && claimant != executor && !assignment.Stage {
			return nil, errClaimed // The turn was parked, and another call has resumed it.
		}
		if errors.Is(failure, rpc.ErrPanicked) {
			return nil, failure
		}
		if errors.Is(failure, errGone) || errors.Is(failure, rpc.ErrDeclined) {
			t.log.Error("lost the executor in mid-turn", "executor", executor, "error", failure)
			outcome, err := t.runner.store.ParkOrInterrupt(ctx, t.id, executor, notice.Interrupted())
			if outcome == nil && err == nil {
				err = errRecordChanged
			}
			return outcome, err
		}
		_ = pause.Wait(alive)
	}
}

// readRecord reads what has become of an assignment: its outcome, or else the
// executor that has claimed it, if any.
func (t *turn) readRecord(
	ctx context.Context, assignment *pb.Assignment,
) (outcome *pb.Outcome, claimant string, err error) {
	record, err := t.runner.store.Turns.Get(ctx, t.id)
	if assignment.Stage && record.GetOutcome() == nil && (record.GetPassed() || record.GetSession() != "") {
		return &pb.Outcome{}, "", nil
	}
	if record.GetMergedInto() != "" {
		return nil, "", errClaimed // Another turn merged this message into its own run.
	}
	if t.isParkedAt(record) {
		return nil, "", nil
	}
	if store.IsParked(record) {
		return nil, "", errRecordChanged
	}
	return record.GetOutcome(), record.GetExecutor(), err
}
