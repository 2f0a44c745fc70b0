package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/store/permit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A commandHandler answers a chat command. Rest is the text after the command.
type commandHandler func(m *message, ctx context.Context, rest string) (*pb.Outcome, error)

// commandHandlers holds the handler of each row in command.All, by its name.
type commandHandlers map[string]commandHandler

func allCommands() commandHandlers {
	return commandHandlers{
		"new":       (*message).newSession,
		"stop":      (*message).nothingToStop,
		"status":    (*message).status,
		"usage":     (*message).usage,
		"whoami":    (*message).whoAmI,
		"help":      (*message).help,
		"leave":     (*message).leave,
		"reminders": (*message).reminders,
		"agent":     (*message).agent,
		"login":     (*message).login,
	}
}

// check returns an error if a command has no handler.
func (handlers commandHandlers) check() error {
	for _, c := range command.All() {
		if handlers[c.Name] == nil {
			return fmt.Errorf("the chat command /%s has no handler", c.Name)
		}
	}
	return nil
}

// commandExists reports whether the message's sender has a command. See [command.Command.Optional].
func (m *message) commandExists(ctx context.Context, c command.Command) (bool, error) {
	switch {
	case !c.Optional:
		return true, nil
	case m.hasInboundHandler():
		return false, nil
	case c.Name == command.Reminders:
		return m.offersReminders(ctx)
	}
	return c.IsConfigured(m.manifest), nil
}

func (m *message) runCommand(ctx context.Context, c command.Command, rest string) (*pb.Outcome, error) {
	// Anyone may list their agents, so the handler of /agent checks who switches.
	if c.Disruptive && c.Name != command.Agent && !m.mayDisrupt() {
		return m.notice(pb.Status_STATUS_FORBIDDEN, "Only listed people can stop or reset a group's conversation."), nil
	}
	return m.commands[c.Name](m, ctx, rest)
}

// restNotSent follows the answer to a command that came with more text.
const restNotSent = "The rest of your message did not go to the agent, so send it on its own."

// newSession resets the session. It holds the conversation's lease meanwhile, so
// that no turn is running in the session that ends.
func (m *message) newSession(ctx context.Context, rest string) (*pb.Outcome, error) {
	locked, err := m.store.LockConversation(ctx, m.conversation, m.turnID)
	if err != nil {
		return nil, err
	}
	if !locked {
		return m.requests.Busy(ctx, m.conversation)
	}
	err = m.store.JobPosts().EndBorrowing(ctx, m.conversation)
	if err == nil {
		err = m.store.Sessions.Reset(ctx, m.conversation, m.turn.Agent, m.turnID)
	}
	if err := errors.Join(err, m.store.Leases.Release(ctx, m.conversation, m.turnID)); err != nil {
		return nil, err
	}
	text := "Started a new session."
	if rest != "" {
		text += " " + restNotSent
	}
	return answered(text), nil
}

// nothingToStop answers a /stop for which control found no turn.
func (m *message) nothingToStop(context.Context, string) (*pb.Outcome, error) {
	return answered("Nothing is running."), nil
}

// leave only confirms the command. The connector has already left the thread.
func (m *message) leave(context.Context, string) (*pb.Outcome, error) {
	if m.turn.Envelope.Direct {
		return answered("I answer every direct message, so there is nothing to leave here."), nil
	}
	return answered("I have left this thread. Mention me to bring me back."), nil
}

func (m *message) help(ctx context.Context, _ string) (*pb.Outcome, error) {
	prefix := command.Mark(m.turn.Envelope)
	lines := []string{"Send a message to talk to " + markdown.Escape(m.turn.Agent) + ", or one of these commands:", ""}
	for _, c := range command.For(m.turn.Envelope.Connector) {
		if exists, err := m.commandExists(ctx, c); err != nil {
			return nil, err
		} else if !exists {
			continue
		}
		lines = append(lines, fmt.Sprintf("- %s%s — %s", prefix, c.Name, c.Summary))
	}
	return answered(strings.Join(lines, "\n")), nil
}

func (m *message) whoAmI(context.Context, string) (*pb.Outcome, error) {
	e := m.turn.Envelope
	return answered(facts(
		fact{"Person", cmp.Or(m.turn.Person, "not listed")},
		fact{"Connector", e.Connector},
		fact{"Your id", e.GetSender().GetId()},
		fact{"Chat id", strings.Join(e.Chats, ", ")},
		fact{"Agent", m.turn.Agent},
	)), nil
}

func (m *message) status(ctx context.Context, _ string) (*pb.Outcome, error) {
	session, err := m.store.Sessions.Current(ctx, m.conversation, m.turn.Agent)
	if err != nil {
		return nil, err
	}
	current, err := m.store.ActiveTurn(ctx, m.conversation)
	if err != nil {
		return nil, err
	}
	queued, err := m.store.WaitingBehind(ctx, m.conversation, current)
	if err != nil {
		return nil, err
	}
	pool, err := permit.Read(ctx, m.store)
	if err != nil {
		return nil, err
	}
	running, waiting := permit.Count(pool)
	request, err := m.requests.Blocking(ctx, m.conversation)
	if err != nil {
		return nil, err
	}
	state := describeTurn(pool, current)
	if request != nil {
		state = fmt.Sprintf("waiting for %s to approve a call to %s, until %s",
			approval.WhoMayAnswer(request), request.Tool, approval.Deadline(request))
	}
	if len(queued) > 0 {
		state += ", with " + countWaiting(len(queued))
	}
	return answered(facts(
		fact{"This conversation", state},
		fact{"Agent", m.turn.Agent},
		fact{"Session", id.Short(session)},
		fact{"All turns", fmt.Sprintf("%d of %d running, %d waiting", running, m.manifest.Limits.Concurrency, waiting)},
	)), nil
}

// describeTurn says whether a turn is running, or gives its position in the queue.
func describeTurn(pool *pb.Pool, turn id.Turn) string {
	position := 0
	for _, ticket := range pool.Tickets {
		if !ticket.Running {
			position++
		}
		switch {
		case id.Turn(ticket.Turn) != turn:
		case ticket.Running:
			return "running"
		default:
			return fmt.Sprintf("waiting, number %d in the queue", position)
		}
	}
	return "idle"
}

func (m *message) usage(ctx context.Context, _ string) (*pb.Outcome, error) {
	now := time.Now()
	month, err := m.store.Usage.Month(ctx, now)
	if err != nil {
		return nil, err
	}
	var lines []fact
	for _, a := range admission.Allowances(m.manifest, m.turn, month, now) {
		owner, period, turns := "Agent "+m.turn.Agent, "today", "turns"
		if a.Personal {
			owner = "You"
		}
		if a.Monthly {
			period = "this month"
		}
		if a.Spent.Turns == 1 {
			turns = "turn"
		}
		value := fmt.Sprintf("%d %s, %s", a.Spent.Turns, turns, admission.Dollars(a.Spent.CostUSD))
		if a.CapUSD != nil {
			value += " of a " + admission.Dollars(*a.CapUSD) + " budget"
		}
		value += estimateNote(a.Spent)
		lines = append(lines, fact{owner + ", " + period, value})
	}
	return answered(facts(lines...) + "\n\nDays and months are UTC."), nil
}

type fact struct{ label, value string }

// facts returns a Markdown list of the facts that have a value.
func facts(all ...fact) string {
	var lines []string
	for _, f := range all {
		if f.value != "" {
			lines = append(lines, "- "+markdown.Escape(f.label+": "+f.value))
		}
	}
	return strings.Join(lines, "\n")
}
