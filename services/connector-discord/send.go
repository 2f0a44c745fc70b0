package discord

import (
	"cmp"
	"context"
	"strings"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const maxThreadName = 80

// A messageBody is the body of every post and edit. Make it with newBody.
type messageBody struct {
	Content string `json:"content,omitempty"`
	// Components is left out if it is nil. An empty list removes the buttons.
	Components      []disgo.ActionRowComponent `json:"components,omitzero"`
	AllowedMentions allowedMentions            `json:"allowed_mentions"`
	Flags           disgo.MessageFlags         `json:"flags,omitempty"`
	Reference       *reference                 `json:"message_reference,omitempty"`
	Nonce           string                     `json:"nonce,omitempty"`
	EnforceNonce    bool                       `json:"enforce_nonce,omitempty"`
}

// allowedMentions lets a message ping nobody, whatever its text says. An edit does not inherit that.
type allowedMentions struct {
	Parse       [0]disgo.AllowedMentionType `json:"parse"`
	RepliedUser bool                        `json:"replied_user"`
}

// newBody turns link previews off. They would have Discord fetch any address that an agent was talked into
// writing, and the link of /login.
func newBody(content string) *messageBody {
	return &messageBody{Content: content, Flags: disgo.MessageFlagSuppressEmbeds}
}

// A draft is a message before its place is known.
type draft struct {
	text    string
	buttons []*pb.Button
	file    *upload
	// preview is set for a progress message, which notifies nobody.
	preview bool
	attempt
}

// Parts plans a reply as a chat does, and gives each part its nonce.
func (c *channel) Parts(r connector.Reply) []connector.Part {
	parts := connector.ChatParts(c, r)
	for i, send := range parts {
		parts[i] = func(ctx context.Context) error {
			if err := c.noteRefusal(ctx, r); err != nil {
				return err
			}
			attempt, err := c.beginAttempt(r, i)
			if err != nil {
				return err
			}
			return send(context.WithValue(ctx, attemptKey{}, attempt))
		}
	}
	return parts
}

// noteRefusal makes a thread's next message quote the thread, if the message that did so was refused.
func (c *channel) noteRefusal(ctx context.Context, r connector.Reply) error {
	a := parseAddress(r.Address)
	if a.thread == 0 || !r.KeptFromAgent() || r.ID != string(c.client.TurnID(a.trigger.String())) {
		return nil
	}
	return c.changeThread(ctx, a.thread, func(t *thread) {
		if t.OpenedBy == a.trigger {
			t.OpenedBy = 0
		}
	})
}

// Split renders Markdown in Discord's dialect.
func (c *channel) Split(source string) []markdown.Part { return render(source) }

// SendText posts one message.
func (c *channel) SendText(ctx context.Context, to string, text markdown.Part) error {
	_, err := c.SendButtons(ctx, to, text, nil)
	return err
}

// SendButtons posts one message with any buttons under it.
func (c *channel) SendButtons(
	ctx context.Context, to string, text markdown.Part, buttons []*pb.Button,
) (messageID string, err error) {
	return c.post(ctx, to, draft{text: text.Rich, buttons: buttons, attempt: attemptOf(ctx)})
}

// post sends a message to its address. If Discord refuses it there, the message goes to the channel of a
// public thread, and failing that to the DM of the person who asked.
func (c *channel) post(ctx context.Context, to string, d draft) (messageID string, err error) {
	a, err := c.resolve(ctx, parseAddress(to))
	if err != nil {
		return "", err
	}
	sent := sentMessage{channel: a.target(), conversation: a.conversation()}
	err = c.inOpenThread(ctx, a, func() (err error) {
		sent.id, err = c.create(ctx, sent.channel, d, d.body(0))
		return err
	})
	if a.kind == inChannel {
		sent.conversation = sent.id.String()
	}
	if isPlaceRefused(err) && !d.preview && (a.kind == inThread || a.kind == inNewThread) {
		c.env.Log.Warn("cannot post in a thread; posting in its channel", "chat", a.channel, "error", err)
		sent.channel = a.channel
		sent.id, err = c.postBesideThread(ctx, a, d)
	}
	if isPlaceRefused(err) && !d.preview && a.kind != inDM && a.user != 0 {
		c.env.Log.Warn("cannot post in a channel; posting in the sender's DM", "chat", a.channel, "error", err)
		sent.conversation = a.user.String()
		if sent.channel, err = c.directory.openDM(ctx, a.user); err == nil {
			sent.id, err = c.create(ctx, sent.channel, d, d.body(a.thread))
		}
	}
	if err != nil {
		return "", err
	}
	return sent.String(), nil
}

// postBesideThread posts in a thread's channel, as a reply to the thread's first message. That reference
// is how a reply to the post finds the conversation.
func (c *channel) postBesideThread(ctx context.Context, a address, d draft) (snowflake, error) {
	body := d.body(a.thread)
	body.Reference = &reference{MessageID: a.thread}
	id, err := c.create(ctx, a.channel, d, body)
	if isPermanent(err) { // A reply needs a message that can be replied to, and the permission to read history.
		return c.create(ctx, a.channel, d, d.body(a.thread))
	}
	return id, err
}

// isPlaceRefused reports whether the same message might pass in another place.
func isPlaceRefused(err error) bool {
	return hasCode(err, rest.JSONErrorCodeUnknownChannel, rest.JSONErrorCodeThreadLocked,
		rest.JSONErrorCodeOperationOnArchivedThread, rest.JSONErrorCodeMissingAccess,
		rest.JSONErrorCodeLackPermissionsToPerformAction, rest.JSONErrorCodeCannotSendMessagesInNonTextChannel,
		rest.JSONErrorCodeCannotExecuteActionOnThisChannelType)
}

// body takes the thread that the message belongs to if it is posted elsewhere, and otherwise zero.
func (d draft) body(movedFrom snowflake) *messageBody {
	body := newBody(d.text)
	body.Components = buttonRows(d.buttons, movedFrom)
	body.Nonce, body.EnforceNonce = d.nonce, d.nonce != ""
	if d.preview {
		body.Flags |= disgo.MessageFlagSuppressNotifications
	}
	return body
}

// create posts a message, unless an earlier attempt already has.
func (c *channel) create(ctx context.Context, channel snowflake, d draft, body *messageBody) (snowflake, error) {
	unlock, err := c.posts.lock(ctx, d.contentIn(channel))
	if err != nil {
		return 0, err
	}
	defer unlock()
	id, err := c.findSent(ctx, channel, d)
	if id == 0 && err == nil {
		var sent message
		if d.file == nil {
			sent, err = call[message](ctx, c.api, rest.CreateMessage.Compile(nil, channel), body)
		} else {
			sent, err = c.upload(ctx, channel, body, d.file)
		}
		id = sent.ID
	}
	if err == nil {
		c.posts.add(id, d.nonce)
	}
	return id, err
}

// inOpenThread makes a call to an address. If its thread does not exist yet, it opens the thread and repeats
// the call. If the thread cannot be opened, it returns the first call's error.
func (c *channel) inOpenThread(ctx context.Context, a address, try func() error) error {
	missing := try()
	if a.kind != inNewThread || !hasCode(missing, rest.JSONErrorCodeUnknownChannel) {
		return missing
	}
	first, err := c.api.message(ctx, a.channel, a.thread)
	if err == nil || isPermanent(err) {
		err = c.api.send(ctx, rest.CreateThreadWithMessage.Compile(nil, a.channel, a.thread), disgo.ThreadCreateFromMessage{
			Name: threadName(first.Content), AutoArchiveDuration: disgo.AutoArchiveDuration24h,
		})
	}
	switch {
	case err == nil || hasCode(err, rest.JSONErrorCodeThreadAlreadyCreatedForMessage):
		return try()
	case isPermanent(err):
		c.env.Log.Warn("could not open a thread", "chat", a.channel, "error", err)
		return missing
	}
	return err
}

// threadName returns the start of a message, without its mentions and its formatting.
func threadName(content string) string {
	words := strings.Fields(markdown.Plain(token.ReplaceAllString(content, " ")))
	return cmp.Or(shorten(strings.Join(words, " "), maxThreadName), "Conversation")
}

// edit changes one of the bot's messages. Discord allows no edit in an archived thread, so it reopens one.
func (c *channel) edit(ctx context.Context, sent sentMessage, body *messageBody) error {
	endpoint := rest.UpdateMessage.Compile(nil, sent.channel, sent.id)
	err := c.api.send(ctx, endpoint, body)
	if !hasCode(err, rest.JSONErrorCodeOperationOnArchivedThread) {
		return err
	}
	reopened := struct {
		Archived bool `json:"archived"`
	}{}
	if err := c.api.send(ctx, rest.UpdateChannel.Compile(nil, sent.channel), reopened); err != nil {
		return err
	}
	return c.api.send(ctx, endpoint, body)
}

// unlessGone returns nil for the error about a message that has been deleted.
func unlessGone(err error) error {
	if hasCode(err, rest.JSONErrorCodeUnknownMessage) {
		return nil
	}
	return err
}
