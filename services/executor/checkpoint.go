package executor

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
)

const (
	// maxCheckpoint keeps a turn's record well within one NATS message.
	maxCheckpoint = 192 << 10
	// callLineTimeout is how long claude gets to write a call to its transcript.
	callLineTimeout = 3 * time.Second
)

// errParked ends a turn's run on this executor, which stores nothing more. The turn's record then decides:
// the turn is parked if the record has a checkpoint, and is otherwise interrupted.
var errParked = errors.New("the executor has left the turn at its checkpoint")

// A draftCheckpoint is a checkpoint that is not stored yet.
type draftCheckpoint struct {
	*pb.Checkpoint
	// line is the id of the transcript's line that has the call.
	line string
}

// draftCheckpoint describes the turn as it is when claude asks a question. It returns nil if another
// process could not go on from there. Claude can do that only for the main agent's call, and only if the
// model's message has no other.
func (t *claudeTurn) draftCheckpoint(q claude.Question, steer *steering) *draftCheckpoint {
	call := t.seen.lastCall
	switch {
	case call.ID != q.ID, t.seen.callsInMessage != 1, t.recorded.countOpen() != 1:
		return nil
	case steer.hasUnreadMessage():
		return nil // That message is not in the transcript yet.
	case t.turn.Envelope.Connector == manifest.ConnectorREPL, t.turn.Envelope.ExecutorTag != "":
		return nil // The turn, or the only executor that may run it, ends with the operator's command.
	}
	checkpoint := &pb.Checkpoint{
		Call: call.ID, Tool: call.Tool, Input: call.Input, Calls: t.calls.summary,
		RestartNotice: t.history.restartNotice, Damaged: t.history.damaged, Compacted: t.seen.compacted,
	}
	for _, passage := range t.seen.answer.Passages() {
		checkpoint.Passages = append(checkpoint.Passages, t.runner.hide(validText(passage)))
	}
	var told pb.Outcome
	t.explainHistory(&told)
	checkpoint.HistoryNotice = told.Text
	if proto.Size(checkpoint) > maxCheckpoint {
		return nil
	}
	return &draftCheckpoint{proto.CloneOf(checkpoint), call.Line} // The turn may still change the calls.
}

// storeCheckpoint stores the history, the cost and then the checkpoint. After an error the checkpoint may
// be stored or not, so the caller must remove it before the turn goes on.
func (t *claudeTurn) storeCheckpoint(ctx context.Context, draft *draftCheckpoint, request string) error {
	a, storing := t.assignment, t.lease.Context()
	awaitLine, cancel := context.WithTimeout(ctx, callLineTimeout)
	defer cancel()
	for {
		if err := t.writer.Flush(storing); err != nil {
			return err
		}
		if t.writer.HasLine(draft.line) {
			break
		}
		if backoff.Sleep(awaitLine, 10*time.Millisecond) != nil {
			return errors.New("claude has not written the call to its transcript")
		}
	}
	if err := t.spend.storeEstimate(storing); err != nil {
		return err
	}
	cost := t.spend.tally.Cost()
	draft.Request, draft.WorkedMs = request, t.timeout.used().Milliseconds()
	draft.Executor, draft.Usage = a.instance, t.spend.usageID
	draft.CostUsd, draft.EstimatedUsd = cost.USD, cost.EstimatedUSD

	// The flag is set before ctx is checked, and eventLoop.follow does the two in the other order. So either
	// no checkpoint is stored, or follow sees the flag and does not interrupt claude. An interrupt would end the
	// call in the transcript.
	t.atCheckpoint.Store(true)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return a.store.Turns.SetCheckpoint(storing, a.id, a.instance, draft.Checkpoint)
}

// removeCheckpoint lets the turn go on in this process. It fails if the turn has been parked meanwhile.
func (t *claudeTurn) removeCheckpoint() error {
	if !t.atCheckpoint.Load() {
		return nil
	}
	a := t.assignment
	if err := a.store.Turns.SetCheckpoint(t.lease.Context(), a.id, a.instance, nil); err != nil {
		return errors.Join(errParked, err)
	}
	t.atCheckpoint.Store(false)
	return nil
}

// leavesCheckpoint reports whether an event shows that claude no longer waits at its call, as happens
// when it is sent a signal.
func leavesCheckpoint(event claude.Event) bool {
	switch event.(type) {
	case claude.Withdrawn, claude.Returned, claude.Result, claude.Call, claude.BeforeCall, claude.MessageStarted:
		return true
	default:
		return false
	}
}
