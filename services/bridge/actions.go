package bridge

import (
	"cmp"
	"context"
	"slices"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/reminder"
	"github.com/openstation-dev/openstation/internal/store/permit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// runJobCommand is the command under which the record has a request to run a job now.
const runJobCommand = "run"

// consoleAction answers the press of a button in the console. An action needs no route. It is a message
// like any other, so it takes effect once, and the record says who sent it.
func (m *message) consoleAction(ctx context.Context, action *pb.ConsoleAction) (*pb.Outcome, error) {
	switch {
	case action.StopTurn != "":
		return m.stopNamedTurn(ctx, id.Turn(action.StopTurn))
	case action.RunAsTurn != "" && m.isAdmin():
		// The console calls the scheduler once it has this answer.
		return answered("Asked the scheduler for a run, whose reference is `" + id.Short(action.RunAsTurn) + "`."), nil
	case action.RunAsTurn != "":
		return m.notice(pb.Status_STATUS_FORBIDDEN, "Only an admin can run a job."), nil
	}
	if action.ReminderOwner != m.viewer() && !m.isAdmin() {
		return m.notice(pb.Status_STATUS_FORBIDDEN, "You can cancel only your own reminders."), nil
	}
	found, err := reminder.Cancel(ctx, m.store.Reminders, action.ReminderOwner, action.CancelReminder)
	if err != nil {
		return nil, err
	}
	if !found {
		return m.notice(pb.Status_STATUS_REJECTED, "That reminder has already fired or been cancelled."), nil
	}
	return answered("Cancelled reminder " + markdown.Escape(action.CancelReminder) + "."), nil
}

// viewer returns the person whose rights the message has.
func (m *message) viewer() string { return cmp.Or(m.turn.Envelope.ViewingAs, m.turn.Person) }

func (m *message) isAdmin() bool {
	return m.viewer() == manifest.Operator || slices.Contains(m.manifest.Admins, m.viewer())
}

// stopNamedTurn returns the outcome of a request to stop one turn, in any conversation.
func (m *message) stopNamedTurn(ctx context.Context, target id.Turn) (*pb.Outcome, error) {
	sender, unfinished, err := m.senderOfUnfinished(ctx, target)
	if err != nil {
		return nil, err
	}
	own := sender == id.SenderOf(m.turn) || sender == id.SenderOf(&pb.Turn{Person: m.viewer()})
	switch {
	case !unfinished:
		return m.notice(pb.Status_STATUS_REJECTED, "That turn is not running or waiting."), nil
	case !own && !m.isAdmin():
		return m.notice(pb.Status_STATUS_FORBIDDEN, "You can stop only your own turns."), nil
	}
	return stopping(target), nil
}

// senderOfUnfinished finds a turn that is queued, waiting or running, and returns its [id.SenderOf]. The
// sender is empty for a job, and for a message that an inbound handler has.
func (m *message) senderOfUnfinished(ctx context.Context, turn id.Turn) (sender string, unfinished bool, _ error) {
	record, err := m.store.Turns.Get(ctx, turn)
	if err != nil || record.GetOutcome() != nil {
		return "", false, err
	}
	if record.GetWaiting() != nil {
		return id.SenderOf(record.Waiting), true, nil
	}
	pool, err := permit.Read(ctx, m.store)
	if err != nil {
		return "", false, err
	}
	for _, ticket := range pool.Tickets {
		if id.Turn(ticket.Turn) == turn {
			return ticket.Sender, true, nil
		}
	}
	pending, err := m.store.Approvals.Pending(ctx)
	for _, entry := range pending {
		if id.Turn(entry.Turn) == turn {
			return entry.Sender, true, nil
		}
	}
	return "", record != nil, err
}
