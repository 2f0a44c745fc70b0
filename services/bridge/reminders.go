package bridge

import (
	"context"
	"fmt"
	"strings"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/reminder"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// maxCancelButtons is the length of the longest list that gets a button for each reminder.
	maxCancelButtons = 8
	// maxListedText is how many characters of a reminder's text the list shows.
	maxListedText = 120
)

// reminderText returns the outcome of a reminder that needs no agent, and nil for any other message. The
// text is escaped, and is never searched for commands or reply blocks.
func (m *message) reminderText() *pb.Outcome {
	e := m.turn.Envelope
	if run := e.GetJob().GetReminder(); run == nil || run.Task {
		return nil
	}
	return answered(markdown.Escape(e.Text))
}

// offersReminders reports whether /reminders is a command for this sender: they have reminders, or their
// agent has the tools.
func (m *message) offersReminders(ctx context.Context) (bool, error) {
	if all, err := m.store.Reminders.Of(ctx, m.turn.Person); len(all) > 0 || err != nil {
		return err == nil, err
	}
	agent := &pb.AgentRef{Name: m.turn.Agent}
	for tools := range rpc.AgentTools.Gather(ctx, m.env.Bus, agent, m.env.Bus.Timing.HeartbeatTimeout) {
		return tools.Reminders, nil
	}
	return false, ctx.Err()
}

// reminders answers /reminders and /reminders cancel ID. Only the first line counts, because a mail's
// signature may follow it.
func (m *message) reminders(ctx context.Context, rest string) (*pb.Outcome, error) {
	line, _, _ := strings.Cut(rest, "\n")
	if words := strings.Fields(line); len(words) == 2 && strings.EqualFold(words[0], "cancel") {
		return m.cancelReminder(ctx, strings.Trim(words[1], "`"))
	}
	all, err := m.store.Reminders.Of(ctx, m.turn.Person)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return answered("You have no reminders."), nil
	}
	lines := []string{"Your reminders:", ""}
	var buttons []*pb.Button
	for _, item := range reminder.List(all, reminder.AudienceOf(m.turn), maxListedText) {
		lines = append(lines, fmt.Sprintf("- `%s` %s", item.ID, markdown.Escape(item.Summary)))
		buttons = append(buttons, &pb.Button{Id: m.remindersCommand() + " cancel " + item.ID, Label: "Cancel " + item.ID})
	}
	lines = append(lines, "", fmt.Sprintf("To cancel one, send `%s cancel ID`.", m.remindersCommand()))
	outcome := answered(strings.Join(lines, "\n"))
	if len(buttons) <= maxCancelButtons {
		outcome.Buttons = buttons
	}
	return outcome, nil
}

func (m *message) cancelReminder(ctx context.Context, shortID string) (*pb.Outcome, error) {
	found, err := reminder.Cancel(ctx, m.store.Reminders, m.turn.Person, shortID)
	if err != nil {
		return nil, err
	}
	if !found {
		return answered(fmt.Sprintf("You have no reminder with that id. `%s` lists yours.", m.remindersCommand())), nil
	}
	return answered(fmt.Sprintf("Cancelled reminder `%s`.", strings.ToLower(shortID))), nil
}

func (m *message) remindersCommand() string {
	return command.Mark(m.turn.Envelope) + command.Reminders
}
