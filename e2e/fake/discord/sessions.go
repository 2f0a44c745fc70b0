package discord

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opPresence       = 3
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11

	closeUnknownOpcode        = 4001
	closeDecodeError          = 4002
	closeNotAuthenticated     = 4003
	closeBadToken             = 4004
	closeAlreadyAuthenticated = 4005
	closeBadSequence          = 4007
	closeRateLimited          = 4008
	closeTimedOut             = 4009
	closeBadShard             = 4010
	closeBadVersion           = 4012
	closeBadIntents           = 4013
	closeDisallowedIntents    = 4014

	intentGuilds          = 1 << 0
	intentMembers         = 1 << 1
	intentPresences       = 1 << 8
	intentGuildMessages   = 1 << 9
	intentGuildReactions  = 1 << 10
	intentDirectMessages  = 1 << 12
	intentDirectReactions = 1 << 13
	intentMessageContent  = 1 << 15
	knownIntents          = 1<<17 - 1 | 1<<20 | 1<<21 | 1<<24 | 1<<25

	dailyIdentifies  = 1000
	identifyInterval = 5 * time.Second
	// resumeWindow stands for the documentation's "a few minutes".
	resumeWindow = 3 * time.Minute
)

func closeReason(code int) string {
	return map[int]string{
		closeBadToken: "Authentication failed.", closeBadIntents: "Invalid intent(s).",
		closeDisallowedIntents: "Disallowed intent(s).", closeTimedOut: "Session timed out.",
	}[code]
}

type gateway struct {
	sockets      []*socket
	sessions     map[string]*session
	counts       GatewayCounts
	lastIdentify time.Time
}

// A session keeps its events while it has no socket, so that a resume can replay them.
type session struct {
	id      string
	intents int
	events  []frame // The sequence number of events[i] is i+1.
	socket  *socket
	dropped time.Time
}

// GatewayCounts says what has happened on the gateway.
type GatewayCounts struct {
	// Online is the number of sessions that have a connection now. The other fields are totals.
	Online      int
	Connections int
	// Identifies includes the refused ones, and Resumes does not.
	Identifies, Resumes int
	Heartbeats          int
}

// Gateway returns the gateway's counts.
func (s *Server) Gateway() GatewayCounts {
	defer s.read()()
	counts := s.counts
	for _, session := range s.sessions {
		if session.socket != nil {
			counts.Online++
		}
	}
	return counts
}

// AwaitOnline waits until the bot has a session with a connection.
func (s *Server) AwaitOnline() {
	s.t.Helper()
	s.Await("the bot to be online", func() bool { return s.Gateway().Online > 0 })
}

// EndSessions ends every session, and sends op 9 to those that are connected. The bot must identify again, and
// the events that it has missed are gone.
func (s *Server) EndSessions() {
	defer s.mu.Change()()
	s.invalidate(false)
	clear(s.sessions)
}

// InterruptSessions sends op 9 with true, which tells the bot to reconnect and resume.
func (s *Server) InterruptSessions() {
	defer s.mu.Change()()
	s.invalidate(true)
}

// Dispatch sends any JSON as an event to every session.
func (s *Server) Dispatch(event, data string) {
	defer s.mu.Change()()
	s.dispatch(event, 0, encode(json.RawMessage(data)))
}

func (s *Server) invalidate(resumable bool) {
	for _, k := range s.sockets {
		if k.session != nil {
			k.detach()
			k.invalidSession(resumable)
		}
	}
}

func (k *socket) invalidSession(resumable bool) {
	k.send(frame{Op: opInvalidSession, Data: encode(resumable)})
}

func (s *Server) validToken(token string) bool {
	return strings.TrimPrefix(token, "Bot ") == s.settings.Token
}

func (s *Server) identify(k *socket, data json.RawMessage) {
	var body struct {
		Token      string          `json:"token"`
		Intents    *int            `json:"intents"`
		Shard      []int           `json:"shard"`
		Properties json.RawMessage `json:"properties"`
	}
	s.counts.Identifies++
	disallowed := intentMembers | intentPresences
	if !s.settings.MessageContent {
		disallowed |= intentMessageContent
	}
	switch {
	case json.Unmarshal(data, &body) != nil || body.Properties == nil:
		k.close(closeDecodeError)
	case !s.validToken(body.Token):
		k.close(closeBadToken)
	case s.settings.IdentifiesLeft <= 0:
		s.resetToken()
	case body.Intents == nil || *body.Intents&^knownIntents != 0:
		k.close(closeBadIntents)
	case *body.Intents&disallowed != 0:
		s.settings.IdentifiesLeft--
		k.close(closeDisallowedIntents)
	case body.Shard != nil && !slices.Equal(body.Shard, []int{0, 1}):
		k.close(closeBadShard)
	case s.settings.RateLimits && time.Since(s.lastIdentify) < identifyInterval:
		s.settings.IdentifiesLeft--
		k.invalidSession(false)
	default:
		s.settings.IdentifiesLeft--
		s.lastIdentify = time.Now()
		s.startSession(k, *body.Intents)
	}
}

// resetToken is what Discord does to a bot that has used up its identifies.
func (s *Server) resetToken() {
	s.settings.Token = rand.Text()
	for _, k := range s.sockets {
		k.close(closeBadToken)
	}
	clear(s.sessions)
}

func (s *Server) startSession(k *socket, intents int) {
	k.session = &session{id: strings.ToLower(rand.Text()), intents: intents, socket: k}
	s.sessions[k.session.id] = k.session
	guilds := object(`[]`)
	if s.inGuild {
		guilds = object(`[{"id":"%s","unavailable":true}]`, Guild)
	}
	k.session.dispatch("READY", object(`{"v":10,"user":%s,"guilds":%s,"session_id":%q,"session_type":"normal",
		"resume_gateway_url":%q,"shard":[0,1],"application":{"id":"%s","flags":%d},"private_channels":[],
		"presences":[],"relationships":[],"user_settings":{},"guild_join_requests":[]}`,
		s.botJSON(), guilds, k.session.id, s.gatewayURL()+"/resume", Bot, s.applicationFlags()))
	if s.inGuild && intents&intentGuilds != 0 {
		k.session.dispatch("GUILD_CREATE", s.guildCreateJSON())
	}
}

func (s *Server) resume(k *socket, data json.RawMessage) {
	var body struct {
		Token    string `json:"token"`
		Session  string `json:"session_id"`
		Sequence int    `json:"seq"`
	}
	err := json.Unmarshal(data, &body)
	switch session := s.sessions[body.Session]; {
	case err != nil:
		k.close(closeDecodeError)
	case !s.validToken(body.Token):
		k.close(closeBadToken)
	case session == nil || session.socket == nil && time.Since(session.dropped) > resumeWindow:
		k.invalidSession(false)
	case body.Sequence < 0 || body.Sequence > len(session.events):
		delete(s.sessions, session.id)
		k.close(closeBadSequence)
	default:
		if session.socket != nil {
			session.socket.close(4000)
		}
		k.session, session.socket = session, k
		s.counts.Resumes++
		for _, missed := range session.events[body.Sequence:] {
			k.send(missed)
		}
		session.dispatch("RESUMED", object(`{"_trace":["gateway"]}`))
	}
}

// dispatch sends an event to the sessions that asked for an intent. An intent of zero reaches them all.
func (s *Server) dispatch(event string, intent int, data json.RawMessage) {
	for _, session := range s.sessions {
		if session.intents&intent == intent {
			session.dispatch(event, data)
		}
	}
}

// dispatchIn sends an event only if the bot can view the channel.
func (s *Server) dispatchIn(c *channel, event string, intent int, data json.RawMessage) {
	if s.can(c, ViewChannel) {
		s.dispatch(event, intent, data)
	}
}

func (s *session) dispatch(event string, data json.RawMessage) {
	f := frame{Op: opDispatch, Data: data, Sequence: new(len(s.events) + 1), Event: &event}
	s.events = append(s.events, f)
	if s.socket != nil {
		s.socket.send(f)
	}
}
