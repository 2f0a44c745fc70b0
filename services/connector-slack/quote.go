package slack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/openstation-dev/openstation/internal/connector"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A threadQuote is the part of a thread that came before a message.
type threadQuote struct {
	quotes []quote
	// missing names what was left out to stay within the limits.
	missing []string
	// failed is set if Slack did not return the thread. The only quote then says so.
	failed bool
}

// quoteThread returns the first message of m's thread and the latest replies before m. If seenUntil is
// set, it returns only what others have written since then.
func (l *listener) quoteThread(ctx context.Context, m *message, seenUntil string) *threadQuote {
	posts, complete, err := l.api.replies(ctx, m.address, seenUntil, m.sent)
	if err != nil {
		l.env.Log.Warn("could not read a thread", "chat", m.channel, "error", err)
		return &threadQuote{quotes: []quote{{text: "[The thread's earlier messages could not be read]"}}, failed: true}
	}
	posts = slices.DeleteFunc(posts, func(p post) bool {
		byBot := p.User == l.self.UserID
		return p.TS >= m.sent || p.TS <= seenUntil || byBot && seenUntil != ""
	})
	var first []post
	if len(posts) > 0 && posts[0].TS == m.thread {
		first, posts = posts[:1], posts[1:]
	}
	from := connector.FirstQuotedReply(len(posts), func(i int) string { return describePost(&posts[i]) })
	for _, p := range slices.Concat(first, posts[from:]) {
		l.names.prefetch(p.User)
	}

	var c content
	add := func(posts []post) {
		for _, p := range posts {
			text := connector.CutQuotedPost(describePost(&p), c.leaveOut)
			c.quotes = append(c.quotes, quote{l.speaker(ctx, &p), text})
		}
	}
	add(first)
	if from > 0 {
		note := c.leaveOut(fmt.Sprintf("the oldest %d of this thread's replies", from))
		c.quotes = append(c.quotes, quote{text: note})
	}
	add(posts[from:])
	if !complete {
		c.quotes = append(c.quotes, quote{text: c.leaveOut("the latest replies of this very long thread")})
	}
	return &threadQuote{quotes: c.quotes, missing: c.missing}
}

// speaker marks an app's post, because an app can post under any name.
func (l *listener) speaker(ctx context.Context, p *post) string {
	if p.BotID == "" {
		return l.name(ctx, p.User)
	}
	return cmp.Or(p.Username, l.names.get(ctx, p.User), p.BotProfile.Name, p.BotID) + " (app)"
}

// describePost returns all of a post as text. Its files are named, and not downloaded.
func describePost(p *post) string {
	c := readContent(p)
	parts := []string{c.text}
	for _, q := range c.quotes {
		parts = append(parts, "[Quoted] "+connector.Attribute(escape(q.author), q.text))
	}
	for _, f := range c.files {
		parts = append(parts, escape("[File, not downloaded: "+strconv.Quote(f.name())+"]"))
	}
	return lines(parts...)
}

// joinQuotes decodes the quotes and joins them. It returns nil if there is nothing to quote.
func (l *listener) joinQuotes(ctx context.Context, quotes []quote) *pb.Quote {
	decoded := make([]*pb.Quote, len(quotes))
	for i, q := range quotes {
		decoded[i] = &pb.Quote{Author: q.author, Text: l.decode(ctx, q.text)}
	}
	return connector.JoinQuotes(decoded)
}
