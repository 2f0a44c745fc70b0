package discord

import (
	"cmp"
	"context"
	"slices"

	disgo "github.com/disgoorg/disgo/discord"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
)

// A thread is what the bot remembers of one. It is stored as JSON. Its fields are ids, so that a message
// that is read again from the history is judged as it was when it was sent.
type thread struct {
	// JoinedAt is the message that last brought the bot in, and LeftAt is the last /leave.
	JoinedAt snowflake `json:"joined_at,omitempty"`
	LeftAt   snowflake `json:"left_at,omitempty"`
	// OpenedBy is the message that gave the agent the thread's text: the first one, or the one that quoted it.
	OpenedBy snowflake `json:"opened_by,omitempty"`
	// SeenUntil is an id up to which the agent already has the thread, so that a quote starts after it.
	SeenUntil snowflake `json:"seen_until,omitempty"`
}

func threadKey(id snowflake) string { return "thread." + id.String() }

// follows reports whether a message is for the bot although it does not mention the bot. A thread is the
// bot's own if the bot opened it or wrote its first message.
func (t *thread) follows(message snowflake, own bool) bool {
	if t.LeftAt != 0 && message > t.LeftAt {
		return t.JoinedAt > t.LeftAt && message >= t.JoinedAt
	}
	if t.JoinedAt == 0 {
		return own
	}
	// After a /leave, a message from before JoinedAt may have been sent while the bot was not following.
	return message >= t.JoinedAt || own && t.LeftAt == 0
}

func (t *thread) join(at snowflake) {
	if t.JoinedAt <= t.LeftAt {
		t.JoinedAt = at
	}
}

func (t *thread) leave(at snowflake) {
	t.LeftAt = at
	if t.OpenedBy != 0 {
		t.OpenedBy, t.SeenUntil = 0, at
	}
}

func (l *listener) follows(ctx context.Context, in *incoming) (bool, error) {
	known, err := connector.GetState[thread](ctx, l.client.State, threadKey(in.thread))
	return err == nil && known.follows(in.trigger, in.info.underOwnPost || in.info.OwnerID == l.self.bot.ID), err
}

func (c *channel) changeThread(ctx context.Context, id snowflake, edit func(*thread)) error {
	return connector.ChangeState(ctx, c.client.State, threadKey(id), edit)
}

func (c *channel) commands() command.Set {
	return command.In(c.env.Manifest.Current).On(manifest.ConnectorDiscord)
}

// updateThread makes the bot join or leave an admitted sender's thread, and quotes the thread in the first
// message that the agent gets. The thread's state is stored before the receipt and names that message, so a
// crash between the two writes loses nothing.
func (l *listener) updateThread(ctx context.Context, in *incoming, position snowflake) error {
	parsed, _, isCommand := l.commands().Parse(in.text, "")
	if parsed.Name == command.Leave {
		return l.changeThread(ctx, in.thread, func(t *thread) { t.leave(position) })
	}
	known, err := connector.GetState[thread](ctx, l.client.State, threadKey(in.thread))
	if err != nil {
		return err
	}
	opens := !l.commands().IsNeverForAgent(in.text, "") && (known.OpenedBy == 0 || known.OpenedBy == in.trigger)
	if opens && in.kind != inNewThread {
		opens = l.quoteThread(ctx, in, known.SeenUntil)
	}
	// The bridge or a handler may answer instead of the agent. The next message must then quote the thread.
	_, handled := l.env.Manifest.Current().InboundHandler(in.text)
	return l.changeThread(ctx, in.thread, func(t *thread) {
		t.join(position)
		if opens && !handled && !isCommand {
			t.OpenedBy = in.trigger
		}
	})
}

// quoteThread adds the thread's first message and its latest replies to a message's quotes. If seenUntil is
// set, it adds only what others have written since then. It returns false if Discord did not return them.
func (l *listener) quoteThread(ctx context.Context, in *incoming, seenUntil snowflake) bool {
	if in.trigger == in.thread {
		return true // This is the first message of a forum post.
	}
	own := in.quotes
	in.quotes = nil
	defer func() { in.quotes = append(in.quotes, own...) }()
	first, replies, err := l.readThread(ctx, in.address, seenUntil)
	if err != nil {
		l.env.Log.Warn("could not read a thread", "chat", in.channel, "error", err)
		in.quote("", "[The thread's earlier messages could not be read]")
		return false
	}
	add := func(m *message) {
		in.quote(m.speaker(), connector.CutQuotedPost(in.textOf(m), in.leaveOut))
	}
	if first != nil {
		add(first)
	}
	from := connector.FirstQuotedReply(len(replies), func(i int) string { return in.textOf(&replies[i]) })
	if from > 0 {
		in.quote("", in.leaveOut("the oldest of this thread's replies"))
	}
	for i := from; i < len(replies); i++ {
		add(&replies[i])
	}
	return true
}

// textOf returns a message of a quoted thread. What it leaves out is not reported, since others sent it.
func (n names) textOf(m *message) string { return (&content{names: n}).describe(m, nil) }

// readThread returns the thread's first message, if it has one, and one page of the messages before the trigger.
func (l *listener) readThread(ctx context.Context, a address, seenUntil snowflake) (*message, []message, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	replies, err := l.api.messages(ctx, a.thread, disgo.QueryValues{"before": a.trigger, "limit": pageSize})
	if err == nil && len(replies) == 0 {
		err = l.api.checkHistoryAccess(ctx, a.thread, a.trigger)
	}
	replies = slices.DeleteFunc(replies, func(m message) bool {
		isOwn := m.Author.ID == l.self.bot.ID
		isNotice := m.Type == disgo.MessageTypeThreadStarterMessage || !m.isFromPerson() && !m.isFromApp()
		return isNotice || m.ID <= cmp.Or(seenUntil, a.thread) || isOwn && (seenUntil != 0 || m.isPreview())
	})
	if err != nil || seenUntil != 0 {
		return nil, replies, err
	}
	// The first message is in the parent channel. In a forum it is in the thread.
	for _, channel := range []snowflake{a.channel, a.thread} {
		switch first, err := l.api.message(ctx, channel, a.thread); {
		case err == nil:
			return &first, replies, nil
		case !isPermanent(err):
			return nil, nil, err
		}
	}
	return nil, replies, nil
}
