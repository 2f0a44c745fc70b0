package discord

import (
	"encoding/json"
	"net/http"
)

// flagMessageContentLimited is the application flag of an unverified bot that has the intent switched on.
const flagMessageContentLimited = 1 << 19

func (s *Server) getGateway(*request) *response { return ok(object(`{"url":%q}`, s.gatewayURL())) }

func (s *Server) getGatewayBot(*request) *response {
	return ok(object(`{"url":%q,"shards":1,
		"session_start_limit":{"total":%d,"remaining":%d,"reset_after":%d,"max_concurrency":1}}`,
		s.gatewayURL(), dailyIdentifies, s.settings.IdentifiesLeft, s.settings.IdentifiesResetAfter.Milliseconds()))
}

func (s *Server) botJSON() json.RawMessage {
	return with(s.users[Bot].json(), object(`{"verified":true,"mfa_enabled":false,"email":null,"flags":0,
		"locale":"en-US","banner":null,"accent_color":null,"premium_type":0}`))
}

func (s *Server) getBot(*request) *response { return ok(s.botJSON()) }

func (s *Server) getUser(r *request) *response {
	if a := s.users[r.id("user")]; a != nil && a.id != Webhook {
		return ok(a.json())
	}
	return refuse(http.StatusNotFound, 10013, "Unknown User")
}

func (s *Server) applicationFlags() int {
	if s.settings.MessageContent {
		return flagMessageContentLimited
	}
	return 0
}

func (s *Server) getApplication(*request) *response {
	endpoint, guilds := json.RawMessage("null"), 0
	if s.settings.InteractionsURL != "" {
		endpoint = encode(s.settings.InteractionsURL)
	}
	if s.inGuild {
		guilds = 1
	}
	return ok(object(`{"id":"%s","name":%q,"bot":%s,"owner":%s,"flags":%d,"interactions_endpoint_url":%s,
		"approximate_guild_count":%d,"icon":null,"description":"","summary":"","type":null,"bot_public":false,
		"bot_require_code_grant":false,"verify_key":"%064d","team":null,"redirect_uris":[],
		"role_connections_verification_url":null,"integration_types_config":{"0":{}}}`,
		Bot, BotName, s.users[Bot].json(), s.users[Ada].json(), s.applicationFlags(), endpoint, guilds, 0))
}

func (s *Server) getGuilds(r *request) *response {
	if !s.inGuild || parseID(r.URL.Query().Get("after")) >= Guild {
		return ok(object(`[]`))
	}
	return ok(object(`[{"id":"%s","name":"Workshop","icon":null,"banner":null,"owner":false,"permissions":"%d",
		"features":[]}]`, Guild, s.guildPermissions()))
}

func (s *Server) getGuild(*request) *response         { return ok(s.guildJSON()) }
func (s *Server) getGuildChannels(*request) *response { return ok(s.channelsJSON(s.guildChannels())) }
func (s *Server) getRoles(*request) *response         { return ok(s.rolesJSON()) }
func (s *Server) getChannel(r *request) *response     { return ok(s.channelJSON(r.channel)) }

func (s *Server) getMember(r *request) *response {
	if a := s.users[r.id("user")]; a != nil && a.id != Webhook {
		return ok(a.memberJSON())
	}
	return refuse(http.StatusNotFound, 10007, "Unknown Member")
}

// createDM succeeds for a user who blocks the bot. Only sending to that user fails.
func (s *Server) createDM(r *request) *response {
	var body struct {
		Recipient ID `json:"recipient_id"`
	}
	if refused := decode(r, &body); refused != nil {
		return refused
	}
	if a := s.users[body.Recipient]; a == nil || a.bot {
		return refuse(http.StatusBadRequest, 50033, "Invalid Recipient(s)")
	}
	return ok(s.channelJSON(s.dm(body.Recipient)))
}
