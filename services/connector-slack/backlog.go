package slack

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
)

const (
	// positionKey holds the ts up to which every message has been received.
	positionKey = "position"
	// positionLag is how far the position stays behind the present. It is longer than a dead socket can
	// go unnoticed, so the position never passes a message that such a socket has lost.
	positionLag = 3 * pingTimeout

	// backlogLookupTimeout is longer than lookupTimeout, because no acknowledgement is due.
	backlogLookupTimeout = 10 * time.Second
)

// startPosition stores the present as the position if there is none, so that the first start answers
// nothing from before it.
func (l *listener) startPosition(ctx context.Context) error {
	return connector.ChangeState(ctx, l.client.State, positionKey, func(position *string) {
		*position = cmp.Or(*position, timestamp(time.Now()))
	})
}

// keepUp runs while one socket is open. It reads the messages that were missed, and then moves the
// position forward. It calls attempted after each attempt to read.
func (l *listener) keepUp(ctx context.Context, attempted func()) {
	defer attempted()
	pause := backoff.Backoff{Min: time.Second, Max: 5 * time.Minute}
	for behind := true; ctx.Err() == nil; behind = l.storeFailed.Swap(false) {
		// This is read before the pause, because the machine may be suspended during the pause.
		reached := timestamp(time.Now())
		for behind {
			err := l.readBacklog(ctx)
			attempted()
			if err == nil || ctx.Err() != nil {
				break
			}
			l.env.Log.Warn("could not read all missed messages; trying again", "error", err)
			_ = pause.Wait(ctx) // If ctx ends, the next attempt says so.
		}
		if backoff.Sleep(ctx, positionLag) != nil || l.storeFailed.Load() {
			continue
		}
		err := connector.ChangeState(ctx, l.client.State, positionKey, func(position *string) {
			*position = max(*position, reached)
		})
		if err != nil && ctx.Err() == nil {
			l.env.Log.Warn("could not store the position in Slack's history", "error", err)
		}
	}
}

// A backlogReader makes one pass over the history.
type backlogReader struct {
	*listener
	// since is the ts after which messages are answered.
	since string
	// started is the ts at which the pass started, and oldest is connector.MaxBacklogAge before that.
	started, oldest string
	// threadCalls leaves part of the rate limit of conversations.replies for quoting threads.
	threadCalls *rate.Limiter
}

// readBacklog stores the messages for the bot that were sent after the position. An error in one
// channel does not keep it from reading the others.
func (l *listener) readBacklog(ctx context.Context) error {
	position, err := connector.GetState[string](ctx, l.client.State, positionKey)
	if err != nil || position == "" {
		return err
	}
	oldest := timestamp(time.Now().Add(-connector.MaxBacklogAge))
	if position < oldest {
		l.env.Log.Warn("skipped the messages that are more than 24 hours old", "from", position, "to", oldest)
	}
	r := backlogReader{
		listener: l, since: max(position, oldest), started: timestamp(time.Now()), oldest: oldest,
		threadCalls: rate.NewLimiter(rate.Every(2*time.Second), 20),
	}
	channels, err := r.listChannels(ctx)
	failures := []error{err}
	for _, channel := range channels {
		failures = append(failures, r.readChannel(ctx, channel))
	}
	return errors.Join(append(failures, r.readOldThreads(ctx, channels))...)
}

// listChannels returns the known channels, and the others that the app's scopes let it list.
func (r *backlogReader) listChannels(ctx context.Context) ([]string, error) {
	channels := r.channels.list()
	request := slackapi.GetConversationsForUserParameters{Limit: pageSize, ExcludeArchived: true}
	for scope, kind := range map[string]string{
		"channels:read": "public_channel", "groups:read": "private_channel", "im:read": "im", "mpim:read": "mpim",
	} {
		if slices.Contains(grantedScopes(r.self), scope) {
			request.Types = append(request.Types, kind)
		}
	}
	var err error
	for more := len(request.Types) > 0; more; {
		more = false
		err = r.call(ctx, "", func() error {
			page, next, err := r.api.GetConversationsForUserContext(ctx, &request)
			if err != nil {
				return err
			}
			for _, channel := range page {
				channels = append(channels, channel.ID)
			}
			request.Cursor, more = next, next != ""
			return nil
		})
	}
	slices.Sort(channels)
	return slices.Compact(channels), err
}

// readChannel reads a whole day of a channel, because only a thread's parent shows that the thread has
// new replies.
func (r *backlogReader) readChannel(ctx context.Context, channel string) error {
	posts, err := r.read(ctx, channel, func() ([]post, bool, error) { return r.api.history(ctx, channel, r.oldest) })
	if err != nil {
		return err
	}
	for _, parent := range slices.Clone(posts) {
		if parent.LatestReply > r.since {
			replies, err := r.readThread(ctx, address{channel: channel, thread: parent.TS})
			if err != nil {
				return err
			}
			posts = append(posts, replies...)
		}
	}
	return r.store(ctx, posts)
}

func (r *backlogReader) readThread(ctx context.Context, a address) ([]post, error) {
	if err := r.threadCalls.Wait(ctx); err != nil {
		return nil, err
	}
	return r.read(ctx, a.channel, func() ([]post, bool, error) { return r.api.replies(ctx, a, r.since, "") })
}

func (r *backlogReader) read(
	ctx context.Context, channel string, fetch func() (posts []post, complete bool, err error),
) (posts []post, err error) {
	err = r.call(ctx, channel, func() error {
		fetched, complete, err := fetch()
		if err == nil && !complete {
			r.env.Log.Warn("skipped part of a long history", "chat", channel, "read", len(fetched))
		}
		posts = fetched
		return err
	})
	return posts, err
}

// call waits out rate limits. It logs a refusal that a retry cannot fix, and returns nil for it.
func (r *backlogReader) call(ctx context.Context, channel string, try func() error) error {
	for {
		err := try()
		if isPermanent(err) {
			r.env.Log.Warn("skipped history that Slack refuses to return", "chat", channel, "error", err)
			return nil
		}
		limited, ok := errors.AsType[*slackapi.RateLimitedError](err)
		if !ok {
			return err
		}
		if err := backoff.Sleep(ctx, max(limited.RetryAfter, time.Second)); err != nil {
			return err
		}
	}
}

// store stores the new messages among posts, oldest first in each conversation.
func (r *backlogReader) store(ctx context.Context, posts []post) error {
	slices.SortFunc(posts, func(a, b post) int { return strings.Compare(a.TS, b.TS) })
	posts = slices.CompactFunc(posts, func(a, b post) bool { return a.TS == b.TS })
	conversations := map[string][]*message{}
	for i := range posts {
		m := readPost(&posts[i], r.self.UserID)
		if m == nil || !m.forBot && !m.hasParent || m.viaApp && !r.isListed(m.sender) {
			continue
		}
		if m.sent <= r.since {
			continue
		}
		receipt, err := r.receipt(ctx, m)
		if err != nil {
			return err
		}
		if receipt == nil {
			conversation := r.conversation(m.address)
			conversations[conversation] = append(conversations[conversation], m)
		}
	}
	for _, conversation := range slices.Sorted(maps.Keys(conversations)) {
		stored := make(chan error, 1)
		r.queues.Add(conversation, func() { stored <- r.storeInOrder(ctx, conversations[conversation]) })
		if err := <-stored; err != nil {
			return err
		}
	}
	return nil
}

func (r *backlogReader) storeInOrder(ctx context.Context, messages []*message) error {
	for i, m := range messages {
		m.backlog, m.moreBehind = m.sent < r.started, i+1 < len(messages) && messages[i+1].sent < r.started
		if err := r.storeMessage(ctx, m, time.Now().Add(backlogLookupTimeout)); err != nil {
			return err
		}
	}
	return nil
}
