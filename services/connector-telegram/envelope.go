package telegram

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-telegram/bot/models"
	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// What a sender is told of a message that starts no turn.
const (
	problemTooLarge   = "That file is over the limit of 20 MB that Telegram lets a bot download."
	problemUnusable   = "I can't use that kind of message, so please send text, a photo or a file."
	problemUnreadable = "I could not read that message."
)

// nearLimit is the length from which a text may be the first part of a longer one. Telegram's apps cut a
// paste at a line or word that ends before 4,096 characters.
const nearLimit = 3000

// A post is what a person sent in one go: a press, a message, an edit, or an album's
// messages. It is never empty.
type post []update

// An incoming is a post that has been read.
type incoming struct {
	connector.Message
	// forUs is set if the post addresses the bot, and forOther if it is another bot's command.
	forUs, forOther bool
	// missing names the parts of the post that the agent does not get.
	missing []string
	// sentAt is in Unix seconds, by Telegram's clock.
	sentAt int
	// cut is set if the text may continue in the sender's next message.
	cut bool
	// control is set for a chat command and for an answer to an approval.
	control bool
}

// read turns a post into a message for the inbox.
func (c *channel) read(p post) incoming {
	if p[0].Press != nil {
		message, ok := c.readPress(p[0])
		return incoming{Message: message, forUs: ok}
	}
	first := p[0].Message
	in := incoming{Message: c.newMessage(first, first.From, fmt.Sprintf("%d %d", p[0].ID, first.ID))}
	in.ID = address{chat: formatID(first.Chat.ID), replyTo: first.ID}.String()
	in.Edit, in.Backlog, in.Forward = p[0].edit, p[0].backlog, first.ForwardOrigin != nil
	in.sentAt, in.cut = first.Date, markdown.Units(first.Text) >= nearLimit
	in.MoreExpected = !in.Edit && (in.Forward || in.cut)
	in.Envelope.RepliesTo = c.replyTarget(repliedTo(first))
	in.forUs = in.Envelope.Direct || c.isOwn(repliedTo(first))

	var x extras
	for _, u := range p {
		if file := attachment(u.Message); file != nil {
			markOwnSpeech(file, u.Message)
			x.files = append(x.files, file)
		}
	}
	var text string
	for _, u := range p {
		w := words{text: fullText(u.Message)}
		if !in.Forward {
			w = c.readWords(u.Message)
		}
		if w.forOther {
			return incoming{forOther: true}
		}
		in.forUs = in.forUs || w.forUs
		text = join("\n\n", text, w.text, x.describe(u.Message))
	}
	if text == "" && len(x.files) == 0 {
		text = fullText(first) // The bot's name alone is a greeting.
	}

	envelope := in.Envelope
	switch {
	case p[0].decodeErr != nil:
		envelope.Problem = problemUnreadable
	case slices.ContainsFunc(x.files, tooLarge):
		envelope.Problem = problemTooLarge
	case text == "" && len(x.files) == 0:
		envelope.Problem = problemUnusable
	case in.Forward:
		// These are someone else's words, so they must not pass for a command.
		text = cmp.Or(text, "[A forwarded file]")
		envelope.Quote = &pb.Quote{Author: originName(first.ForwardOrigin), Text: text}
	case c.commands.IsNeverForAgent(text, ""):
		envelope.Text, in.control = text, true // The agent does not see a command, so it needs no quote.
	default:
		envelope.Text, envelope.Quote, in.control = text, c.quoteIn(first, &x), c.commands.IsCommandOrVerdict(text, "")
	}
	in.Downloads, in.missing = x.files, x.missing
	return in
}

// missingNotice returns a message that tells the sender what was left out of a post, if anything was. It
// goes through the inbox, so that only an admitted sender is told, and only once.
func (in incoming) missingNotice() (connector.Message, bool) {
	if len(in.missing) == 0 || in.Edit || in.Envelope.Problem != "" {
		return connector.Message{}, false
	}
	envelope := proto.CloneOf(in.Envelope)
	envelope.Key += " missing"
	envelope.Text, envelope.Quote = "", nil
	envelope.Problem = "I left out what I cannot read in that message: " + strings.Join(in.missing, ", ") + "."
	return connector.Message{Envelope: envelope, Address: in.Address}, true
}

// readPress makes a press an ordinary message from whoever pressed.
func (c *channel) readPress(u update) (connector.Message, bool) {
	press := u.Press
	under := press.Message.Message
	if gone := press.Message.InaccessibleMessage; gone != nil {
		under = &models.Message{Chat: gone.Chat}
	}
	if under == nil || press.From.IsBot || press.Data == "" {
		return connector.Message{}, false
	}
	id := fmt.Sprintf("%d %s", u.ID, press.ID)
	message := c.newMessage(under, &press.From, id)
	buttonID, askedIn := parseCallbackData(press.Data)
	if askedIn != 0 && !under.IsTopicMessage {
		// The answer counts in the topic that asked, and the reply to it goes where the request is.
		topic := &models.Message{Chat: under.Chat, IsTopicMessage: true, MessageThreadID: askedIn}
		message.Envelope = c.newMessage(topic, &press.From, id).Envelope
	}
	message.Envelope.Text, message.Pressed, message.Backlog = buttonID, true, u.backlog
	message.Envelope.RepliesTo = c.replyTarget(under)
	return message, true
}

// newMessage starts a message from a sender in the chat and topic of m. Update ids
// start again at random after a quiet week, so id holds more than that.
func (c *channel) newMessage(m *models.Message, sender *models.User, id string) connector.Message {
	direct := m.Chat.Type == models.ChatTypePrivate
	to := address{chat: formatID(m.Chat.ID)}
	if m.IsTopicMessage { // Otherwise the thread is just a chain of replies.
		to.topic = m.MessageThreadID
	}
	if !direct {
		to.replyTo = m.ID
	}

	original := c.migrations.original(to.chat)
	var chats []string
	for _, chat := range slices.Compact([]string{c.migrations.current(to.chat), original}) {
		chats = append(chats, chat)
		if to.topic != 0 {
			chats = append(chats, address{chat: chat, topic: to.topic}.String())
		}
	}
	return connector.Message{Address: to.String(), Envelope: &pb.Envelope{
		Key:          fmt.Sprintf("%d %s %s", c.me.ID, to.chat, id),
		Conversation: address{chat: original, topic: to.topic}.String(),
		Chats:        chats,
		Direct:       direct,
		Discreet:     !direct,
		Attended:     true,
		Sender:       &pb.Sender{Id: formatID(sender.ID), Name: userName(sender)},
	}}
}

func userName(u *models.User) string {
	return cmp.Or(strings.TrimSpace(u.FirstName+" "+u.LastName), u.Username)
}
