package slack

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/connector"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A bot token cannot search Slack or list threads by their latest reply. So a new reply in a thread that
// began before connector.MaxBacklogAge is found only through its parent, or by asking for that thread.
const (
	// maxOldPages limits how far back one channel is searched for such parents. Each page costs a call.
	maxOldPages = 5
	// maxOldThreads limits the joined threads beyond those pages that are checked. Each costs a call.
	maxOldThreads = 100
)

// readOldThreads stores the new replies in the threads that are too old for readChannel to find.
func (r *backlogReader) readOldThreads(ctx context.Context, channels []string) error {
	var failures []error
	var threads []address
	searched := map[address]bool{}
	for _, channel := range channels {
		parents, err := r.readOldParents(ctx, channel)
		failures = append(failures, err)
		for _, parent := range parents {
			a := address{channel: channel, thread: parent.TS}
			searched[a] = true
			if parent.LatestReply > r.since {
				threads = append(threads, a)
			}
		}
	}
	joined, err := r.listOldJoinedThreads(ctx, searched)
	failures = append(failures, err)
	for _, a := range append(threads, joined...) {
		replies, err := r.readThread(ctx, a)
		failures = append(failures, err, r.store(ctx, replies))
	}
	return errors.Join(failures...)
}

// readOldParents returns the old messages of a channel that have replies. It logs where it stopped if
// the channel has more than maxOldPages.
func (r *backlogReader) readOldParents(ctx context.Context, channel string) (parents []post, err error) {
	err = r.call(ctx, channel, func() error {
		posts, complete, err := r.api.historyUntil(ctx, channel, r.oldest, maxOldPages)
		if !complete && len(posts) > 0 {
			r.env.Log.Info("skipped the oldest threads of a channel; a missed mention there is found only "+
				"if the bot has joined the thread", "chat", channel, "before", posts[len(posts)-1].TS)
		}
		parents = slices.DeleteFunc(posts, func(p post) bool { return p.LatestReply == "" })
		return err
	})
	return parents, err
}

// listOldJoinedThreads returns the most recently used of the old joined threads that are not in searched.
func (r *backlogReader) listOldJoinedThreads(ctx context.Context, searched map[address]bool) ([]address, error) {
	entries, err := r.client.State.Select(ctx, func(*pb.Note) bool { return true })
	if err != nil {
		return nil, err
	}
	var threads []thread
	for _, entry := range entries {
		t := connector.DecodeState[thread](entry.Record)
		isOld := strings.HasPrefix(entry.Key, "thread.") && t.TS != "" && t.TS <= r.oldest
		if isOld && !t.Left && !searched[address{channel: t.Channel, thread: t.TS}] {
			threads = append(threads, t)
		}
	}
	slices.SortFunc(threads, func(a, b thread) int { return strings.Compare(b.Active, a.Active) })
	if len(threads) > maxOldThreads {
		r.env.Log.Info("skipped the least recently used threads", "threads", len(threads)-maxOldThreads)
		threads = threads[:maxOldThreads]
	}
	addresses := make([]address, len(threads))
	for i, t := range threads {
		addresses[i] = address{channel: t.Channel, thread: t.TS}
	}
	return addresses, nil
}
