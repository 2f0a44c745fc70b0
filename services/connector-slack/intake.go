package slack

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// lookupTimeout is how long after its arrival a message may wait for names, its
	// thread and the bridge. It then goes on without them, which leaves half of
	// Slack's three seconds for storing it.
	lookupTimeout = 1500 * time.Millisecond

	// longText is the length from which a message may be one part of a longer paste. Slack's apps cut
	// a paste into messages of about 4,000 characters.
	longText = 3500
)

// commandPrefix starts a chat command, because Slack reserves "/".
func commandPrefix() string { return manifest.SpecOf(manifest.ConnectorSlack).CommandPrefix }

// storeMessage stores a message if it is for the bot. Once it returns nil, the message
// may be acknowledged. Look-ups end at the deadline.
func (l *listener) storeMessage(ctx context.Context, m *message, deadline time.Time) error {
	if m.viaApp && !l.isListed(m.sender) {
		l.env.Log.Debug("ignored an app's post, because its user is not a listed person", "user", m.sender)
		return nil
	}
	if l.inbox.Drops(l.emptyEnvelope(m)) {
		return nil // The look-ups below would count against the app's rate limits at Slack.
	}
	lookups, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if m.edit != nil {
		return l.storeEdit(ctx, lookups, m)
	}
	return l.storeNew(ctx, lookups, m)
}

func (l *listener) isListed(user string) bool {
	_, listed := l.env.Manifest.Current().Identify(manifest.ConnectorSlack, user)
	return listed
}

func (l *listener) storeNew(ctx, lookups context.Context, m *message) error {
	var known thread
	if m.thread != "" {
		var err error
		if known, err = connector.GetState[thread](ctx, l.client.State, threadKey(l.conversation(m.address))); err != nil {
			return err
		}
	}
	if !m.forBot && (l.mentionsOnly || !known.follows(m)) {
		return nil
	}
	if err := l.channels.add(ctx, m.channel); err != nil {
		return err
	}
	l.warnIfExternal(m)
	l.prefetchNames(m)
	if m.thread != "" && !m.stopButton {
		// Slack sends a mention as two events, and only the first may change the thread. The second
		// still goes to the inbox, which resumes the receipt if nothing is handling it.
		receipt, err := l.receipt(ctx, m)
		if err != nil {
			return err
		}
		if receipt == nil {
			if err := l.updateThread(ctx, lookups, m, known); err != nil {
				return err
			}
		}
	}

	envelope := l.envelope(lookups, m)
	// A forward with a comment is complete. One without belongs with the messages around it.
	bareForward := m.forwarded && envelope.Text == ""
	err := l.inbox.Accept(ctx, connector.Message{
		Envelope: envelope, Address: m.String(), Downloads: listDownloads(m.files, m.sender), ID: m.id,
		Pressed: m.press != nil, Backlog: m.backlog, Forward: bareForward,
		MoreExpected: m.moreBehind || bareForward || utf8.RuneCountInString(envelope.Text) >= longText,
	})
	if err != nil {
		return err
	}
	if m.press != nil {
		l.queues.Add("press "+m.String(), func() { l.showPress(ctx, m) })
	}
	return l.reportMissing(ctx, m)
}

// storeEdit passes on an edit of a message that the bot has taken. An edit that adds a mention to any
// other recent message makes it a new message.
func (l *listener) storeEdit(ctx, lookups context.Context, m *message) error {
	receipt, err := l.receipt(ctx, m)
	if err != nil {
		return err
	}
	if receipt == nil {
		if m.edit.addsMention && m.sent > timestamp(time.Now().Add(-connector.MaxBacklogAge)) {
			return l.storeNew(ctx, lookups, m)
		}
		return nil
	}
	if m.edit.ts == "" {
		return nil
	}
	l.prefetchNames(m)
	envelope := l.envelope(lookups, m)
	if m.edit.addsMention && (receipt.Closed || envelope.Text == receipt.Envelope.GetText()) {
		return nil // The other event for this edit has stored the message.
	}
	envelope.Key += "/edit/" + m.edit.ts
	return l.inbox.Accept(ctx, connector.Message{Envelope: envelope, Address: m.String(), ID: m.id, Edit: true})
}

// receipt returns nil for a message that has not been stored.
func (l *listener) receipt(ctx context.Context, m *message) (*pb.Receipt, error) {
	entry, err := l.client.Receipts.Get(ctx, l.client.TurnID(l.key(m)))
	return entry.Record, err
}

// emptyEnvelope says who sent a message and where, and has none of its content.
func (l *listener) emptyEnvelope(m *message) *pb.Envelope {
	return &pb.Envelope{
		Key: l.key(m), Conversation: l.conversation(m.address), Chats: l.channels.ids(m.channel), Direct: m.direct(),
		Sender: &pb.Sender{Id: m.sender}, Attended: true, Discreet: !m.direct(), CommandMark: commandPrefix(),
	}
}

func (l *listener) envelope(lookups context.Context, m *message) *pb.Envelope {
	envelope := l.emptyEnvelope(m)
	envelope.Quote, envelope.RepliesTo = l.joinQuotes(lookups, m.quotes), l.replyTarget(m)
	envelope.Text = l.decode(lookups, withoutMention(m.text, l.self.UserID))
	if m.press != nil {
		envelope.Text = m.press.button
		if m.press.askedIn != "" {
			envelope.Conversation = l.conversation(address{channel: m.channel, thread: m.press.askedIn})
		}
	}
	if l.needsSenderName(m) {
		envelope.Sender.Name = l.name(lookups, m.sender)
	}
	if m.decodeErr != nil {
		l.env.Log.Error("could not decode a message", "turn", l.client.TurnID(envelope.Key), "error", m.decodeErr)
		envelope.Problem = "I could not read that message."
	}
	return envelope
}

// reportMissing tells the sender what the agent did not get.
func (l *listener) reportMissing(ctx context.Context, m *message) error {
	missing := m.missing
	if l.env.Manifest.Current().Transcribe != nil {
		missing = m.missingDespiteTranscription()
	}
	return l.inbox.ReportLeftOut(ctx, l.emptyEnvelope(m), m.String(), missing)
}

func (l *listener) warnIfExternal(m *message) {
	if !m.external {
		return
	}
	if _, warned := l.warnedExternal.LoadOrStore(m.channel, true); !warned {
		l.env.Log.Warn("this channel is shared with another organization, "+
			"whose members can read the agent's replies and approval requests", "chat", m.channel)
	}
}

// updateThread makes the bot join or leave an admitted sender's thread, and quotes the thread in the
// first message that the agent gets. The thread's state is stored before the receipt and names that
// message, so a crash between the two writes loses nothing.
func (l *listener) updateThread(ctx, lookups context.Context, m *message, known thread) error {
	who := l.emptyEnvelope(m)
	text := decode(withoutMention(m.text, l.self.UserID), func(user string) string { return user })
	commands := command.In(l.env.Manifest.Current).On(manifest.ConnectorSlack)
	c, _, isCommand := commands.Parse(text, commandPrefix())
	if c.Name == command.Leave && !m.direct() {
		if admitted, err := l.client.Admitted(lookups, who); !admitted {
			return err
		}
		known.leave(m.sent)
		return l.saveThread(ctx, who.Conversation, known)
	}

	if l.mentionsOnly && !m.direct() && known.OpenedBy != m.id {
		known.quoteAfter(path.Base(known.OpenedBy)) // The id of a press ends in its ts.
	}
	mayReachAgent := !commands.IsNeverForAgent(text, commandPrefix())
	wantsQuote := m.hasParent && mayReachAgent && (known.OpenedBy == "" || known.OpenedBy == m.id)
	earlier := make(chan *threadQuote, 1)
	if seenUntil := known.SeenUntil; wantsQuote {
		go func() { earlier <- l.quoteThread(lookups, m, seenUntil) }()
	} else {
		earlier <- nil
	}
	if !known.Joined || wantsQuote {
		admitted, err := l.client.Admitted(lookups, who)
		if err == nil && !admitted {
			return nil
		}
		known.join(m, admitted)
	}

	quoted := <-earlier
	if quoted != nil {
		m.quotes = slices.Concat(quoted.quotes, m.quotes)
		m.missing = append(m.missing, quoted.missing...)
	}
	// An inbound handler or the bridge may answer instead of the agent. The next message must then quote the thread.
	_, handled := l.env.Manifest.Current().InboundHandler(text)
	if !m.hasParent || quoted != nil && !quoted.failed && !handled && !isCommand {
		known.OpenedBy = m.id
	}
	known.Channel, known.TS, known.Active = m.channel, m.thread, max(known.Active, m.sent)
	return l.saveThread(ctx, who.Conversation, known)
}

func (l *listener) prefetchNames(m *message) {
	if l.needsSenderName(m) {
		l.names.prefetch(m.sender)
	}
	l.names.prefetch(mentioned(withoutMention(m.text, l.self.UserID))...)
}

// needsSenderName reports whether the sender's name is worth a look-up. The agent is told it in a channel,
// and the admins are told a stranger's.
func (l *listener) needsSenderName(m *message) bool {
	return !m.direct() || l.inbox.IsFromStranger(l.emptyEnvelope(m))
}

func (l *listener) decode(ctx context.Context, text string) string {
	l.names.prefetch(mentioned(text)...)
	return strings.TrimSpace(decode(text, func(user string) string { return l.name(ctx, user) }))
}

// name falls back on the user's id.
func (l *listener) name(ctx context.Context, user string) string {
	return cmp.Or(l.names.get(ctx, user), user)
}
