package email

import (
	"context"
	"slices"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/services/connector-email/internal/mail"
)

const maxReferences = 20

var ownID = lazy.Compile(`^[0-9a-f]{32}\.([0-9a-f]{32})\.openstation@`)

// messageID returns the Message-ID of a reply. The id includes the thread, because some
// clients cite only the mail that they answer.
func (a account) messageID(reply, thread string) string {
	return id.Hash(reply) + "." + thread + ".openstation@" + mail.Domain(a.address)
}

// threadOf returns the id of a mail's thread, which is a hash of the first mail's id. Clients
// shorten References or leave it out, so the nearest ancestor with a known thread takes priority.
func (c *channel) threadOf(ctx context.Context, sender, messageID string, ancestors []string) (string, error) {
	if len(ancestors) == 0 {
		return id.Hash(messageID), nil
	}
	for _, ancestor := range slices.Backward(shorten(ancestors)) {
		if own := ownID.FindStringSubmatch(ancestor); own != nil {
			return own[1], nil
		}
		if thread, found, err := c.storedMailThread(sender, ancestor).get(ctx); found || err != nil {
			return thread, err
		}
	}
	return id.Hash(ancestors[0]), nil
}

// shorten limits a list of ancestors to the first one and the most recent ones.
func shorten(ancestors []string) []string {
	if len(ancestors) <= maxReferences {
		return ancestors
	}
	return slices.Concat(ancestors[:1], ancestors[len(ancestors)-maxReferences+1:])
}

// A threadState is the stored state of one thread.
type threadState struct {
	dailyCount
	// Introduced is set once a mail of the thread has gone to the agent's current session.
	Introduced bool `json:"introduced"`
	// TopicHash identifies the last subject that the agent was given. It is empty if that is not known.
	TopicHash string `json:"topic_hash,omitempty"`
}

// record notes what the agent knows after a mail. It does not depend on a reply, because mails that
// share a turn get only one. An inbound handler may answer a handled mail instead of the agent.
func (t *threadState) record(h mail.Header, c content, commands command.Set, handled bool) {
	chatCommand, _, _ := commands.Parse(c.text, "")
	switch {
	case chatCommand.Disruptive:
		// The session is new, or the mail that had the subject may never have run.
		t.Introduced, t.TopicHash = false, ""
	case c.problem == "" && !commands.IsCommandOrVerdict(c.text, "") && !handled:
		t.Introduced, t.TopicHash = true, id.Hash(h.Topic())
	}
}

// sentDigests returns the digests of the latest of our replies that a mail follows, if they are stored.
func (c *channel) sentDigests(ctx context.Context, ancestors []string) ([]string, error) {
	for _, ancestor := range slices.Backward(ancestors) {
		if ownID.MatchString(ancestor) {
			digests, _, err := c.storedDigests(ancestor).get(ctx)
			return digests, err
		}
	}
	return nil, nil
}

// updateThread changes the stored state of a thread and the daily count of its sender.
func (c *channel) updateThread(
	ctx context.Context, sender, thread string, change func(*threadState, *dailyCount),
) error {
	c.countsMu.Lock()
	defer c.countsMu.Unlock()
	state, _, err := c.storedThread(sender, thread).get(ctx)
	if err != nil {
		return err
	}
	total, _, err := c.storedSenderCount(sender).get(ctx)
	if err != nil {
		return err
	}
	change(&state, &total)
	if err := c.storedThread(sender, thread).set(ctx, state); err != nil {
		return err
	}
	return c.storedSenderCount(sender).set(ctx, total)
}
