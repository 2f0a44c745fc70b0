package discord

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

// The types of a first response to an interaction.
const (
	CallbackMessage         = 4
	CallbackDeferredMessage = 5
	CallbackDeferredUpdate  = 6
	CallbackUpdate          = 7
)

const (
	interactionCommand   = 2
	interactionComponent = 3
	tokenLifetime        = 15 * time.Minute
)

// An Interaction is a button press or a slash command.
type Interaction struct {
	ID ID
	// Token lets its holder post as the bot, so it must not reach a log.
	Token string
}

type interaction struct {
	Interaction
	kind     int
	user     ID
	channel  *channel
	pressed  *Message
	created  time.Time
	callback int
	original *Message
}

// Press presses a button as a person. The message may be an earlier copy whose button has since been removed,
// as on a screen that has not caught up.
func (s *Server) Press(user ID, m Message, customID string) Interaction {
	defer s.mu.Change()()
	for _, row := range m.rows {
		for _, b := range row.Components {
			if b.CustomID == customID && !b.Disabled {
				i := &interaction{kind: interactionComponent, user: user, channel: s.channel(m.Channel), pressed: s.stored(m)}
				return s.interact(i, object(`{"id":%d,"custom_id":%s,"component_type":2}`, b.ID, encode(customID)))
			}
		}
	}
	s.t.Fatalf("discord: message %s has no button %q that can be pressed", m.ID, customID)
	return Interaction{}
}

// Answered returns the type of the bot's first response to an interaction, or zero if none came in time.
func (s *Server) Answered(i Interaction) int {
	defer s.read()()
	return s.interactions[i.Token].callback
}

// interact sends an interaction to the sessions that exist now, whatever their intents.
func (s *Server) interact(i *interaction, data json.RawMessage) Interaction {
	i.Interaction, i.created = Interaction{s.newID(0), "aW50ZXJhY3Rpb246" + rand.Text()}, time.Now()
	s.interactions[i.Token] = i
	c, user := i.channel, s.user(i.user)
	event := object(`{"id":"%s","application_id":"%s","type":%d,"token":%q,"version":1,"data":%s,"channel_id":"%s",
		"channel":%s,"app_permissions":"%d","locale":"en-US","entitlements":[],"attachment_size_limit":%d,
		"authorizing_integration_owners":{"0":"%s"}}`,
		i.ID, Bot, i.kind, i.Token, data, c.ID, s.channelJSON(c), s.permissions(c), maxFileBytes, c.guild())
	if c.Type == DMChannel {
		event = with(event, object(`{"context":%d,"user":%s}`, contextBotDM, user.json()))
	} else {
		permissions := object(`{"permissions":"%d"}`, InvitePermissions)
		event = with(event, object(`{"context":%d,"member":%s,"channel":%s,"guild_id":"%s","guild_locale":"en-US",
			"guild":{"id":"%[4]s","locale":"en-US","features":[]}}`,
			contextGuild, with(user.memberJSON(), permissions), with(s.channelJSON(c), permissions), Guild))
	}
	if i.pressed != nil {
		event = with(event, object(`{"message":%s}`, s.restMessage(i.pressed)))
	}
	if s.settings.InteractionsURL == "" {
		s.dispatch("INTERACTION_CREATE", 0, event)
	}
	return i.Interaction
}

func (s *Server) callback(r *request) *response {
	var body struct {
		Type int   `json:"type"`
		Data draft `json:"data"`
	}
	i := s.interactions[r.PathValue("token")]
	switch refused := decode(r, &body); {
	case i != nil && i.callback != 0:
		return refuse(http.StatusBadRequest, 40060, "Interaction has already been acknowledged.")
	case i == nil || i.ID != r.id("interaction") || time.Since(i.created) > s.settings.InteractionDeadline ||
		s.channels[i.channel.ID] == nil:
		return refuse(http.StatusNotFound, 10062, "Unknown interaction")
	case refused != nil:
		return refused
	}
	var refused *response
	original := i.pressed
	switch {
	case body.Type == CallbackMessage:
		original, refused = s.respond(i, &body.Data, r.files)
	case body.Type == CallbackDeferredMessage:
		original = i.newMessage()
		original.Flags = FlagLoading | body.Data.Flags.value&FlagEphemeral
		s.post(i.channel, original)
	case body.Type == CallbackUpdate && i.pressed != nil:
		refused = s.edit(i.pressed, &body.Data, r.files)
	case body.Type != CallbackDeferredUpdate || i.pressed == nil:
		refused = invalid("type", "BASE_TYPE_CHOICES", "Value is not a callback type for this interaction.")
	}
	if refused != nil {
		return refused
	}
	i.callback, i.original = body.Type, original
	if r.URL.Query().Get("with_response") != "true" {
		return noContent()
	}
	return ok(object(`{"interaction":{"id":"%s","type":%d,"response_message_id":"%s","response_message_loading":%t,
		"response_message_ephemeral":%t},"resource":{"type":%d,"message":%s}}`, i.ID, i.kind, original.ID,
		original.Flags&FlagLoading != 0, original.isEphemeral(), body.Type, s.restMessage(original)))
}

func (i *interaction) newMessage() *Message {
	m := &Message{Channel: i.channel.ID, Author: Bot, interaction: i}
	if i.pressed != nil {
		m.ReplyTo = i.pressed.ID
	} else {
		m.Type = TypeCommand
	}
	return m
}

// respond posts a response. It needs no permission in the channel, and by default it mentions only users.
func (s *Server) respond(i *interaction, d *draft, uploads []upload) (*Message, *response) {
	m, refused := d.apply(*i.newMessage(), uploads, postFlags|FlagEphemeral)
	if refused != nil {
		return nil, refused
	}
	s.findMentions(&m, cmp.Or(d.Allowed, &allowedMentions{Parse: []string{"users"}}))
	s.post(i.channel, &m)
	return &m, nil
}

// webhook returns the interaction of a request's token, which works only after the first response.
func (s *Server) webhook(r *request) (*interaction, *response) {
	switch i := s.interactions[r.PathValue("token")]; {
	case i == nil || time.Since(i.created) > tokenLifetime:
		return nil, refuse(http.StatusUnauthorized, 50027, "Invalid Webhook Token")
	case i.callback == 0 || s.channels[i.channel.ID] == nil:
		return nil, refuse(http.StatusNotFound, 10015, "Unknown Webhook")
	default:
		return i, nil
	}
}

// followUp posts another message. The first one after a deferred response takes the place of that response.
func (s *Server) followUp(r *request) *response {
	var d draft
	i, refused := s.webhook(r)
	if refused = cmp.Or(refused, decode(r, &d)); refused != nil {
		return refused
	}
	m := i.original
	if m.Flags&FlagLoading != 0 && slices.Contains(i.channel.messages, m) {
		refused = s.edit(m, &d, r.files)
	} else {
		m, refused = s.respond(i, &d, r.files)
	}
	if refused != nil {
		return refused
	}
	return ok(s.restMessage(m))
}

// onResponse gets, edits or deletes the original response or a follow-up.
func (s *Server) onResponse(r *request) *response {
	i, refused := s.webhook(r)
	if refused != nil {
		return refused
	}
	id := r.id("response")
	if r.PathValue("response") == "@original" {
		id = i.original.ID
	}
	m := i.channel.message(id)
	if m == nil || m != i.original && m.interaction != i {
		return unknownMessage()
	}
	switch r.Method {
	case http.MethodDelete:
		s.remove(m)
		return noContent()
	case http.MethodPatch:
		var d draft
		if refused := decode(r, &d); refused != nil {
			return refused
		}
		if refused := s.edit(m, &d, r.files); refused != nil {
			return refused
		}
	}
	return ok(s.restMessage(m))
}
