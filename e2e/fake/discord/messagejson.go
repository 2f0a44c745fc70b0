package discord

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// A messageBody has the fields that a message shares with the snapshot in a forward.
type messageBody struct {
	Type         int               `json:"type"`
	Content      string            `json:"content"`
	Timestamp    *string           `json:"timestamp"`
	Edited       *string           `json:"edited_timestamp"`
	Flags        int               `json:"flags"`
	Mentions     []json.RawMessage `json:"mentions"`
	MentionRoles []ID              `json:"mention_roles"`
	Attachments  []attachment      `json:"attachments"`
	Embeds       []Embed           `json:"embeds"`
	Components   []component       `json:"components"`
	Stickers     []json.RawMessage `json:"sticker_items,omitempty"`
}

type messageObject struct {
	messageBody
	ID              ID                `json:"id"`
	Channel         ID                `json:"channel_id"`
	Author          json.RawMessage   `json:"author"`
	TTS             bool              `json:"tts"`
	Pinned          bool              `json:"pinned"`
	MentionEveryone bool              `json:"mention_everyone"`
	Webhook         ID                `json:"webhook_id,omitzero"`
	Application     ID                `json:"application_id,omitzero"`
	Reactions       []json.RawMessage `json:"reactions,omitempty"`
	Reference       *reference        `json:"message_reference,omitempty"`
	Referenced      json.RawMessage   `json:"referenced_message,omitempty"`
	Snapshots       []json.RawMessage `json:"message_snapshots,omitempty"`
	Poll            json.RawMessage   `json:"poll,omitempty"`
	Thread          json.RawMessage   `json:"thread,omitempty"`
	Interaction     json.RawMessage   `json:"interaction_metadata,omitempty"`
}

type reference struct {
	Type            int   `json:"type"` // 0 for a reply and 1 for a forward
	Message         ID    `json:"message_id"`
	Channel         ID    `json:"channel_id"`
	Guild           ID    `json:"guild_id,omitzero"`
	FailIfNotExists *bool `json:"fail_if_not_exists,omitempty"`
}

// restMessage returns a message as the REST API does, where the portal's switch decides about the content.
func (s *Server) restMessage(m *Message) json.RawMessage {
	return encode(s.messageJSON(m, s.settings.MessageContent))
}

// messageJSON returns a message with the one that it refers to, which is null if that was deleted.
func (s *Server) messageJSON(m *Message, contentIntent bool) messageObject {
	o := s.singleMessageJSON(m, contentIntent)
	if m.Type == TypeReply || m.Type == TypeThreadStarter {
		o.Referenced = json.RawMessage("null")
		if o.Reference != nil {
			if other := s.channels[o.Reference.Channel].message(m.ReplyTo); other != nil {
				o.Referenced = encode(s.singleMessageJSON(other, contentIntent))
			}
		}
	}
	return o
}

func (s *Server) singleMessageJSON(m *Message, contentIntent bool) messageObject {
	c := s.channels[m.Channel]
	readable := contentIntent || c.Type == DMChannel || m.Author == Bot || slices.Contains(m.mentions.users, Bot)
	o := messageObject{
		messageBody: s.bodyJSON(m, m, readable),
		ID:          m.ID, Channel: c.ID, Author: s.users[m.Author].json(), MentionEveryone: m.mentions.everyone,
	}
	if m.Author == Webhook {
		o.Webhook = Webhook
	}
	if i := m.interaction; i != nil {
		o.Webhook, o.Application = Bot, Bot
		o.Interaction = object(`{"id":"%s","type":%d,"user":%s,"authorizing_integration_owners":{"0":"%s"}}`,
			i.ID, i.kind, s.users[i.user].json(), c.guild())
	}
	for _, emoji := range m.Reactions {
		o.Reactions = append(o.Reactions, object(`{"emoji":{"id":null,"name":%s},"count":1,"me":true,"me_burst":false,
			"count_details":{"burst":0,"normal":1},"burst_colors":[]}`, encode(emoji)))
	}
	if m.ReplyTo != 0 {
		o.Reference = &reference{Message: m.ReplyTo, Channel: c.ID, Guild: c.guild()}
		if m.Type == TypeThreadStarter {
			o.Reference.Channel = c.Parent
		}
	}
	if original := m.Forward; original != nil {
		o.Reference = &reference{Type: 1, Message: original.ID, Channel: original.Channel}
		if source := s.channels[original.Channel]; source != nil {
			o.Reference.Guild = source.guild()
		}
		o.Snapshots = []json.RawMessage{object(`{"message":%s}`, encode(s.bodyJSON(original, m, readable)))}
	}
	if m.Poll != nil && readable {
		o.Poll = m.Poll.json(m.ID.Time().Add(24 * time.Hour))
	}
	if thread := s.channels[m.ID]; thread != nil && m.Flags&FlagHasThread != 0 {
		o.Thread = s.channelJSON(thread)
	}
	return o
}

// bodyJSON returns the body of m. The holder is the posted message that has its files: m, or a forward of m.
func (s *Server) bodyJSON(m, holder *Message, readable bool) messageBody {
	b := messageBody{
		Type: m.Type, Timestamp: timestamp(m.ID.Time()), Edited: timestamp(m.edited), Flags: m.Flags,
		Mentions: []json.RawMessage{}, MentionRoles: list(m.mentions.roles),
		Attachments: []attachment{}, Embeds: []Embed{}, Components: []component{},
	}
	for _, id := range m.mentions.users {
		b.Mentions = append(b.Mentions, s.users[id].json())
	}
	if m.Sticker != "" {
		b.Stickers = append(b.Stickers, object(`{"id":"749054660769218631","name":%s,"format_type":1}`, encode(m.Sticker)))
	}
	if !readable {
		return b
	}
	b.Content, b.Components = m.Content, list(m.rows)
	for _, f := range m.Files {
		b.Attachments = append(b.Attachments, s.attachmentJSON(holder.Channel, f))
	}
	for _, e := range m.Embeds {
		e.Type = cmp.Or(e.Type, "rich")
		b.Embeds = append(b.Embeds, e)
	}
	return b
}

func (p *Poll) json(expiry time.Time) json.RawMessage {
	answers := []json.RawMessage{}
	for i, text := range p.Answers {
		answers = append(answers, object(`{"answer_id":%d,"poll_media":{"text":%s}}`, i+1, encode(text)))
	}
	return object(`{"question":{"text":%s},"answers":%s,"expiry":%s,"allow_multiselect":false,"layout_type":1,
		"results":{"is_finalized":false,"answer_counts":[]}}`,
		encode(p.Question), encode(answers), encode(timestamp(expiry)))
}
