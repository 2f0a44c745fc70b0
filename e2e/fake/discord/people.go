package discord

import "time"

// Say posts a message as a person, as OtherBot or as Webhook, and returns it with its id.
func (s *Server) Say(m Message) Message {
	defer s.mu.Change()()
	return s.say(s.channel(m.Channel), m)
}

func (s *Server) say(c *channel, m Message) Message {
	m.Author, m.Channel = s.user(m.Author).id, c.ID
	s.findMentions(&m, allowAll(!m.QuietReply))
	s.post(c, &m)
	return m
}

// Voice returns a voice message to pass to [Server.Say].
func Voice(channelID, author ID, audio []byte, seconds float64) Message {
	return Message{
		Channel: channelID, Author: author, Flags: FlagVoiceMessage,
		Files: []File{{Name: "voice-message.ogg", MediaType: "audio/ogg", Content: audio, Seconds: seconds}},
	}
}

// Edit changes the text of a person's message.
func (s *Server) Edit(m Message, content string) {
	defer s.mu.Change()()
	stored := s.stored(m)
	stored.Content, stored.edited = content, time.Now()
	stored.Edits++
	s.findMentions(stored, allowAll(!stored.QuietReply))
	s.dispatchMessage("MESSAGE_UPDATE", stored)
}

// Unfurl adds a link preview. Discord sends that as an update, although nobody edited the message.
func (s *Server) Unfurl(m Message, preview Embed) {
	defer s.mu.Change()()
	stored := s.stored(m)
	stored.Embeds = append(list(stored.Embeds), preview)
	s.dispatchMessage("MESSAGE_UPDATE", stored)
}

// Delete deletes a message, as its author or a moderator would.
func (s *Server) Delete(m Message) {
	defer s.mu.Change()()
	s.remove(s.stored(m))
}

// Redeliver sends a message's event again. Discord's documentation says that an event may come more than once.
func (s *Server) Redeliver(m Message) {
	defer s.mu.Change()()
	s.dispatchMessage("MESSAGE_CREATE", s.stored(m))
}

func (s *Server) stored(m Message) *Message {
	stored := s.channel(m.Channel).message(m.ID)
	if stored == nil {
		s.t.Fatalf("discord: channel %s has no message %s", m.Channel, m.ID)
	}
	return stored
}
