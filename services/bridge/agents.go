package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// applyAgentChoice sends the message to the agent that its conversation has chosen, if the sender's route
// reaches that agent. It reads nothing for a route with one agent, or for a message that names its agent.
func (m *message) applyAgentChoice(ctx context.Context) error {
	reachable := admission.Reachable(m.manifest, m.turn)
	if len(reachable) < 2 || m.turn.Envelope.Agent != "" {
		return nil
	}
	chosen, err := m.chosenAgent(ctx)
	if slices.Contains(reachable, chosen) {
		admission.Choose(m.turn, chosen)
	} else {
		m.unreachableChoice = chosen
	}
	return err
}

// chosenAgent returns the conversation's choice for the message, or "". An edit gets the choice of the
// message that it changes, because no other agent has seen that message.
func (m *message) chosenAgent(ctx context.Context) (string, error) {
	choices, e := m.store.AgentChoices(), m.turn.Envelope
	if e.Relation.GetEdits() == "" {
		return choices.For(ctx, m.conversation, m.turnID)
	}
	original := id.ForTurn(e.Connector, e.Relation.Edits)
	record, err := m.store.Turns.Get(ctx, original)
	if err != nil {
		return "", err
	}
	return choices.For(ctx, m.conversation, cmp.Or(id.Turn(record.GetMergedInto()), original), m.turnID)
}

// noteUnreachableChoice adds to an agent's reply that the conversation has chosen an agent which the sender
// cannot reach. A sender is told once an hour. If the store fails, the reply goes out without the note.
func (m *message) noteUnreachableChoice(ctx context.Context, outcome *pb.Outcome) *pb.Outcome {
	if m.unreachableChoice == "" || outcome.Agent == "" || outcome.MergedInto != "" || m.hasInboundHandler() {
		return outcome
	}
	key := id.Hash("unreachable choice", m.turn.Conversation, m.sender(), m.unreachableChoice)
	told, err := keepFirst(ctx, m.store.DeniedSenders, key, m.turn.Id)
	if err != nil {
		m.log.Warn("could not tell the sender that they cannot reach the conversation's agent", "error", err)
	}
	if err != nil || told != m.turn.Id {
		return outcome
	}
	noted := proto.CloneOf(outcome)
	noted.Text = strings.TrimSpace(outcome.Text + "\n\n" + unreachableChoiceText(m.unreachableChoice, outcome.Agent))
	return noted
}

func unreachableChoiceText(chosen, instead string) string {
	return fmt.Sprintf("This conversation was switched to %s. You have no access to that agent here, "+
		"so your messages go to %s.", markdown.Escape(chosen), markdown.Escape(instead))
}

// agent answers /agent. Without a name it lists the sender's agents, and with one it switches the conversation.
func (m *message) agent(ctx context.Context, rest string) (*pb.Outcome, error) {
	if m.turn.Envelope.Connector == manifest.ConnectorConsole {
		return answered("You are talking to " + markdown.Escape(m.turn.Agent) +
			". A conversation in the console keeps its agent, so start a new one to choose another."), nil
	}
	if m.turn.Person == manifest.Operator {
		return answered("You are talking to " + markdown.Escape(m.turn.Agent) +
			". Routes do not apply to the operator, so choose another agent with `--agent`."), nil
	}
	reachable, words := admission.Reachable(m.manifest, m.turn), strings.Fields(rest)
	if len(words) == 0 {
		return m.listAgents(ctx, reachable)
	}
	if !m.mayDisrupt() {
		return m.notice(pb.Status_STATUS_FORBIDDEN, "Only listed people can switch a group's agent."), nil
	}
	// The names of two agents never differ only in case, and phones capitalise words.
	index := slices.IndexFunc(reachable, func(agent string) bool { return strings.EqualFold(agent, words[0]) })
	if index < 0 {
		return m.notice(pb.Status_STATUS_FORBIDDEN,
			admission.NotReachable(words[0])+" You can reach "+markdown.Escape(strings.Join(reachable, ", "))+"."), nil
	}
	// A sender who has no choice must not change the agent of those who do.
	if len(reachable) == 1 {
		return m.listAgents(ctx, reachable)
	}
	return m.switchAgent(ctx, reachable[index], len(words) > 1)
}

func (m *message) listAgents(ctx context.Context, reachable []string) (*pb.Outcome, error) {
	chosen, err := m.store.AgentChoices().For(ctx, m.conversation, m.turnID)
	if err != nil {
		return nil, err
	}
	current, paragraphs := chosen, []string{"You can reach only " + markdown.Escape(reachable[0]) + " here."}
	if !slices.Contains(reachable, chosen) {
		current = reachable[0]
	}
	outcome := answered("")
	if len(reachable) > 1 {
		paragraphs = []string{"You can reach these agents here:", agentList(reachable, current)}
	}
	if chosen != "" && chosen != current {
		paragraphs = append(paragraphs, unreachableChoiceText(chosen, current))
	}
	if len(reachable) > 1 && m.mayDisrupt() {
		switchTo := command.Mark(m.turn.Envelope) + command.Agent + " "
		paragraphs = append(paragraphs, "Send `"+switchTo+"NAME` to switch.")
		for _, agent := range reachable {
			if agent != current && len(outcome.Buttons) < reply.MaxButtons { // Beyond that, people type the name.
				outcome.Buttons = append(outcome.Buttons, &pb.Button{Id: switchTo + agent, Label: "Switch to " + agent})
			}
		}
	}
	outcome.Text = strings.Join(paragraphs, "\n\n")
	return outcome, nil
}

func agentList(agents []string, current string) string {
	lines := make([]string, len(agents))
	for i, agent := range agents {
		lines[i] = "- " + markdown.Escape(agent)
		if agent == current {
			lines[i] += " (current)"
		}
	}
	return strings.Join(lines, "\n")
}

// switchAgent stores the choice. It needs no lease, because it changes no session and no earlier message.
func (m *message) switchAgent(ctx context.Context, agent string, hasMoreText bool) (*pb.Outcome, error) {
	unfinished, err := m.store.AgentChoices().Switch(ctx, m.turn, agent)
	if err != nil {
		return nil, err
	}
	name := markdown.Escape(agent)
	sentences := []string{"This conversation now goes to " + name + ", which sees only the messages that were sent to it."}
	if !m.turn.Envelope.Direct {
		sentences = append(sentences, "Anyone here who has no access to "+name+" keeps their own agent.")
	}
	if unfinished > 0 {
		sentences = append(sentences, "The messages that are running or waiting stay with their agent.")
	}
	if hasMoreText {
		sentences = append(sentences, restNotSent)
	}
	m.log.Info("switched a conversation's agent", "agent", agent, "person", m.turn.Person)
	return answered(strings.Join(sentences, " ")), nil
}
