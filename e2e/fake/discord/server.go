// Package discord is a strict fake of Discord's REST API (version 10), gateway and CDN, on loopback. It has one
// bot and one guild, and the bot has only the permissions in [InvitePermissions] until a test changes them.
//
// It refuses what Discord refuses. A request for an unknown route, a request without a bot's User-Agent, and a
// token that is sent to the CDN also fail the test.
package discord

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/internal/monitor"
)

// An ID is a snowflake: a number that sorts by time. In JSON it is a string, and zero is null.
type ID uint64

// The ids that every server starts with. All the users but Webhook are members of the guild.
const (
	Ada      ID = 80351110224678912
	Bob      ID = 80351110224678913
	Cy       ID = 80351110224678914
	Stranger ID = 80351110224678915
	OtherBot ID = 80351110224678916
	Webhook  ID = 80351110224678917

	// Bot is the id of both the bot's user and its application.
	Bot ID = 900000000000000001
	// Guild is also the id of the guild's @everyone role.
	Guild   ID = 900000000000000002
	BotRole ID = 900000000000000003
	// General is a text channel.
	General ID = 900000000000000004
)

const (
	// Token is the bot's token. Its first part is the bot's id in base64, as in a real token.
	Token = "OTAwMDAwMDAwMDAwMDAwMDAx.Gfake0.fake-discord-bot-secret"
	// BotName is the bot's username.
	BotName = "station"
	// Mention is how a mention of the bot is encoded.
	Mention = "<@900000000000000001>"
	// RoleMention is how a mention of the bot's managed role is encoded.
	RoleMention = "<@&900000000000000003>"

	epochMillis = 1420070400000
	year        = 365 * 24 * time.Hour
)

func (id ID) String() string { return strconv.FormatUint(uint64(id), 10) }

// Time returns when the id was made.
func (id ID) Time() time.Time { return time.UnixMilli(int64(id>>22) + epochMillis).UTC() }

// MarshalJSON implements [json.Marshaler].
func (id ID) MarshalJSON() ([]byte, error) {
	if id == 0 {
		return []byte("null"), nil
	}
	return []byte(strconv.Quote(id.String())), nil
}

// UnmarshalJSON accepts a string or a number, as Discord does.
func (id *ID) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	n, err := strconv.ParseUint(strings.Trim(string(data), `"`), 10, 64)
	*id = ID(n)
	return err
}

// Settings are what a test may change with [Server.Configure].
type Settings struct {
	// Token is the token that Discord accepts. It changes when the bot uses up its identifies.
	Token string
	// MessageContent is the developer portal's switch for that privileged intent. It starts on.
	MessageContent bool
	// InteractionsURL is the portal's endpoint for interactions. While it is set, the gateway gets none.
	InteractionsURL string
	// RateLimits turns on the REST limits and the limit of one identify in five seconds. It starts on.
	RateLimits bool
	// IdentifiesLeft starts at 1,000.
	IdentifiesLeft int
	// IdentifiesResetAfter is what `session_start_limit` reports. The fake never refills the count by itself.
	IdentifiesResetAfter time.Duration
	// HeartbeatInterval applies to new connections.
	HeartbeatInterval time.Duration
	// InteractionDeadline is the time for the first response to an interaction. It starts at three seconds.
	InteractionDeadline time.Duration
}

// A Server is Discord as one bot sees it. It is safe for concurrent use.
type Server struct {
	// URL is the value for api_url. It has no version.
	URL string

	t       testing.TB
	host    string
	cdn     string
	stopped chan struct{}

	mu           monitor.Mutex
	settings     Settings
	serial       uint64
	users        map[ID]*account
	roles        []*role
	inGuild      bool
	channels     map[ID]*channel
	nonces       map[string]usedNonce
	pings        []string
	urlsExpire   time.Time
	commands     map[ID][]Command // by guild, and under zero for the global ones
	interactions map[string]*interaction
	calls        map[string]int
	intercept    func(Call) *Fault
	buckets      map[string]*bucket
	rateLimited  int
	gateway
}

// New starts a server that lasts as long as the test.
func New(t testing.TB) *Server {
	t.Helper()
	s := &Server{
		t: t, stopped: make(chan struct{}),
		settings: Settings{
			Token: Token, MessageContent: true, RateLimits: true, IdentifiesLeft: dailyIdentifies,
			IdentifiesResetAfter: 24 * time.Hour, HeartbeatInterval: 41250 * time.Millisecond,
			InteractionDeadline: 3 * time.Second,
		},
		nonces: map[string]usedNonce{}, urlsExpire: time.Now().Add(24 * time.Hour), commands: map[ID][]Command{},
		interactions: map[string]*interaction{}, calls: map[string]int{}, buckets: map[string]*bucket{},
		gateway: gateway{sessions: map[string]*session{}},
	}
	s.createGuild()

	mux := s.routes()
	mux.HandleFunc("GET /gateway/", s.serveGateway)
	mux.HandleFunc("GET /gateway", s.serveGateway)
	api, cdn := httptest.NewUnstartedServer(mux), httptest.NewUnstartedServer(http.HandlerFunc(s.serveCDN))
	s.host, s.cdn = api.Listener.Addr().String(), "http://"+cdn.Listener.Addr().String()
	s.URL = "http://" + s.host + "/api"
	api.Start()
	cdn.Start()
	t.Cleanup(func() {
		close(s.stopped)
		s.CutSockets()
		for _, server := range []*httptest.Server{api, cdn} {
			server.CloseClientConnections()
			server.Close()
		}
	})
	return s
}

// Connector returns the manifest's entry under `connectors`, as one line.
func (s *Server) Connector() string {
	return fmt.Sprintf("discord: {token: %q, api_url: %q}", Token, s.URL)
}

// Configure changes the settings. The function must not call the server.
func (s *Server) Configure(change func(*Settings)) {
	defer s.mu.Change()()
	change(&s.settings)
}

// Settings returns the current settings.
func (s *Server) Settings() Settings {
	defer s.read()()
	return s.settings
}

// RelaxRateLimits turns the rate limits off.
func (s *Server) RelaxRateLimits() { s.Configure(func(c *Settings) { c.RateLimits = false }) }

// Await waits for a condition on the server's state.
func (s *Server) Await(what string, holds func() bool) {
	s.t.Helper()
	s.mu.Await(s.t, what, holds)
}

// read locks the server, and returns a function that unlocks it. Unexported methods need the lock, except for
// the HTTP handlers and those that take it themselves.
func (s *Server) read() (done func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// newID returns a unique id that was made some time ago.
func (s *Server) newID(age time.Duration) ID {
	s.serial++
	return ID(uint64(time.Now().Add(-age).UnixMilli()-epochMillis)<<22 | s.serial)
}

func encode[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only a test's own malformed JSON can cause it.
	}
	return data
}

// list returns a slice that is never null in JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }

// timestamp formats a time as Discord does. The zero time is null.
func timestamp(at time.Time) *string {
	if at.IsZero() {
		return nil
	}
	return new(at.UTC().Format("2006-01-02T15:04:05.000000-07:00"))
}

// with returns a JSON object that has the fields of both arguments.
func with[A, B any](a A, b B) json.RawMessage {
	fields := map[string]json.RawMessage{}
	_ = json.Unmarshal(encode(a), &fields) // Both arguments are objects.
	_ = json.Unmarshal(encode(b), &fields)
	return encode(fields)
}

// object is for the fields of a JSON object whose values never change in the fake.
func object(format string, args ...any) json.RawMessage { return fmt.Appendf(nil, format, args...) }
