package turnrunner

import (
	"context"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// parking describes a turn that waits for an approval with no executor.
type parking struct {
	checkpoint *pb.Checkpoint
	// latestStart is the time until which the turn waits if there is no executor to resume it.
	latestStart time.Time
}

// resume waits until a parked turn's request is closed, and then has an executor continue the turn. During
// the wait it holds no lease and no permit: the pending request keeps the conversation for the turn.
func (t *turn) resume(ctx context.Context, checkpoint *pb.Checkpoint) (*pb.Outcome, error) {
	t.parked, t.waited = &parking{checkpoint: checkpoint}, true
	defer func() { t.parked = nil }()
	request, err := t.runner.requests.Refresh(ctx, checkpoint.Request)
	if err != nil {
		return nil, err
	}
	pending, err := t.runner.store.Approvals.IsPending(ctx, checkpoint.Request)
	if err != nil {
		return nil, err
	}
	if request == nil || !pending {
		return t.finishUnclaimed(ctx, notice.Interrupted()) // The executor was lost before it had stored the request.
	}
	// This call may be on behalf of another message, and so lack the turn's own sender.
	t.resolved, t.parked.latestStart = request.Turn, approval.LatestStart(request)
	if approval.IsOpen(request) {
		t.progress(&pb.Progress{Phase: pb.Phase_PHASE_RUNNING, Approval: approval.ForRequester(request), Resumable: true})
		if _, err := t.runner.requests.Await(t.waiting, request.Id); err != nil {
			return t.stopWaiting(ctx, err)
		}
		return nil, errRecordChanged
	}

	locked, err := t.lock(ctx)
	if err != nil {
		return nil, err
	}
	if locked {
		return t.enterPool(ctx)
	}
	t.progress(&pb.Progress{Phase: pb.Phase_PHASE_WAITING, Resumable: true})
	if err := backoff.Sleep(t.waiting, t.runner.env.Bus.Timing.QueuePoll); err != nil {
		return t.stopWaiting(ctx, err)
	}
	return nil, errRecordChanged
}

// isParkedAt reports whether the record shows the turn parked where this call is resuming it.
func (t *turn) isParkedAt(record *pb.TurnRecord) bool {
	return t.parked != nil && store.IsParked(record) && record.Checkpoint.Request == t.parked.checkpoint.Request
}

// adoptWaitingTurns follows each turn that waits for an approval and has no call here, until ctx ends. An
// HTTP client, for one, does not call again after a restart, and its approved call must still run.
func (r *runner) adoptWaitingTurns(ctx context.Context) {
	var adopted sync.WaitGroup
	defer adopted.Wait()
	for backoff.Sleep(ctx, r.env.Bus.Timing.ApprovalPoll) == nil {
		entries, err := r.store.Approvals.Pending(ctx)
		if err != nil && ctx.Err() == nil {
			r.env.Log.Error("could not list the approval requests", "error", err)
		}
		for _, entry := range entries {
			if r.hasCall(id.Turn(entry.Turn)) {
				continue
			}
			adopted.Go(func() {
				if err := r.adopt(ctx, entry); err != nil && ctx.Err() == nil {
					r.env.Log.Warn("could not continue a turn that waits for an approval; trying again",
						"turn", entry.Turn, "error", err)
				}
			})
		}
	}
}

func (r *runner) adopt(ctx context.Context, entry *pb.PendingApproval) error {
	request, err := r.store.Approvals.Get(ctx, entry.Request)
	if request == nil {
		return err
	}
	// The request does not have the message's text, so a turn that is not under way must not be started.
	if record, err := r.store.Turns.Get(ctx, id.Turn(entry.Turn)); !store.IsUnderWay(record) {
		return err
	}
	_, err = r.runTurn(ctx, &pb.Assignment{Turn: request.Turn}, func(*pb.Progress) {})
	return err
}

func (r *runner) hasCall(turn id.Turn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for t := range r.stops {
		if t.id == turn {
			return true
		}
	}
	return false
}
