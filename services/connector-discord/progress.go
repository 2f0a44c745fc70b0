package discord

import (
	"context"
	"net/url"
	"time"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"
)

const (
	// typingInterval is a little less than the ten seconds for which Discord shows that the bot is typing.
	typingInterval = 8 * time.Second
	queuedReaction = "📥"
)

// Typing implements [connector.TypingIndicator]. It is usually the call that opens a mention's thread.
func (c *channel) Typing(ctx context.Context, to string) (again time.Duration, err error) {
	a := parseAddress(to)
	return typingInterval, c.inOpenThread(ctx, a, func() error {
		return c.api.send(ctx, rest.SendTyping.Compile(nil, a.target()), nil)
	})
}

// Preview implements [connector.Previewer]. The nonce keeps a crash from leaving a second progress message.
func (c *channel) Preview(ctx context.Context, to, id, source string) (string, error) {
	text := "…"
	if parts := render(source); len(parts) > 0 {
		text = parts[len(parts)-1].Rich
	}
	if id == "" {
		return c.post(ctx, to, draft{text: text, preview: true, attempt: attempt{nonce: nonceOf(to, "preview")}})
	}
	return id, c.edit(ctx, parseSentMessage(id), newBody(text))
}

// isPreview reports whether one of the bot's messages is a progress message. No other is sent silently.
func (m *message) isPreview() bool { return m.Flags.Has(disgo.MessageFlagSuppressNotifications) }

// RemovePreview deletes a progress message, unless someone already has.
func (c *channel) RemovePreview(ctx context.Context, _, id string) error {
	sent := parseSentMessage(id)
	return unlessGone(c.api.send(ctx, rest.DeleteMessage.Compile(nil, sent.channel, sent.id), nil))
}

// MarkQueued shows with a reaction that a message was kept.
func (c *channel) MarkQueued(ctx context.Context, to, messageID string) error {
	a := parseAddress(to)
	channel := a.target()
	if a.kind == inNewThread {
		channel = a.channel
	}
	return c.api.send(ctx, rest.AddReaction.Compile(nil, channel, messageID, url.PathEscape(queuedReaction)), nil)
}
