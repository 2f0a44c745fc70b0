package discord

import (
	"context"
	"strings"
	"time"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
)

// acknowledgeTimeout is how long Discord waits for the answer to an interaction.
const acknowledgeTimeout = 3 * time.Second

// An interaction is the press of a button, or a slash command.
type interaction struct {
	ID        snowflake             `json:"id"`
	Token     string                `json:"token"`
	Type      disgo.InteractionType `json:"type"`
	GuildID   snowflake             `json:"guild_id"`
	ChannelID snowflake             `json:"channel_id"`
	// Context tells a DM with the bot from a private chat between other people. Neither has a server.
	Context disgo.InteractionContextType `json:"context"`
	// User is set in a DM, and Member in a server.
	User   user `json:"user"`
	Member struct {
		User user `json:"user"`
	} `json:"member"`
	// Message has the button that was pressed.
	Message message `json:"message"`
	Data    struct {
		CustomID string `json:"custom_id"`
		Name     string `json:"name"`
		Options  []struct {
			Value string `json:"value"`
		} `json:"options"`
	} `json:"data"`
}

type interactionResponse struct {
	Type disgo.InteractionResponseType `json:"type"`
	Data *messageBody                  `json:"data,omitempty"`
}

// privateLine is a response that only the sender sees.
func privateLine(text string) interactionResponse {
	body := newBody(text)
	body.Flags = disgo.MessageFlagEphemeral
	return interactionResponse{Type: disgo.InteractionResponseTypeCreateMessage, Data: body}
}

// handleInteraction stores an interaction as a message, and then acknowledges it. The reply is an ordinary
// post, because an interaction's token expires after 15 minutes and a turn may take longer.
func (l *listener) handleInteraction(ctx context.Context, i *interaction) error {
	if i.Context == disgo.InteractionContextTypePrivateChannel {
		return nil
	}
	sender := i.User
	if i.GuildID != 0 {
		sender = i.Member.User
	}
	lookups, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	in, err := l.locate(lookups, i.GuildID, i.ChannelID, i.ID, sender)
	if err != nil {
		return err
	}
	var response interactionResponse
	switch i.Type {
	case disgo.InteractionTypeComponent:
		response, err = l.storePress(ctx, in, i)
	case disgo.InteractionTypeApplicationCommand:
		response, err = l.storeSlashCommand(ctx, in, i)
	default:
		return nil
	}
	if err != nil {
		return err // Discord tells the sender that the interaction failed.
	}
	answer, cancel := context.WithTimeout(ctx, acknowledgeTimeout)
	defer cancel()
	if err := l.api.send(answer, rest.CreateInteractionResponse.Compile(nil, i.ID, i.Token), response); err != nil {
		// The interaction counts anyway. This fails for one that waited through downtime.
		l.env.Log.Debug("could not acknowledge an interaction", "error", err)
	}
	return nil
}

func (l *listener) storePress(ctx context.Context, in *incoming, i *interaction) (interactionResponse, error) {
	button, askedIn := parseCustomID(i.Data.CustomID)
	_, _, isVerdict := command.ParseVerdict(button)
	in.text, in.answers = button, i.Message.ID
	switch {
	case in.kind == inChannel && askedIn != 0:
		in.kind, in.thread = inThread, askedIn
	case in.kind == inChannel && !isVerdict: // An answer to an approval request begins no conversation.
		in.kind, in.thread = inNewThread, i.Message.ID
	}
	envelope := in.envelope()
	if isVerdict && askedIn != 0 {
		envelope.Conversation = askedIn.String()
	}
	admitted := l.inbox.Admits(envelope)
	if admitted && in.thread != 0 && !isVerdict {
		if err := l.changeThread(ctx, in.thread, func(t *thread) { t.join(in.trigger) }); err != nil {
			return interactionResponse{}, err
		}
	}
	err := l.inbox.Accept(ctx, connector.Message{Envelope: envelope, Address: in.String(), Pressed: true})
	// An approval request is left alone, because this edit could put back buttons that were just removed.
	if isVerdict || !admitted {
		return interactionResponse{Type: disgo.InteractionResponseTypeDeferredUpdateMessage}, err
	}
	marked := newBody("")
	marked.Components = markPressed(i.Message.Components, i.Data.CustomID)
	return interactionResponse{Type: disgo.InteractionResponseTypeUpdateMessage, Data: marked}, err
}

func (l *listener) storeSlashCommand(ctx context.Context, in *incoming, i *interaction) (interactionResponse, error) {
	words := []string{"/" + i.Data.Name}
	for _, option := range i.Data.Options {
		words = append(words, option.Value)
	}
	in.text = strings.Join(words, " ")
	parsed, _, _ := l.commands().Parse(in.text, "")
	response := privateLine("I have received your command.")
	switch {
	case in.kind == inDM:
		// The bridge answers everyone in a DM. It gives /login to an admin or an approver who has no route.
	case !l.inbox.Admits(in.emptyEnvelope()):
		response = privateLine("You have no access here.")
	case in.kind == inChannel && (parsed.Disruptive || parsed.Urgent || parsed.Name == command.Leave):
		return privateLine("Each thread is a conversation of its own, so use that command in the thread."), nil
	case parsed.Name == command.Leave:
		if err := l.remember(ctx, in, in.trigger); err != nil {
			return response, err
		}
	}
	return response, l.inbox.Accept(ctx, connector.Message{Envelope: in.envelope(), Address: in.String()})
}
