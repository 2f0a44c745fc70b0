package bridge

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// retentionInterval is how often the bridge looks for a change of retention.record.
const retentionInterval = time.Second

// isStranger reports whether the record must have nothing of the message.
func (m *message) isStranger() bool { return admission.IsStranger(m.turn, m.admitted) }

// recordArrival sends the message to the record, and does not wait. The outcome is nil if the message
// goes on to an executor. Every call from a connector does this, because the bridge that took an earlier
// call may have died before its write was stored.
func (m *message) recordArrival(outcome *pb.Outcome) {
	if m.arrival != nil || m.isStranger() {
		return
	}
	e := m.turn.Envelope
	received := &pb.Received{
		SenderName: e.GetSender().GetName(), Direct: e.Direct, Route: m.turn.Route,
		Command: m.commandName(outcome), Pressed: e.Relation.GetPressed(),
	}
	if original := e.Relation.GetEdits(); original != "" {
		received.Edits = string(id.ForTurn(e.Connector, original))
	}
	// A sender with no route, or one who is over the rate limit, must not be able to fill the disk.
	if m.admitted && outcome.GetStatus() != pb.Status_STATUS_RATE_LIMITED {
		received.Text, received.Quote, received.Attachments = e.Text, e.Quote, e.Attachments
		// The manifest's words for a trigger can change, so the record keeps those that this run was given.
		if preamble := e.Job.GetPreamble(); preamble != "" {
			received.Text = preamble + "\n\n" + e.Text
		}
	} else {
		received.TextOmitted = true
	}
	event := record.About(m.turn)
	event.Kind = &pb.Event_Received{Received: received}
	m.arrival = m.recorder.Record(event)
}

// commandName returns the chat command that the message is, or "". The outcome is as in recordArrival.
func (m *message) commandName(outcome *pb.Outcome) string {
	e := m.turn.Envelope
	if e.Cancels != "" {
		return command.Stop
	}
	if e.Action.GetRunAsTurn() != "" {
		return runJobCommand
	}
	if !m.mayBeCommand() {
		return ""
	}
	if _, _, isVerdict := command.ParseVerdict(e.Text); isVerdict {
		return record.ApprovalCommand
	}
	c, _, _ := command.On(e.Connector).Parse(e.Text, e.CommandMark)
	if c.Optional && (outcome == nil || outcome.Agent != "" || m.hasInboundHandler()) {
		return "" // The message was not taken as a command.
	}
	return c.Name
}

// recordOutcome stores the message and its outcome in the record, unless the executor has stored the
// outcome. It returns the outcome for the connector. A failed write is logged and does not hold the reply back.
func (m *message) recordOutcome(ctx context.Context, outcome *pb.Outcome) *pb.Outcome {
	m.recordArrival(outcome)
	if m.arrival == nil {
		return outcome
	}
	var err error
	if outcome.RecordedAs != m.turn.Id {
		err = m.recorder.Record(record.Ended(m.turn, outcome)).WaitBriefly(ctx)
		outcome = proto.CloneOf(outcome)
		outcome.RecordedAs = m.turn.Id
	}
	if err == nil {
		err = m.arrival.WaitBriefly(ctx)
	}
	if err != nil && ctx.Err() == nil {
		m.log.Warn("the reply goes out before the record has it", "error", err)
	}
	return outcome
}

// followRetention keeps the record's retention as the manifest has it, until ctx ends. It writes only
// when this bridge's manifest changes, so that two bridges which disagree do not take turns.
func (b *bridge) followRetention(ctx context.Context) {
	var applied *time.Duration
	for ctx.Err() == nil {
		keep := b.env.Manifest.Current().Retention.Record
		if applied == nil || *applied != keep {
			err := b.store.Events.SetRetention(ctx, keep)
			if err == nil {
				applied = &keep
			} else if !errors.Is(err, context.Canceled) {
				b.env.Log.Error("could not apply retention.record", "error", err)
				_ = backoff.Sleep(ctx, time.Minute) // The loop's condition sees the end of ctx.
			}
		}
		_ = backoff.Sleep(ctx, retentionInterval)
	}
}
