package discord

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/openstation-dev/openstation/internal/connector"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// lookupTimeout limits the calls to Discord for one message. The server's later messages wait for them.
const lookupTimeout = 15 * time.Second

// An arrival says how a message reached the connector.
type arrival struct {
	// backlog is set if the message was sent while the connector was not connected.
	backlog bool
	// moreBehind is set if the sender's next message in that chat was missed too.
	moreBehind bool
	// byEdit is set if an edit has made it a message for the bot.
	byEdit bool
}

// An incoming is a message, a press or a slash command for the bot.
type incoming struct {
	address
	// info describes the channel or the thread that it was sent in. It is empty in a DM.
	info       channelInfo
	senderName string
	// answers is the bot's message that was replied to or pressed, if there is one.
	answers snowflake
	content
}

// locate returns an incoming with no content. A channel that Discord does not describe, such as a thread
// that has been deleted, counts as a channel of its own.
func (l *listener) locate(ctx context.Context, guild, channel, trigger snowflake, sender user) (*incoming, error) {
	in := &incoming{address: address{kind: inDM, channel: channel}, senderName: sender.name()}
	if guild != 0 {
		var err error
		if in.info, err = l.directory.channel(ctx, channel); isPermanent(err) {
			in.info = channelInfo{ID: channel}
		} else if err != nil {
			return nil, err
		}
		in.address = addressOf(in.info)
	}
	in.trigger, in.user = trigger, sender.ID
	return in, nil
}

// read returns nil for a message that is not for the bot.
func (l *listener) read(ctx context.Context, m *message) (*incoming, error) {
	lookups, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	in, err := l.locate(lookups, m.GuildID, m.ChannelID, m.ID, m.Author)
	if err != nil {
		return nil, err
	}
	roles, err := l.directory.findRoles(lookups, m.GuildID, mentionedRoles(m.Content))
	if err != nil {
		return nil, err
	}
	n := names{bot: l.self.bot.ID, roles: roles}
	if in.kind != inDM && !n.addressesBot(m) {
		if in.kind == inChannel {
			l.forwards.add(m)
			return nil, nil
		}
		if leadingMention.MatchString(m.Content) {
			return nil, nil
		}
		if follows, err := l.follows(ctx, in); !follows {
			return nil, err
		}
	}

	root := m.ID
	if m.repliesTo(n.bot) {
		// A reply that the bot had to post outside its thread refers to the thread's first message.
		in.answers, root = m.RepliedTo.ID, cmp.Or(m.RepliedTo.Reference.MessageID, m.RepliedTo.ID)
	}
	if in.kind == inChannel {
		in.kind, in.thread = inNewThread, root
	}
	in.content = readContent(m, n)
	if forward := l.forwards.commentedBy(m); forward != nil {
		in.quoteForwarded(forward)
	}
	return in, nil
}

// storeMessage stores a message if it is for the bot. It may be called again for the same message.
func (l *listener) storeMessage(ctx context.Context, m *message, how arrival) error {
	in, err := l.read(ctx, m)
	if in == nil || l.inbox.Drops(in.emptyEnvelope()) {
		return err
	}
	position := m.ID
	if how.byEdit {
		position = snowflakeAt(m.Edited)
	}
	if err := l.remember(ctx, in, position); err != nil {
		return err
	}
	envelope := in.envelope()
	if in.isEmpty() && m.Content == "" {
		envelope.Problem = "I could not read that message."
	}
	// Discord sends the comment on a forward as a message of its own.
	forward := len(m.Snapshots) > 0 && in.text == ""
	err = l.inbox.Accept(ctx, connector.Message{
		Envelope: envelope, Address: in.String(), Downloads: in.downloads, ID: m.ID.String(),
		Backlog: how.backlog, Forward: forward, MoreExpected: forward || how.moreBehind && in.thread != m.ID,
	})
	if err != nil {
		return err
	}
	return l.inbox.ReportLeftOut(ctx, in.emptyEnvelope(), in.String(), in.missing)
}

// remember stores what a new message of an admitted sender changes: the list of DMs, or its thread.
func (l *listener) remember(ctx context.Context, in *incoming, position snowflake) error {
	if !l.inbox.Admits(in.emptyEnvelope()) {
		return nil
	}
	if in.kind == inDM {
		return l.directory.rememberDM(ctx, in.user, in.channel)
	}
	if receipt, err := l.receipt(ctx, in.trigger); receipt != nil || err != nil {
		return err
	}
	return l.updateThread(ctx, in, position)
}

// storeEdit passes on an edit of a message that the bot has taken. An edit of any other recent message that
// now mentions the bot makes it a new message. Discord also reports a link preview, a pin and a new thread
// as updates, and those are not edits.
func (l *listener) storeEdit(ctx context.Context, m *message, how arrival) error {
	if m.Edited.IsZero() {
		return nil
	}
	in, err := l.read(ctx, m)
	if in == nil {
		return err
	}
	receipt, err := l.receipt(ctx, m.ID)
	if err != nil {
		return err
	}
	if receipt == nil {
		if !in.addressesBot(m) || time.Since(m.ID.time()) > connector.MaxBacklogAge {
			return nil
		}
		how.byEdit = true
		return l.storeMessage(ctx, m, how)
	}
	envelope := in.envelope()
	if receipt.Closed || m.Edited.Before(receipt.Received.AsTime()) && envelope.Text == receipt.Envelope.GetText() {
		return nil
	}
	envelope.Key += "/edit/" + strconv.FormatInt(m.Edited.UnixMicro(), 10)
	return l.inbox.Accept(ctx, connector.Message{
		Envelope: envelope, Address: in.String(), ID: m.ID.String(), Edit: true, Backlog: how.backlog,
	})
}

// receipt returns nil for a message that has not been stored.
func (l *listener) receipt(ctx context.Context, trigger snowflake) (*pb.Receipt, error) {
	entry, err := l.client.Receipts.Get(ctx, l.client.TurnID(trigger.String()))
	return entry.Record, err
}

// emptyEnvelope says who wrote where, and has none of the content.
func (in *incoming) emptyEnvelope() *pb.Envelope {
	return &pb.Envelope{
		Key: in.trigger.String(), Conversation: in.conversation(), Chats: in.chats(), Direct: in.kind == inDM,
		Sender: &pb.Sender{Id: in.user.String(), Name: in.senderName}, Attended: true, Discreet: in.kind != inDM,
	}
}

func (in *incoming) envelope() *pb.Envelope {
	envelope := in.emptyEnvelope()
	envelope.Text, envelope.Quote = in.text, connector.JoinQuotes(in.quotes)
	switch {
	case in.info.underOwnPost, in.kind == inNewThread && in.answers != 0:
		envelope.RepliesTo = &pb.ReplyTarget{Message: in.thread.String(), Thread: true}
	case in.answers != 0:
		envelope.RepliesTo = &pb.ReplyTarget{Message: in.answers.String()}
	}
	return envelope
}
