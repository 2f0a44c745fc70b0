package erase

import (
	"context"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// stopTimeout is how long an executor gets to stop a turn before the turn is ended as interrupted.
	stopTimeout = 30 * time.Second
	// lateEventDelay lets services write the last events of the turns that were stopped.
	lateEventDelay = time.Second
)

// endUnfinishedTurns stops the person's unfinished turns, and then searches for what those have stored.
func (p *Plan) endUnfinishedTurns(ctx context.Context) error {
	stopped := p.messages.unfinished
	if err := p.stopTurns(ctx); err != nil {
		return err
	}
	if err := backoff.Sleep(ctx, lateEventDelay); err != nil {
		return err
	}
	if err := p.search(ctx); err != nil {
		return err
	}
	return p.addMissingOutcomes(ctx, stopped)
}

// stopTurns gives each of the person's unfinished turns an outcome, so that none of them stores more later.
func (p *Plan) stopTurns(ctx context.Context) error {
	var claimed []id.Turn
	for turn := range p.messages.unfinished {
		outcome, err := p.store.Turns.FinishUnclaimed(ctx, turn, &pb.Outcome{Status: pb.Status_STATUS_STOPPED})
		if err != nil {
			return err
		} else if outcome == nil {
			claimed = append(claimed, turn)
		}
	}
	for _, turn := range claimed {
		if err := p.endIfParked(ctx, turn, &pb.Outcome{Status: pb.Status_STATUS_STOPPED}); err != nil {
			return err
		}
	}
	// The running turns are stopped last, so that no waiting one starts in their place.
	for turn := range p.messages.unfinished {
		if err := rpc.Stop.Broadcast(p.bus, &pb.Stop{Turn: string(turn)}); err != nil {
			return err
		}
	}
	if len(claimed) == 0 {
		return nil
	}
	executors, deadline := liveExecutors(ctx, p.bus), time.Now().Add(stopTimeout)
	for _, turn := range claimed {
		for time.Now().Before(deadline) {
			record, err := p.store.Turns.Get(ctx, turn)
			if err != nil {
				return err
			} else if record.GetOutcome() != nil || !executors[record.GetExecutor()] {
				break
			}
			_ = backoff.Sleep(ctx, turnPoll) // If ctx ends, the next read says so.
		}
		if _, err := p.store.Interrupt(ctx, turn, notice.Interrupted()); err != nil {
			return err
		}
	}
	return nil
}
