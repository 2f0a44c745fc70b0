package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// control handles an answer to an approval, a console action, and a /stop that has a turn to end.
// For any other message it returns nil.
func (m *message) control(ctx context.Context) (*pb.Outcome, error) {
	e := m.turn.Envelope
	if !m.mayBeCommand() {
		return nil, nil
	}
	if e.Action != nil && m.turn.Person != "" {
		return m.consoleAction(ctx, e.Action)
	}
	// A listed person may answer an approval even if no route admits them here.
	if approval, decision, ok := command.ParseVerdict(e.Text); ok && (m.admitted || m.turn.Person != "") {
		return m.answerApproval(ctx, approval, decision)
	}
	c, _, _ := command.Parse(e.Text, e.CommandMark)
	if c.Name != command.Stop || !m.admitted || !m.mayDisrupt() {
		return nil, nil
	}
	return m.planStop(ctx)
}

// planStop returns the outcome of a /stop, or nil if nothing runs or waits.
func (m *message) planStop(ctx context.Context) (*pb.Outcome, error) {
	target, err := m.store.ActiveTurn(ctx, m.conversation)
	if err != nil {
		return nil, err
	}
	queued, err := m.store.WaitingBehind(ctx, m.conversation, target)
	if err != nil || target == "" && len(queued) == 0 {
		return nil, err
	}
	outcome := stopping(target)
	for _, turn := range queued {
		outcome.Drops = append(outcome.Drops, string(turn))
	}
	if len(queued) > 0 {
		outcome.Text += " I dropped " + countWaiting(len(queued)) + "."
	}
	return outcome, nil
}

func countWaiting(n int) string {
	if n == 1 {
		return "1 waiting message"
	}
	return fmt.Sprintf("%d waiting messages", n)
}

// carryOutStop does what a stored /stop says. It empties the queue first, so that
// the end of the turn cannot let the next message start.
func (m *message) carryOutStop(ctx context.Context, stop *pb.Outcome) error {
	var dropped []id.Turn
	targets := []id.Turn{id.Turn(stop.Stops)}
	for _, turn := range slices.Backward(stop.Drops) {
		// The outcome has no text, because the answer to the /stop tells the person.
		outcome, err := m.store.Turns.FinishUnclaimed(ctx, id.Turn(turn), &pb.Outcome{Status: pb.Status_STATUS_STOPPED})
		if err != nil {
			return err
		}
		if outcome == nil {
			targets = append(targets, id.Turn(turn)) // It has just started.
			continue
		}
		dropped = append(dropped, id.Turn(turn))
		_ = rpc.Stop.Broadcast(m.env.Bus, &pb.Stop{Turn: turn}) // If this is lost, the message finds out when it polls.
	}
	if len(dropped) > 0 {
		if err := m.store.Queues.Remove(ctx, m.conversation, dropped...); err != nil {
			return err
		}
	}
	for _, target := range targets {
		if target == "" {
			continue
		}
		if err := m.stopTurn(ctx, target); err != nil {
			return err
		}
	}
	return nil
}

// mayDisrupt reports whether the sender may stop or reset the conversation.
func (m *message) mayDisrupt() bool { return m.turn.Envelope.Direct || m.turn.Person != "" }

func answered(text string) *pb.Outcome {
	return &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Text: text}
}

// stopping returns an outcome that names the turn to stop. The bridge stores the
// outcome before it stops that turn, so a redelivered /stop cannot end a later one.
func stopping(target id.Turn) *pb.Outcome {
	return &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Text: "Stopped.", Stops: string(target)}
}

// stopTurn ends a turn. A waiting turn gets its outcome from here. For a running
// turn, stopTurn repeats the request to its executor until there is an outcome.
func (m *message) stopTurn(ctx context.Context, target id.Turn) error {
	m.log.Info("stopping a turn", "target", target, "person", m.turn.Person)
	pause := backoff.Backoff{Min: 10 * time.Millisecond, Max: 200 * time.Millisecond}
	for began := time.Now(); time.Since(began) < m.env.Bus.Timing.StopTimeout; {
		outcome, err := m.store.Turns.FinishUnclaimed(ctx, target, notice.Stopped(target))
		if err != nil {
			return err
		}
		if outcome == nil {
			record, err := m.store.Turns.Get(ctx, target)
			if err != nil {
				return err
			}
			// If its executor is gone, the turn would otherwise stay at its checkpoint and could still be approved.
			if record.GetCheckpoint() != nil && time.Since(began) >= m.env.Bus.Timing.HeartbeatTimeout {
				if record, err = m.store.Turns.Park(ctx, target, record.Executor); err != nil {
					return err
				}
			}
			if outcome, err = m.requests.EndIfParked(ctx, target, record, notice.Stopped(target)); err != nil {
				return err
			}
			target = cmp.Or(id.Turn(record.GetMergedInto()), target) // A merged message ends with the turn that took it.
		}
		_ = rpc.Stop.Broadcast(m.env.Bus, &pb.Stop{Turn: string(target)}) // The loop retries a lost request.
		if outcome != nil {
			break
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}
