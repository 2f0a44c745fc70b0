package slack

import (
	"encoding/json"
	"html"
	"slices"
	"strings"
)

// An Event is a message as the Events API and the history methods tell of it.
type Event struct {
	Type        string       `json:"type"`
	Subtype     string       `json:"subtype,omitempty"`
	Channel     string       `json:"channel,omitempty"`
	ChannelType string       `json:"channel_type,omitempty"`
	User        string       `json:"user,omitempty"`
	BotID       string       `json:"bot_id,omitempty"`
	Text        string       `json:"text"`
	TS          string       `json:"ts"`
	Thread      string       `json:"thread_ts,omitempty"`
	ParentUser  string       `json:"parent_user_id,omitempty"`
	Files       []fileInfo   `json:"files,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	Edited      *edit        `json:"edited,omitempty"`
	Username    string       `json:"username,omitempty"`
	EventTS     string       `json:"event_ts,omitempty"`
	LatestReply string       `json:"latest_reply,omitempty"`
	OldChannel  string       `json:"old_channel_id,omitempty"`
	NewChannel  string       `json:"new_channel_id,omitempty"`
	// Message and Previous are the new and the old state, in a message_changed event.
	Message  *Event `json:"message,omitempty"`
	Previous *Event `json:"previous_message,omitempty"`
	// Blocks is passed on as it is.
	Blocks json.RawMessage `json:"blocks,omitempty"`
}

// An Attachment is a forwarded message, a link preview or a pasted table.
type Attachment struct {
	IsShare  bool            `json:"is_share,omitempty"`
	FromURL  string          `json:"from_url,omitempty"`
	Author   string          `json:"author_name,omitempty"`
	Text     string          `json:"text,omitempty"`
	Fallback string          `json:"fallback,omitempty"`
	Blocks   json.RawMessage `json:"blocks,omitempty"`
	// Files are those of a forwarded message. The server describes them in FileInfo.
	Files    []File     `json:"-"`
	FileInfo []fileInfo `json:"files,omitempty"`
}

type edit struct {
	User string `json:"user"`
	TS   string `json:"ts"`
}

// Escape encodes typed text as Slack does.
func Escape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

// DM returns the id of a user's DM with the bot. Any other channel needs no
// setting up: an id that starts with C is a public channel, with G a private
// one, and with M a group message.
func DM(user string) string { return "D" + user[1:] }

// kind returns a channel's type, and the word for it in scopes and events.
func kind(channel string) (channelType, family string) {
	switch channel[:min(1, len(channel))] {
	case "C":
		return "channel", "channels"
	case "D":
		return "im", "im"
	case "G":
		return "group", "groups"
	case "M":
		return "mpim", "mpim"
	}
	return "", ""
}

// Say posts a message from a user or another bot, sends its events, and returns
// it with its ts.
func (s *Server) Say(m Message) Message {
	defer s.mu.Change()()
	if home := s.App.Features.Home; strings.HasPrefix(m.Channel, "D") && (!home.Messages || home.ReadOnly) {
		s.t.Error("slack: the app manifest lets nobody send the bot a direct message")
	}
	s.announce(s.add(&m))
	return m
}

// Withhold posts a message, and returns the events for it instead of sending them.
func (s *Server) Withhold(m Message) []Event {
	defer s.mu.Change()()
	return s.events(s.add(&m))
}

// Emit sends events, each under a new event id.
func (s *Server) Emit(events ...Event) {
	defer s.mu.Change()()
	for _, e := range events {
		s.emit(e)
	}
}

// Redeliver sends a message's events again.
func (s *Server) Redeliver(m Message) {
	defer s.mu.Change()()
	s.announce(s.find(m.Channel, m.TS))
}

// Edit changes a message's text, as its author.
func (s *Server) Edit(m Message, text string) {
	defer s.mu.Change()()
	stored := s.find(m.Channel, m.TS)
	before := s.event(stored)
	stored.Text, stored.edited = text, &edit{m.User, s.newTS()}
	s.announceChange(stored, before)
}

// Unfurl adds a link preview to a message, which Slack also reports as a change.
func (s *Server) Unfurl(m Message, url string) {
	defer s.mu.Change()()
	stored := s.find(m.Channel, m.TS)
	before := s.event(stored)
	stored.Attachments = append(slices.Clip(stored.Attachments), Attachment{FromURL: url, Text: "a preview"})
	s.announceChange(stored, before)
}

// ChangeID gives a channel a new id, as Slack does when the channel is first shared.
func (s *Server) ChangeID(channel, newID string) {
	defer s.mu.Change()()
	s.channels[newID] = s.channels[channel]
	delete(s.channels, channel)
	for _, m := range s.channels[newID] {
		m.Channel = newID
	}
	if slices.Contains(s.App.Settings.Events.Bot, "channel_id_changed") {
		s.emit(Event{Type: "channel_id_changed", OldChannel: channel, NewChannel: newID, EventTS: s.newTS()})
	}
}

// Press presses a button under one of the bot's messages.
func (s *Server) Press(user string, on Message, value string) {
	defer s.mu.Change()()
	i := slices.IndexFunc(on.Buttons, func(b Button) bool { return b.Value == value })
	if i < 0 || !s.App.Settings.Interactivity.Enabled {
		s.t.Errorf("slack: the button %q cannot be pressed: it is not among %v, or the app is not interactive", value,
			on.Buttons)
		return
	}
	type object map[string]string
	type action struct {
		Type  string     `json:"type"`
		ID    string     `json:"action_id"`
		Block string     `json:"block_id"`
		Text  textObject `json:"text"`
		Value string     `json:"value"`
		TS    string     `json:"action_ts"`
	}
	message := s.event(s.find(on.Channel, on.TS))
	if slices.ContainsFunc(s.channels[on.Channel], func(m *Message) bool { return m.Thread == on.TS }) {
		message.Thread = on.TS // A message with replies names its own thread.
	}
	button := on.Buttons[i]
	s.enqueue("interactive", encode(struct {
		Type      string   `json:"type"`
		App       string   `json:"api_app_id"`
		Team      object   `json:"team"`
		User      object   `json:"user"`
		Channel   object   `json:"channel"`
		Container object   `json:"container"`
		Message   Event    `json:"message"`
		Actions   []action `json:"actions"`
	}{
		"block_actions", appID, object{"id": teamID}, object{"id": user}, object{"id": on.Channel},
		object{"type": "message", "channel_id": on.Channel, "message_ts": on.TS}, message,
		[]action{{
			"button", button.action, button.block, textObject{"plain_text", Escape(button.Label)}, value, s.newTS(),
		}},
	}))
}

// The methods below need the lock.

func (s *Server) event(m *Message) Event {
	e := Event{
		Type: "message", User: m.User, BotID: m.BotID, Text: m.Text, TS: m.TS, Thread: m.Thread,
		Username: m.Username, Blocks: m.Blocks, Edited: m.edited,
	}
	if m.User == "" {
		e.Subtype = "bot_message"
	}
	if m.Blocks == nil && m.Text != "" {
		e.Blocks = json.RawMessage(`[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[` +
			string(encode(textObject{"text", html.UnescapeString(m.Text)})) + `]}]}]`)
		if m.BotID != "" && strings.Contains(m.Text, "<") {
			text := encode(textObject{"mrkdwn", m.Text})
			e.Blocks = json.RawMessage(`[{"type":"section","text":` + string(text) + `}]`)
		}
	}
	for _, a := range m.Attachments {
		a.FileInfo = nil
		for _, f := range a.Files {
			a.FileInfo = append(a.FileInfo, s.describe(f, f.Stub))
		}
		e.Attachments = append(e.Attachments, a)
	}
	if parent := s.find(m.Channel, m.Thread); parent != nil {
		e.ParentUser = parent.User
	}
	for _, f := range m.Files {
		e.Subtype, e.Files = "file_share", append(e.Files, s.describe(f, f.Stub))
	}
	return e
}

// events returns those of a message's events that the app is subscribed to.
func (s *Server) events(m *Message) (events []Event) {
	subscribed := func(event, scope string) bool {
		return slices.Contains(s.App.Settings.Events.Bot, event) && s.permits(scope)
	}
	e := s.event(m)
	e.Channel = m.Channel
	channelType, family := kind(m.Channel)
	if message := e; subscribed("message."+family, family+":history") {
		message.ChannelType = channelType
		events = append(events, message)
	}
	if family != "im" && strings.Contains(m.Text, Mention) && subscribed("app_mention", "app_mentions:read") {
		e.Type, e.Subtype = "app_mention", ""
		events = append(events, e)
	}
	return events
}

func (s *Server) announce(m *Message) {
	for _, e := range s.events(m) {
		s.emit(e)
	}
}

// announceChange sends message_changed. If a new text mentions the bot, it also sends app_mention.
func (s *Server) announceChange(m *Message, before Event) {
	for _, e := range s.events(m) {
		if e.Type == "message" {
			s.emit(Event{
				Type: "message", Subtype: "message_changed", Channel: e.Channel, ChannelType: e.ChannelType,
				TS: s.newTS(), Message: new(s.event(m)), Previous: &before,
			})
		} else if m.Text != before.Text {
			s.emit(e)
		}
	}
}

func (s *Server) emit(e Event) {
	s.enqueue("events_api", encode(struct {
		Type  string `json:"type"`
		Team  string `json:"team_id"`
		App   string `json:"api_app_id"`
		ID    string `json:"event_id"`
		Event Event  `json:"event"`
	}{"event_callback", teamID, appID, s.newID("Ev"), e}))
}
