package discord

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	// nonceWindow stands for the documentation's "past few minutes".
	nonceWindow = 3 * time.Minute
	postFlags   = FlagSuppressEmbeds | FlagSuppressNotifications | FlagVoiceMessage
)

type usedNonce struct {
	channel, message ID
	at               time.Time
}

// ExpireNonces forgets the nonces, as Discord does after a few minutes.
func (s *Server) ExpireNonces() {
	defer s.mu.Change()()
	clear(s.nonces)
}

// checkSend returns a response only if the bot may not post in the channel.
func (s *Server) checkSend(c *channel) *response {
	switch {
	case c.Type == Forum || c.Type == Category:
		return refuse(http.StatusBadRequest, 50008, "Cannot send messages in a non-text channel")
	case c.Type == DMChannel && s.users[c.Owner].blocksDMs:
		return refuse(http.StatusForbidden, 50007, "Cannot send messages to this user")
	case c.Type == DMChannel && !s.inGuild:
		return refuse(http.StatusForbidden, 50278, "Cannot send messages to this user due to having no mutual guilds")
	case c.Locked && !s.can(c, ManageThreads):
		return threadLocked()
	case c.isThread() && !s.can(c, SendMessagesInThreads), !c.isThread() && !s.can(c, SendMessages):
		return missingPermissions()
	}
	return nil
}

func (s *Server) createMessage(r *request) *response {
	var d draft
	if refused := cmp.Or(s.checkSend(r.channel), decode(r, &d)); refused != nil {
		return refused
	}
	m, refused := s.compose(r.channel, &d, r.files)
	if refused != nil {
		return refused
	}
	// A nonce belongs to its author, not to a channel.
	if used, found := s.nonces[m.Nonce]; found && d.EnforceNonce && time.Since(used.at) < nonceWindow {
		c := s.channels[used.channel]
		if c == nil || c.message(used.message) == nil {
			return unknownMessage()
		}
		return s.created(c.message(used.message))
	}
	s.findMentions(&m, cmp.Or(d.Allowed, allowAll(true)))
	s.post(r.channel, &m)
	if m.Nonce != "" {
		s.nonces[m.Nonce] = usedNonce{m.Channel, m.ID, time.Now()}
	}
	return s.created(&m)
}

// created is the only REST response that has the nonce.
func (s *Server) created(m *Message) *response {
	return ok(with(s.restMessage(m), struct {
		Nonce string `json:"nonce,omitempty"`
	}{m.Nonce}))
}

// compose makes a new message of the bot's from a draft, or returns the response that refuses it.
func (s *Server) compose(c *channel, d *draft, uploads []upload) (Message, *response) {
	m := Message{Channel: c.ID, Author: Bot, Nonce: d.nonce()}
	if refused := s.refer(c, &m, d.Reference); refused != nil {
		return m, refused
	}
	m, refused := d.apply(m, uploads, postFlags)
	if len(m.Files) > 0 && !s.can(c, AttachFiles) || len(m.Embeds) > 0 && !s.can(c, EmbedLinks) ||
		m.Flags&FlagVoiceMessage != 0 && !s.can(c, SendVoiceMessages) {
		refused = cmp.Or(refused, missingPermissions())
	}
	return m, refused
}

// refer makes m a reply or a forward, and returns a response only if that is refused.
func (s *Server) refer(c *channel, m *Message, to *reference) *response {
	if to == nil {
		return nil
	}
	unknown := invalid("message_reference", "MESSAGE_REFERENCE_UNKNOWN_MESSAGE", "Unknown message")
	if to.Type == 1 {
		source := s.channels[to.Channel]
		if source == nil || !s.can(source, ViewChannel) || source.message(to.Message) == nil {
			return unknown
		}
		m.Forward = source.message(to.Message)
		return nil
	}
	switch other := c.message(to.Message); {
	case !s.can(c, ReadMessageHistory):
		return refuse(http.StatusForbidden, 160002, "Cannot reply without permission to read message history")
	case to.Channel != 0 && to.Channel != c.ID:
		return invalid("message_reference", "REPLIES_CANNOT_REFERENCE_OTHER_CHANNEL",
			"Cannot reply to a message in a different channel")
	case other != nil && other.isSystem():
		return invalid("message_reference", "REPLIES_CANNOT_REPLY_TO_SYSTEM_MESSAGE", "Cannot reply to a system message")
	case other != nil && !other.isEphemeral():
		m.ReplyTo = other.ID
	case to.FailIfNotExists == nil || *to.FailIfNotExists:
		return unknown
	}
	return nil
}

func (s *Server) editMessage(r *request) *response {
	switch {
	case r.message.isEphemeral():
		return unknownMessage()
	case r.message.Author != Bot:
		return refuse(http.StatusForbidden, 50005, "Cannot edit a message authored by another user")
	}
	var d draft
	if refused := decode(r, &d); refused != nil {
		return refused
	}
	if refused := s.edit(r.message, &d, r.files); refused != nil {
		return refused
	}
	return ok(s.restMessage(r.message))
}

// edit changes one of the bot's messages, and returns a response only if that is refused. New content gets its
// mentions from this request alone: an edit does not inherit the post's allowed_mentions.
func (s *Server) edit(m *Message, d *draft, uploads []upload) *response {
	if s.channels[m.Channel].Archived {
		return threadArchived()
	}
	changed, refused := d.apply(*m, uploads, FlagSuppressEmbeds)
	if refused != nil {
		return refused
	}
	*m = changed
	m.Files, m.Flags, m.edited = s.identifyFiles(m.Files), m.Flags&^FlagLoading, time.Now()
	m.Edits++
	if d.Content.set {
		s.findMentions(m, cmp.Or(d.Allowed, allowAll(true)))
	}
	s.dispatchMessage("MESSAGE_UPDATE", m)
	return nil
}

// deleteMessage also works in an archived thread.
func (s *Server) deleteMessage(r *request) *response {
	switch {
	case r.message.isEphemeral():
		return unknownMessage()
	case r.message.Author != Bot && !s.can(r.channel, ManageMessages):
		return missingPermissions()
	}
	s.remove(r.message)
	return noContent()
}

func (s *Server) getMessage(r *request) *response {
	switch {
	case !s.can(r.channel, ReadMessageHistory):
		return missingAccess()
	case r.message.isEphemeral():
		return unknownMessage()
	}
	return ok(s.restMessage(r.message))
}

// getHistory returns a page newest first. With `after`, the page has the oldest messages after that id.
func (s *Server) getHistory(r *request) *response {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	switch {
	case err != nil || limit < 1:
		return invalid("limit", "NUMBER_TYPE_MIN", "int value should be greater than or equal to 1.")
	case limit > 100:
		return invalid("limit", "NUMBER_TYPE_MAX", "int value should be less than or equal to 100.")
	case !s.can(r.channel, ReadMessageHistory):
		return ok(object(`[]`))
	}
	all := slices.DeleteFunc(slices.Clone(r.channel.messages), (*Message).isEphemeral)
	position := func(id ID) int {
		i, _ := slices.BinarySearchFunc(all, id, func(m *Message, id ID) int { return cmp.Compare(m.ID, id) })
		return i
	}
	start := len(all) - limit
	switch {
	case query.Has("around"):
		start = position(parseID(query.Get("around"))) - limit/2
	case query.Has("before"):
		start = position(parseID(query.Get("before"))) - limit
	case query.Has("after"):
		start = position(parseID(query.Get("after")) + 1)
	}
	page := []json.RawMessage{}
	for _, m := range slices.Backward(all[max(start, 0):min(start+limit, len(all))]) {
		page = append(page, s.restMessage(m))
	}
	return ok(encode(page))
}

func (s *Server) typing(r *request) *response {
	if refused := s.checkSend(r.channel); refused != nil {
		return refused
	}
	r.channel.Typing++
	return noContent()
}

// react adds or removes the bot's reaction. The guild has no custom emoji, and a name such as "eyes" is not one.
func (s *Server) react(r *request) *response {
	emoji, adding := r.PathValue("emoji"), r.Method == http.MethodPut
	switch {
	case !regexp.MustCompile(`^[0-9#*]?[^\x00-\x{a8}]+$`).MatchString(emoji):
		return refuse(http.StatusBadRequest, 10014, "Unknown Emoji")
	case r.channel.Archived:
		return threadArchived()
	case adding && !s.can(r.channel, AddReactions|ReadMessageHistory):
		return missingPermissions()
	case adding == slices.Contains(r.message.Reactions, emoji):
		return noContent()
	}
	event, intent := "MESSAGE_REACTION_REMOVE", intentGuildReactions
	reactions := slices.DeleteFunc(slices.Clone(r.message.Reactions), func(e string) bool { return e == emoji })
	if adding {
		event, reactions = "MESSAGE_REACTION_ADD", append(reactions, emoji)
	}
	r.message.Reactions = reactions
	if r.channel.Type == DMChannel {
		intent = intentDirectReactions
	}
	s.dispatch(event, intent, with(guildField(r.channel), object(`{"user_id":"%s","channel_id":"%s","message_id":"%s",
		"emoji":{"id":null,"name":%s},"burst":false,"type":0}`, Bot, r.Channel, r.Message, encode(emoji))))
	return noContent()
}
