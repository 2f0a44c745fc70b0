package discord

import (
	"encoding/json"
	"slices"
	"time"
)

// A ChannelType is Discord's number for a kind of channel.
type ChannelType int

// The channel types.
const (
	TextChannel   ChannelType = 0
	DMChannel     ChannelType = 1
	Category      ChannelType = 4
	PublicThread  ChannelType = 11
	PrivateThread ChannelType = 12
	Forum         ChannelType = 15
)

// A Channel is a guild channel, a thread or a DM.
type Channel struct {
	ID   ID
	Type ChannelType
	Name string
	// Parent is a thread's channel, or a channel's category.
	Parent ID
	// Owner is the user who started a thread, or the person in a DM.
	Owner            ID
	Archived, Locked bool
	// Joined reports whether the bot is a member of the thread.
	Joined bool
	// Typing counts the bot's typing requests.
	Typing int
}

type channel struct {
	Channel
	overwrites     []overwrite
	messages       []*Message // oldest first
	lastMessage    ID         // It stays when that message is deleted.
	archiveMinutes int
	archiveChanged time.Time
}

type overwrite struct {
	ID    ID          `json:"id"`
	Type  int         `json:"type"` // 0 for a role and 1 for a member
	Allow Permissions `json:"allow"`
	Deny  Permissions `json:"deny"`
}

func (c *channel) isThread() bool { return c.Type == PublicThread || c.Type == PrivateThread }

func (c *channel) guild() ID {
	if c.Type == DMChannel {
		return 0
	}
	return Guild
}

func (c *channel) message(id ID) *Message {
	if i := slices.IndexFunc(c.messages, func(m *Message) bool { return m.ID == id }); i >= 0 {
		return c.messages[i]
	}
	return nil
}

// AddChannel adds a channel to the guild. It uses the Name, Type and Parent of its argument.
func (s *Server) AddChannel(c Channel) ID {
	defer s.mu.Change()()
	c.ID = s.newID(year)
	s.channels[c.ID] = &channel{Channel: c}
	s.dispatchChannel("CHANNEL_CREATE", s.channels[c.ID])
	return c.ID
}

// DeleteChannel deletes a thread, or a channel and its threads.
func (s *Server) DeleteChannel(id ID) {
	defer s.mu.Change()()
	if c := s.channel(id); c.isThread() {
		s.dispatchIn(c, "THREAD_DELETE", intentGuilds,
			object(`{"id":"%s","guild_id":"%s","parent_id":"%s","type":%d}`, id, Guild, c.Parent, c.Type))
	} else {
		s.dispatchChannel("CHANNEL_DELETE", c)
	}
	for _, c := range s.findChannels(func(c *channel) bool { return c.ID == id || c.isThread() && c.Parent == id }) {
		delete(s.channels, c.ID)
	}
}

// Overwrite sets a channel's permission overwrite for a role or a member.
func (s *Server) Overwrite(channelID, target ID, allow, deny Permissions) {
	defer s.mu.Change()()
	c, o := s.channel(channelID), overwrite{ID: target, Allow: allow, Deny: deny}
	if s.role(target) == nil {
		o.Type = 1
	}
	c.overwrites = append(slices.DeleteFunc(c.overwrites, func(old overwrite) bool { return old.ID == target }), o)
	s.dispatchChannel("CHANNEL_UPDATE", c)
}

// DM returns the channel of a user's direct messages with the bot.
func (s *Server) DM(user ID) ID {
	defer s.read()()
	return s.dm(s.user(user).id).ID
}

// Channel returns the current state of a channel, if it exists.
func (s *Server) Channel(id ID) (Channel, bool) {
	defer s.read()()
	if c := s.channels[id]; c != nil {
		return c.Channel, true
	}
	return Channel{}, false
}

func (s *Server) dm(user ID) *channel {
	if found := s.findChannels(func(c *channel) bool { return c.Type == DMChannel && c.Owner == user }); len(found) > 0 {
		return found[0]
	}
	// The DM is old, so that a test can date its messages in the past.
	c := &channel{Channel: Channel{ID: s.newID(year), Type: DMChannel, Owner: user}}
	s.channels[c.ID] = c
	return c
}

// channel is for ids that a test gives, and fails the test if there is no such channel.
func (s *Server) channel(id ID) *channel {
	if s.channels[id] == nil {
		s.t.Fatalf("discord: there is no channel %s", id)
	}
	return s.channels[id]
}

func (s *Server) dispatchChannel(event string, c *channel) {
	if s.inGuild {
		s.dispatch(event, intentGuilds, s.channelJSON(c))
	}
}

func (s *Server) channelJSON(c *channel) json.RawMessage {
	common := object(`{"id":"%s","type":%d,"last_message_id":%s,"flags":0}`, c.ID, c.Type, encode(c.lastMessage))
	if c.Type == DMChannel {
		return with(common, object(`{"recipients":[%s]}`, s.users[c.Owner].json()))
	}
	common = with(common, object(`{"guild_id":"%s","name":%s,"parent_id":%s,"rate_limit_per_user":0}`,
		Guild, encode(c.Name), encode(c.Parent)))
	if c.isThread() {
		return with(common, c.threadFields())
	}
	if c.Type == Forum {
		common = with(common, object(`{"available_tags":[],"default_reaction_emoji":null,"default_sort_order":null,
			"default_forum_layout":0}`))
	}
	return with(common, object(`{"position":0,"topic":null,"nsfw":false,"permission_overwrites":%s}`,
		encode(list(c.overwrites))))
}

func (s *Server) channelsJSON(channels []*channel) json.RawMessage {
	objects := []json.RawMessage{}
	for _, c := range channels {
		objects = append(objects, s.channelJSON(c))
	}
	return encode(objects)
}
