package slack

import (
	"encoding/json"
	"html"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/markdown"
)

// A Message is a post by anyone.
type Message struct {
	Channel, User string
	// Thread is the parent's ts, for a reply.
	Thread string
	// Text is in Slack's encoding: see [Escape].
	Text        string
	Files       []File
	Attachments []Attachment
	// Blocks is a JSON list. A person's message without it gets a rich_text copy of its text.
	Blocks json.RawMessage
	// BotID is set on an app's post, even one in a person's name. A webhook's post has no User.
	BotID, Username string
	// Age makes the message one that was posted so long ago.
	Age time.Duration

	// The rest is filled in by the server.

	TS string
	// Markdown, Sections and Context are the text of the blocks of those types.
	Markdown, Sections, Context string
	Buttons                     []Button
	Reactions                   []string
	Edits                       int
	Deleted                     bool

	edited *edit
}

// A Button is an element of an actions block.
type Button struct {
	Label, Value string

	action, block string
}

// Visible returns what a person reads in a message.
func (m Message) Visible() string {
	switch {
	case m.Markdown != "":
		return markdown.Plain(m.Markdown)
	case m.Sections != "":
		return html.UnescapeString(m.Sections)
	}
	return html.UnescapeString(m.Text)
}

// History returns all of a channel's messages, with replies and deleted ones,
// oldest first.
func (s *Server) History(channel string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	history := make([]Message, len(s.channels[channel]))
	for i, m := range s.channels[channel] {
		history[i] = *m
		history[i].Reactions = slices.Clone(m.Reactions)
	}
	return history
}

// Current returns a message as it is now.
func (s *Server) Current(m Message) Message {
	history := s.History(m.Channel)
	return history[slices.IndexFunc(history, func(other Message) bool { return other.TS == m.TS })]
}

// Replies returns what the bot has posted in a thread, or outside any if thread
// is empty.
func (s *Server) Replies(channel, thread string) []Message {
	return slices.DeleteFunc(s.History(channel), func(m Message) bool {
		return m.User != BotUser || m.Thread != thread || m.Deleted
	})
}

// AwaitReply waits for the first of Replies that shows text.
func (s *Server) AwaitReply(channel, thread, text string) (reply Message) {
	s.t.Helper()
	s.Await("a reply in "+channel+" "+thread+" with "+text, func() bool {
		for _, reply = range s.Replies(channel, thread) {
			if strings.Contains(reply.Visible(), text) {
				return true
			}
		}
		return false
	})
	return reply
}

// OnPost calls see with each new post by the bot, before the bot gets the response.
func (s *Server) OnPost(see func(Message)) {
	defer s.mu.Change()()
	s.onPost = see
}

// The methods below need the lock.

func (s *Server) add(m *Message) *Message {
	m.TS, m.Files, m.Attachments = s.tsAgo(m.Age), s.upload(m.Files), slices.Clone(m.Attachments)
	for i := range m.Attachments {
		m.Attachments[i].Files = s.upload(m.Attachments[i].Files)
	}
	stored := *m
	history := append(slices.Clone(s.channels[m.Channel]), &stored)
	slices.SortFunc(history, func(a, b *Message) int { return strings.Compare(a.TS, b.TS) })
	s.channels[m.Channel] = history
	return &stored
}

func (s *Server) upload(files []File) []File {
	files = slices.Clone(files)
	for i := range files {
		if f := &files[i]; f.id == "" {
			f.id = s.newID("F")
			s.files[f.id] = f
		}
	}
	return files
}

func (s *Server) find(channel, ts string) *Message {
	history := s.channels[channel]
	i, found := slices.BinarySearchFunc(history, ts, func(m *Message, ts string) int {
		return strings.Compare(m.TS, ts)
	})
	if !found || history[i].Deleted {
		return nil
	}
	return history[i]
}
