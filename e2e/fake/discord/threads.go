package discord

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// StartThread starts a thread from a message, as a person. The thread has the id of the message.
func (s *Server) StartThread(by ID, from Message, name string) ID {
	defer s.mu.Change()()
	thread := Channel{ID: from.ID, Type: PublicThread, Name: name, Parent: from.Channel, Owner: s.user(by).id}
	return s.startThread(thread, 0, s.stored(from)).ID
}

// StartPost starts a thread that has no message in its parent, such as a forum post. The parent is the message's
// Channel. It returns the first message, whose Channel is the thread. In a forum, both have the same id.
func (s *Server) StartPost(name string, m Message) Message {
	defer s.mu.Change()()
	parent := s.channel(m.Channel)
	thread := Channel{ID: s.newID(m.Age), Type: PublicThread, Name: name, Parent: parent.ID, Owner: s.user(m.Author).id}
	if parent.Type == Forum {
		m.ID = thread.ID
	}
	return s.say(s.startThread(thread, 0, nil), m)
}

// Archive archives a thread. The next post reopens it.
func (s *Server) Archive(thread ID) {
	defer s.mu.Change()()
	s.setArchived(s.channel(thread), true, s.channel(thread).Locked)
}

// Lock archives and locks a thread, so that the bot cannot post in it.
func (s *Server) Lock(thread ID) {
	defer s.mu.Change()()
	s.setArchived(s.channel(thread), true, true)
}

// Threads returns the threads of a channel, oldest first.
func (s *Server) Threads(parent ID) (threads []Channel) {
	defer s.read()()
	for _, c := range s.findChannels(func(c *channel) bool { return c.isThread() && c.Parent == parent }) {
		threads = append(threads, c.Channel)
	}
	return threads
}

func (s *Server) startThread(thread Channel, archiveMinutes int, from *Message) *channel {
	thread.Joined = thread.Owner == Bot
	c := &channel{Channel: thread, archiveMinutes: cmp.Or(archiveMinutes, 4320), archiveChanged: time.Now()}
	s.channels[c.ID] = c
	s.dispatchIn(c, "THREAD_CREATE", intentGuilds, with(s.channelJSON(c), object(`{"newly_created":true}`)))
	switch parent := s.channels[c.Parent]; {
	case from != nil:
		from.Flags |= FlagHasThread
		s.dispatchMessage("MESSAGE_UPDATE", from)
		s.post(c, &Message{Author: c.Owner, Type: TypeThreadStarter, ReplyTo: from.ID, Age: from.Age})
	case parent.Type == Forum:
		parent.lastMessage = max(parent.lastMessage, c.ID)
	case c.Type == PublicThread:
		s.post(parent, &Message{ID: c.ID, Author: c.Owner, Type: TypeThreadCreated, Content: c.Name, Flags: FlagHasThread})
	}
	return c
}

func (s *Server) setArchived(c *channel, archived, locked bool) {
	if c.Archived != archived {
		c.archiveChanged = time.Now()
	}
	c.Archived, c.Locked = archived, locked
	s.dispatchIn(c, "THREAD_UPDATE", intentGuilds, s.channelJSON(c))
}

func (s *Server) createThread(r *request) *response {
	var body struct {
		Name    string      `json:"name"`
		Minutes int         `json:"auto_archive_duration"`
		Type    ChannelType `json:"type"`
		Message draft       `json:"message"`
	}
	if refused := decode(r, &body); refused != nil {
		return refused
	}
	thread := Channel{
		ID: cmp.Or(r.Message, s.newID(0)), Type: PublicThread, Name: strings.TrimSpace(body.Name), Parent: r.Channel,
		Owner: Bot,
	}
	inForum, needed := r.channel.Type == Forum, CreatePublicThreads
	if inForum {
		needed = SendMessages
	} else if r.message == nil && body.Type != PublicThread {
		thread.Type, needed = PrivateThread, CreatePrivateThreads
	}
	switch badName := checkLength("name", thread.Name, 1, 100); {
	case r.channel.Type != TextChannel && !inForum:
		return wrongChannelType()
	case !s.can(r.channel, needed):
		return missingPermissions()
	case badName != nil:
		return badName
	case !slices.Contains([]int{0, 60, 1440, 4320, 10080}, body.Minutes):
		return invalid("auto_archive_duration", "BASE_TYPE_CHOICES", "Value must be one of (60, 1440, 4320, 10080).")
	case s.channels[thread.ID] != nil:
		return refuse(http.StatusBadRequest, 160004, "A thread has already been created for this message")
	}
	if !inForum {
		c := s.startThread(thread, body.Minutes, r.message)
		return &response{status: http.StatusCreated, body: s.channelJSON(c)}
	}
	m, refused := s.compose(r.channel, &body.Message, r.files)
	if refused != nil {
		return refused
	}
	c := s.startThread(thread, body.Minutes, nil)
	m.ID = c.ID
	s.findMentions(&m, cmp.Or(body.Message.Allowed, allowAll(true)))
	s.post(c, &m)
	return &response{status: http.StatusCreated, body: with(s.channelJSON(c), object(`{"message":%s}`, s.restMessage(&m)))}
}

// editThread renames, archives or reopens a thread. The bot may not change any other channel.
func (s *Server) editThread(r *request) *response {
	c := r.channel
	body := struct {
		Name     string `json:"name"`
		Archived bool   `json:"archived"`
		Locked   bool   `json:"locked"`
	}{c.Name, c.Archived, c.Locked}
	if refused := decode(r, &body); refused != nil {
		return refused
	}
	moderator, onlyReopens := s.can(c, ManageThreads), body.Name == c.Name && !body.Archived
	switch badName := checkLength("name", body.Name, 1, 100); {
	case !c.isThread(), !moderator && (body.Locked != c.Locked || c.Owner != Bot && !onlyReopens):
		return missingPermissions()
	case c.Locked && !moderator:
		return threadLocked()
	case c.Archived && body.Archived:
		return threadArchived()
	case badName != nil:
		return badName
	}
	c.Name = body.Name
	s.setArchived(c, body.Archived, body.Locked)
	return ok(s.channelJSON(c))
}

func (s *Server) joinThread(r *request) *response {
	switch {
	case !r.channel.isThread():
		return wrongChannelType()
	case r.channel.Archived:
		return threadArchived()
	}
	r.channel.Joined = true
	return noContent()
}

func (s *Server) activeThreads() []*channel {
	return s.findChannels(func(c *channel) bool { return c.isThread() && !c.Archived && s.can(c, ViewChannel) })
}

func (s *Server) getActiveThreads(*request) *response {
	threads := s.activeThreads()
	slices.Reverse(threads)
	return ok(s.threadListJSON(threads))
}

// getArchivedThreads returns the most recently archived first.
func (s *Server) getArchivedThreads(r *request) *response {
	if !s.can(r.channel, ReadMessageHistory) {
		return missingAccess()
	}
	query := r.URL.Query()
	before, err := time.Parse(time.RFC3339, cmp.Or(query.Get("before"), "9999-01-01T00:00:00Z"))
	if err != nil {
		return invalid("before", "DATE_TIME_TYPE_PARSE", "Could not parse the value. Should be ISO8601.")
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	if err != nil || limit < 2 || limit > 100 {
		return invalid("limit", "NUMBER_TYPE_MAX", "int value should be between 2 and 100.")
	}
	threads := s.findChannels(func(c *channel) bool {
		return c.Type == PublicThread && c.Parent == r.Channel && c.Archived && c.archiveChanged.Before(before)
	})
	slices.SortFunc(threads, func(a, b *channel) int { return b.archiveChanged.Compare(a.archiveChanged) })
	return ok(with(s.threadListJSON(threads[:min(limit, len(threads))]), object(`{"has_more":%t}`, len(threads) > limit)))
}

func (s *Server) threadListJSON(threads []*channel) json.RawMessage {
	members := []json.RawMessage{}
	for _, c := range threads {
		if c.Joined {
			members = append(members, c.threadMemberJSON())
		}
	}
	return object(`{"threads":%s,"members":%s}`, s.channelsJSON(threads), encode(members))
}

func (c *channel) threadMemberJSON() json.RawMessage {
	return object(`{"id":"%s","user_id":"%s","join_timestamp":%s,"flags":1}`, c.ID, Bot, encode(timestamp(c.ID.Time())))
}

func (c *channel) threadFields() json.RawMessage {
	count := max(len(c.messages)-1, 0) // The count leaves out the first message.
	fields := object(`{"owner_id":"%s","message_count":%d,"total_message_sent":%d,"member_count":1,"thread_metadata":
		{"archived":%t,"locked":%t,"auto_archive_duration":%d,"archive_timestamp":%s,"create_timestamp":%s}}`,
		c.Owner, count, count, c.Archived, c.Locked, c.archiveMinutes, encode(timestamp(c.archiveChanged)),
		encode(timestamp(c.ID.Time())))
	if c.Joined {
		return with(fields, object(`{"member":%s}`, c.threadMemberJSON()))
	}
	return fields
}
