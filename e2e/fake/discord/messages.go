package discord

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// Some of Discord's message types.
const (
	TypeDefault       = 0
	TypePinned        = 6
	TypeMemberJoined  = 7
	TypeThreadCreated = 18
	TypeReply         = 19
	TypeCommand       = 20
	TypeThreadStarter = 21
)

// Some of Discord's message flags.
const (
	FlagSuppressEmbeds        = 1 << 2
	FlagHasThread             = 1 << 5
	FlagEphemeral             = 1 << 6
	FlagLoading               = 1 << 7
	FlagSuppressNotifications = 1 << 12
	FlagVoiceMessage          = 1 << 13
	FlagHasSnapshot           = 1 << 14
)

// A Message is what a user or the bot has posted.
type Message struct {
	// ID is set by the server.
	ID      ID
	Channel ID
	Author  ID
	// Age dates a new message in the past.
	Age     time.Duration
	Type    int
	Flags   int
	Content string
	Files   []File
	Embeds  []Embed
	// ReplyTo is a message in the same channel.
	ReplyTo ID
	// QuietReply is for a person's reply that does not mention the author of the other message.
	QuietReply bool
	// Forward is the message that this one forwards. It need not have been posted.
	Forward *Message
	// Sticker is the name of a sticker.
	Sticker string
	Poll    *Poll

	// The server sets the fields below.
	Buttons []Button
	Nonce   string
	// Reactions are the bot's own.
	Reactions []string
	Edits     int

	rows        []component
	mentions    mentions
	edited      time.Time
	interaction *interaction
}

// A File is an attachment.
type File struct {
	// ID is set by the server.
	ID        ID
	Name      string
	MediaType string
	Content   []byte
	// Seconds is the length of a voice message.
	Seconds float64
}

// A Button is a component that a person can press.
type Button struct {
	CustomID, Label string
	Style           int
	Disabled        bool
}

// An Embed is a card under a message. Its Type is "rich" unless it is a link preview, such as "article".
type Embed struct {
	Type        string       `json:"type"`
	Title       string       `json:"title,omitempty"`
	Description string       `json:"description,omitempty"`
	URL         string       `json:"url,omitempty"`
	Fields      []EmbedField `json:"fields,omitempty"`
}

// An EmbedField is a named value in an embed.
type EmbedField struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Inline bool   `json:"inline"`
}

// A Poll is a question with its answers.
type Poll struct {
	Question string
	Answers  []string
}

// Messages returns the messages in a channel, oldest first. It includes the ephemeral ones.
func (s *Server) Messages(channelID ID) (messages []Message) {
	defer s.read()()
	if c := s.channels[channelID]; c != nil {
		for _, m := range c.messages {
			messages = append(messages, *m)
		}
	}
	return messages
}

// Replies returns what the bot has posted in a channel, oldest first, without system messages.
func (s *Server) Replies(channelID ID) []Message {
	return slices.DeleteFunc(s.Messages(channelID), func(m Message) bool { return m.Author != Bot || m.isSystem() })
}

// Current returns the state of a message now. It returns the zero value if the message was deleted.
func (s *Server) Current(m Message) Message {
	defer s.read()()
	if c := s.channels[m.Channel]; c != nil && c.message(m.ID) != nil {
		return *c.message(m.ID)
	}
	return Message{}
}

func (m *Message) isSystem() bool {
	return m.Type != TypeDefault && m.Type != TypeReply && m.Type != TypeCommand
}

func (m *Message) isEphemeral() bool { return m.Flags&FlagEphemeral != 0 }

// post stores a message and sends its event. A post reopens an archived thread.
func (s *Server) post(c *channel, m *Message) {
	m.ID, m.Channel, m.Files = cmp.Or(m.ID, s.newID(m.Age)), c.ID, s.identifyFiles(m.Files)
	if m.ReplyTo != 0 && m.Type == TypeDefault {
		m.Type = TypeReply
	}
	if m.Forward != nil {
		original := *m.Forward
		original.ID, original.Channel = cmp.Or(original.ID, s.newID(time.Hour)), cmp.Or(original.Channel, General)
		original.Files = s.identifyFiles(original.Files)
		m.Forward, m.Flags = &original, m.Flags|FlagHasSnapshot
	}
	c.messages = append(c.messages, m)
	slices.SortFunc(c.messages, func(a, b *Message) int { return cmp.Compare(a.ID, b.ID) })
	if m.isEphemeral() {
		return
	}
	if c.isThread() {
		c.Joined = c.Joined || m.Author == Bot || slices.Contains(m.mentions.users, Bot)
		if c.Archived {
			s.setArchived(c, false, c.Locked)
		}
	}
	c.lastMessage = max(c.lastMessage, m.ID)
	s.dispatchMessage("MESSAGE_CREATE", m)
}

func (s *Server) identifyFiles(files []File) []File {
	files = slices.Clone(files)
	for i := range files {
		files[i].ID = cmp.Or(files[i].ID, s.newID(0))
	}
	return files
}

func (s *Server) remove(m *Message) {
	c := s.channels[m.Channel]
	c.messages = slices.DeleteFunc(c.messages, func(other *Message) bool { return other == m })
	if !m.isEphemeral() {
		s.dispatchIn(c, "MESSAGE_DELETE", messageIntent(c),
			with(object(`{"id":"%s","channel_id":"%s"}`, m.ID, c.ID), guildField(c)))
	}
}

func guildField(c *channel) json.RawMessage {
	return encode(struct {
		Guild ID `json:"guild_id,omitzero"`
	}{c.guild()})
}

func messageIntent(c *channel) int {
	if c.Type == DMChannel {
		return intentDirectMessages
	}
	return intentGuildMessages
}

// dispatchMessage sends a message with the fields that only events have.
func (s *Server) dispatchMessage(event string, m *Message) {
	c := s.channels[m.Channel]
	if !s.can(c, ViewChannel) || m.isEphemeral() {
		return
	}
	extra := struct {
		Guild       ID              `json:"guild_id,omitzero"`
		ChannelType ChannelType     `json:"channel_type"`
		Member      json.RawMessage `json:"member,omitempty"`
		Nonce       string          `json:"nonce,omitempty"`
	}{Guild: c.guild(), ChannelType: c.Type}
	if c.Type != DMChannel && m.Author != Webhook {
		extra.Member = s.users[m.Author].partialMemberJSON()
	}
	if event == "MESSAGE_CREATE" {
		extra.Nonce = m.Nonce
	}
	for _, session := range s.sessions {
		if session.intents&messageIntent(c) != 0 {
			session.dispatch(event, with(s.messageJSON(m, session.intents&intentMessageContent != 0), extra))
		}
	}
}
