//go:build slow

package chaos

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	fake "github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/internal/backoff"
)

// A conversation is a group and the messages that were sent in it. It is not safe for concurrent use.
type conversation struct {
	*runner
	// number is its place in the plan. The gatedChat has none.
	number int
	chat   int64
	// sent holds its messages, by their ids.
	sent       map[int]message
	unanswered map[int]bool
	// read counts the bot's messages that have been looked at.
	read int
	// again are the updates to deliver again once all messages are answered.
	again []fake.Update
	// unsure is set once a message has been taken as ended which may still be open.
	unsure bool
}

func (s *runner) newConversation(number int, chat int64) *conversation {
	return &conversation{runner: s, number: number, chat: chat, sent: map[int]message{}, unanswered: map[int]bool{}}
}

// sendPosts returns once all the posts have a reply or ctx has ended.
func (c *conversation) sendPosts(ctx context.Context, posts []post) {
	for len(posts) > 0 {
		n := 1
		for n < len(posts) && posts[n].immediate {
			n++
		}
		c.until(ctx, posts[0].at)
		if c.active.Acquire(ctx, 1) != nil {
			return
		}
		c.sendTogether(ctx, posts[:n])
		// A conversation that waits for an approval holds no permit, and costs the services little.
		if !slices.ContainsFunc(posts[:n], func(p post) bool { return p.ask != nil }) {
			c.awaitReplies(ctx)
		}
		c.active.Release(1)
		c.awaitReplies(ctx)
		posts = posts[n:]
	}
}

// sendTogether sends a post and the immediate ones that follow it.
func (c *conversation) sendTogether(ctx context.Context, posts []post) {
	var lastHasStarted func() bool
	for i, p := range posts {
		_ = backoff.Sleep(ctx, p.delay)
		if p.duringLast {
			await(ctx, time.Minute, 50*time.Millisecond, lastHasStarted)
		}
		if i+1 < len(posts) && posts[i+1].duringLast {
			lastHasStarted = c.journal.Watch(p.text)
		}
		m := message{
			Text: p.text, Sender: -c.chat, Queues: modeOf(c.number) != "refuse", Concurrent: len(posts) > 1,
		}
		if p.fromOther {
			m.Sender += 100_000
		} else if neededIn(c.number) > 0 {
			m.Sender, m.Person = idOf(ada), ada
		}
		m, update := c.send(m)
		if p.ask != nil {
			c.audience.follow(ctx, c.number, m, *p.ask)
		}
		if p.redelivered {
			c.again = append(c.again, update)
		}
	}
}

// sendGated sends ada's next message to the gatedAgent.
func (c *conversation) sendGated() {
	c.send(message{Text: fmt.Sprintf("gated/%d tool", len(c.sent)), Sender: idOf(ada), Person: ada, Gated: true})
}

// send completes a message and posts it.
func (c *conversation) send(m message) (message, fake.Update) {
	posted := c.telegram.Compose(fake.Group(c.chat), fake.Person(m.Sender, "Someone"), "@"+fake.Username+" "+m.Text)
	m.Conversation, m.Sent, m.AfterFaults = c.chat, time.Now(), c.afterFaults
	m.Concurrent = m.Concurrent || c.unsure
	c.sent[posted.ID], c.unanswered[posted.ID] = m, true
	c.progress.sent.Add(1)
	return m, c.telegram.Post(posted)
}

// awaitReplies waits until each message has the first part of its reply, or ctx ends.
func (c *conversation) awaitReplies(ctx context.Context) {
	for ; len(c.unanswered) > 0; c.read++ {
		reply, err := c.telegram.Reply(ctx, c.chat, c.read)
		if err != nil {
			return
		}
		if !isOutcome(reply) {
			continue
		}
		// A notice does not say which messages were merged into its turn.
		endedEarly := outcomeOf([]part{partOf(reply)}).endsTurnEarly()
		for id := range c.unanswered {
			m := c.sent[id]
			mayShare := endedEarly && id != reply.ReplyTo && m.Sender == c.sent[reply.ReplyTo].Sender
			if id == reply.ReplyTo || mayShare || strings.Contains(textOf(reply), " "+m.Text) {
				delete(c.unanswered, id)
				c.progress.ended.Add(1)
			}
			c.unsure = c.unsure || mayShare
		}
	}
	for _, update := range c.again {
		c.telegram.Redeliver(update)
	}
	c.again = nil
}

// textOf returns a message's text, or that of the reply which it carries as a file.
func textOf(m fake.Sent) string {
	if m.File != nil && m.File.Name == wholeReplyFile {
		return string(m.File.Content)
	}
	return m.Text
}

func partOf(m fake.Sent) part {
	p := part{Text: textOf(m), At: m.At}
	if m.File != nil {
		p.File, p.Digest = m.File.Name, digestOf(m.File.Content)
	}
	return p
}

var reminderPattern = regexp.MustCompile(`Reminder r\d+-\w+`)

// reminderIn returns the reminder that a message delivers, or "". A late one has more text around it.
func reminderIn(m fake.Sent) string { return reminderPattern.FindString(m.Text) }

// isOutcome is false for an approval request, a reminder, and the lines that only say that a message waits.
func isOutcome(m fake.Sent) bool {
	return !isCopy(m) && reminderIn(m) == "" && !strings.Contains(m.Text, "in line") &&
		!strings.Contains(m.Text, "is queued") && !strings.HasPrefix(m.Text, "I am waiting for") &&
		!strings.Contains(m.Text, "Your message is kept")
}

// strangerChats returns the chats in which the nth stranger writes. The first is their DM.
func strangerChats(n int) []int64 { return []int64{int64(700_000 + n), closedChat, unroutedChat} }

// sendAsStranger has a new unlisted person write in each of their chats. Only one goroutine at a time may call it.
func (s *runner) sendAsStranger() {
	chats := strangerChats(s.strangers)
	person := fake.Person(chats[0], "Stranger")
	for _, chat := range chats {
		in, text := fake.Group(chat), fmt.Sprintf("stranger%d/%d tool", s.strangers, chat)
		if chat == person.ID {
			in = fake.DM(person)
		}
		s.telegram.Say(in, person, "@"+fake.Username+" "+text)
		s.fromStrangers = append(s.fromStrangers, chatText{chat, text, time.Now()})
	}
	s.strangers++
}
