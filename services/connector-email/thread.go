package email

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/services/connector-email/internal/mail"
)

const (
	// maxPerThread is how many answers and wait notices a thread gets in a day. It ends
	// a loop with a robot that does not mark its mail.
	maxPerThread = 50
	// maxPerSender does the same for a robot that starts a new thread each time.
	maxPerSender = 500

	maxReferences = 20
	maxSubject    = 400
)

var (
	ownID        = lazy.Compile(`^[0-9a-f]{32}\.([0-9a-f]{32})\.openstation@`)
	replySubject = lazy.Compile(`(?i)^re ?:`)
)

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
	chatCommand, _, isCommand := commands.Parse(c.text, "")
	_, _, isVerdict := command.ParseVerdict(c.text)
	switch {
	case chatCommand.Disruptive:
		// The session is new, or the mail that had the subject may never have run.
		t.Introduced, t.TopicHash = false, ""
	case c.problem == "" && !isCommand && !isVerdict && !handled:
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

// applyDailyLimits counts a mail against the daily limits. The first mail past one gets a
// notice in place of its answer, and those after it get silence.
func applyDailyLimits(thread, sender *dailyCount, now time.Time) (notice string, silent bool) {
	switch inThread, inAll := thread.add(now), sender.add(now); {
	case inThread > maxPerThread+1, inAll > maxPerSender+1:
		return "", true
	case inAll > maxPerSender:
		return senderFull, false
	case inThread > maxPerThread:
		return threadFull, false
	}
	return "", false
}

// countWaitNotice counts a wait notice against the daily limits, and reports whether it may be sent.
// It leaves room for one mail, because a mail is counted only after it has been accepted.
func (c *channel) countWaitNotice(ctx context.Context, to address) (allowed bool, err error) {
	err = c.updateThread(ctx, to.To, to.Thread, func(state *threadState, total *dailyCount) {
		inThread, inAll, now := state.dailyCount, *total, time.Now()
		allowed = inThread.add(now) < maxPerThread && inAll.add(now) < maxPerSender
		if allowed {
			state.dailyCount, *total = inThread, inAll
		}
	})
	return allowed, err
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

// A dailyCount counts the mails of the day that began at Since.
type dailyCount struct {
	Mails int       `json:"mails"`
	Since time.Time `json:"since"`
}

// add counts a mail, and returns its number within the day.
func (t *dailyCount) add(now time.Time) int {
	if now.Sub(t.Since) >= 24*time.Hour {
		t.Mails, t.Since = 0, now
	}
	t.Mails++
	return t.Mails
}

// An address is where a reply goes. It is stored in receipts, as JSON.
type address struct {
	To        string   `json:"to"`
	Subject   string   `json:"subject,omitempty"`
	Ancestors []string `json:"ancestors,omitempty"`
	// Thread is empty for a mail that starts one.
	Thread string `json:"thread,omitempty"`
	// Answers is the id of the approval request that the mail answered, if it answered one.
	Answers string `json:"answers,omitempty"`
}

// replyAddress addresses a reply to the authenticated author, and never to Reply-To or Cc.
func replyAddress(h mail.Header, thread string) address {
	to := address{To: h.From, Subject: truncate(signin.Redact(h.Subject), maxSubject), Thread: thread}
	if !replySubject.MatchString(to.Subject) {
		to.Subject = "Re: " + to.Subject
	}
	to.Ancestors = h.Ancestors
	if h.ID != "" {
		to.Ancestors = slices.Concat(h.Ancestors, []string{h.ID})
	}
	to.Ancestors = shorten(to.Ancestors)
	return to
}

// Address returns the address for a background turn's reply, which starts a new thread.
func (*channel) Address(chat string) string { return address{To: chat}.String() }

func (a address) String() string {
	data, _ := json.Marshal(a) // It holds only strings.
	return string(data)
}
