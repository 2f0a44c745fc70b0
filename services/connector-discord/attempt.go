package discord

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
)

const (
	maxNonce = 25
	// maxClockSkew is how far this machine's clock may be ahead of Discord's.
	maxClockSkew = time.Minute
)

// An attempt keeps one part of a reply from being posted twice. Discord drops a message whose nonce it has
// seen in the last few minutes. A retry may come later than that, so it first looks in the history.
type attempt struct {
	nonce string
	// retryAfter is zero on the first attempt. On a later one, any message that an earlier attempt has
	// posted has a higher id than this.
	retryAfter snowflake
}

// attemptKey is the context key under which a part passes its attempt to the method that sends it.
type attemptKey struct{}

func attemptOf(ctx context.Context) attempt {
	a, _ := ctx.Value(attemptKey{}).(attempt)
	return a
}

func nonceOf(parts ...string) string { return id.Hash(parts...)[:maxNonce] }

// beginAttempt records in the receipt that a part is about to be sent, unless an earlier attempt has.
func (c *channel) beginAttempt(r connector.Reply, part int) (attempt, error) {
	a := attempt{nonce: nonceOf(r.ID, strconv.Itoa(part))}
	if after, retried := strings.CutPrefix(r.SendNote(), a.nonce+" "); retried {
		a.retryAfter = parseSnowflake(after)
		return a, nil
	}
	// The last message that was sent is excluded, because it may have the same text as this one.
	after := max(snowflakeAt(time.Now().Add(-maxClockSkew)), c.posts.highestID())
	return a, r.SaveSendNote(a.nonce + " " + after.String())
}

// findSent returns the message that an earlier attempt has posted, or zero. The history has no nonces, so it
// compares the content. If the bot may not read the history, only the nonce prevents a repeat.
func (c *channel) findSent(ctx context.Context, channel snowflake, d draft) (snowflake, error) {
	if d.retryAfter == 0 {
		return 0, nil
	}
	messages, _, err := c.api.messagesAfter(ctx, channel, d.retryAfter)
	if isPermanent(err) {
		return 0, nil
	}
	for i := range messages {
		m := &messages[i]
		if m.Author.ID == c.self.bot.ID && d.matches(m) && !c.posts.carriesAnotherPart(m.ID, d.nonce) {
			return m.ID, nil
		}
	}
	return 0, err
}

func (d draft) contentIn(channel snowflake) postContent {
	if d.file != nil {
		return postContent{channel: channel, fileSize: d.file.size}
	}
	return postContent{channel: channel, text: strings.TrimSpace(d.text)}
}

// matches compares a file by its size, because Discord changes some characters of a file's name.
func (d draft) matches(m *message) bool {
	if d.file != nil {
		return len(m.Attachments) == 1 && m.Attachments[0].Size == d.file.size
	}
	return !m.isPreview() && strings.TrimSpace(m.Content) == strings.TrimSpace(d.text)
}
