package slack

import (
	"context"
	"slices"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
)

// A thread is what the bot remembers of one. It is stored as JSON.
type thread struct {
	// Joined is set once an admitted sender has brought the bot in.
	Joined bool `json:"joined,omitempty"`
	// Invited is who wrote to the bot while the bridge could not say whether they
	// are admitted. Their own replies are passed on, for the bridge to judge.
	Invited []string `json:"invited,omitempty"`
	// Left is set from the leave command until the next mention.
	Left bool `json:"left,omitempty"`
	// JoinedAt is the ts of the mention that brought the bot in. Earlier replies were not for the bot.
	JoinedAt string `json:"joined_at,omitempty"`
	// OpenedBy is the message that gave the agent the thread's text: the parent
	// itself, or the reply that quoted the thread.
	OpenedBy string `json:"opened_by,omitempty"`
	// SeenUntil is a ts up to which the agent already has the thread, so that a quote starts after it.
	SeenUntil string `json:"seen_until,omitempty"`

	// Channel and TS say where the thread is, and Active is the ts of its last message for the bot.
	// They are empty in a record from an earlier release.
	Channel string `json:"channel,omitempty"`
	TS      string `json:"ts,omitempty"`
	Active  string `json:"active,omitempty"`
}

// follows reports whether a reply is for the bot although it does not mention the bot.
func (t *thread) follows(m *message) bool {
	if t.Left || m.sent < t.JoinedAt || startsWithMention(m.text) {
		return false
	}
	return m.underBot || t.Joined || slices.Contains(t.Invited, m.sender)
}

// join makes the bot follow the thread. Until a sender is known to be admitted, it follows only them.
func (t *thread) join(m *message, admitted bool) {
	if t.Left || !t.Joined && len(t.Invited) == 0 && !m.underBot && m.press == nil {
		t.JoinedAt = m.sent
	}
	if admitted {
		t.Joined, t.Invited, t.Left = true, nil, false
	} else if !t.Joined && !slices.Contains(t.Invited, m.sender) {
		t.Invited = append(t.Invited, m.sender)
	}
}

func (t *thread) leave(ts string) {
	t.Joined, t.Invited, t.Left = false, nil, true
	t.quoteAfter(ts)
}

// quoteAfter makes the next message for the agent quote the replies after ts. If the agent has not had
// the thread yet, that message quotes all of it.
func (t *thread) quoteAfter(ts string) {
	if t.OpenedBy != "" {
		t.OpenedBy, t.SeenUntil = "", ts
	}
}

func threadKey(conversation string) string { return "thread." + id.Hash(conversation) }

// saveThread stores a thread. One that was answered in the meantime stays joined.
func (c *channel) saveThread(ctx context.Context, conversation string, t thread) error {
	return connector.ChangeState(ctx, c.client.State, threadKey(conversation), func(stored *thread) {
		if stored.Joined && !t.Left {
			t.Joined, t.Invited = true, nil
		}
		*stored = t
	})
}

// recordReply records that the bot is about to reply in a thread. An invited thread becomes joined,
// because outside a DM only admitted senders get a reply. If the message that quoted the thread was
// refused, the next message must quote the thread again.
func (c *channel) recordReply(ctx context.Context, conversation string, refused func(id string) bool) error {
	return connector.ChangeState(ctx, c.client.State, threadKey(conversation), func(t *thread) {
		if len(t.Invited) > 0 {
			t.Joined, t.Invited, t.Left = true, nil, false
		}
		if refused(t.OpenedBy) {
			t.OpenedBy = ""
		}
	})
}
