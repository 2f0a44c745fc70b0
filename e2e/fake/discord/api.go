package discord

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The routes that tests most often count or intercept. Any other route is named in the same way.
const (
	CreateMessage = "POST /channels/{channel}/messages"
	EditMessage   = "PATCH /channels/{channel}/messages/{message}"
	DeleteMessage = "DELETE /channels/{channel}/messages/{message}"
	GetMessage    = "GET /channels/{channel}/messages/{message}"
	GetHistory    = "GET /channels/{channel}/messages"
	GetChannel    = "GET /channels/{channel}"
	CreateThread  = "POST /channels/{channel}/messages/{message}/threads"
	CreateDM      = "POST /users/@me/channels"
	GetGatewayBot = "GET /gateway/bot"
	AddReaction   = "PUT /channels/{channel}/messages/{message}/reactions/{emoji}/@me"
	Callback      = "POST /interactions/{interaction}/{token}/callback"
	// Download is a request to the CDN.
	Download = "download"

	maxRequestBytes = 25 << 20
)

// A Call is a request to the REST API or the CDN.
type Call struct {
	Route string
	// Channel and Message are zero if the path has none.
	Channel, Message ID
	// Body is the request's JSON, which in a multipart request is `payload_json`.
	Body json.RawMessage
	// Content is the body's `content`.
	Content string
}

// A Fault changes what happens to a call. The call takes effect unless Status is set.
type Fault struct {
	// Status, Code and Message make an error response.
	Status, Code int
	Message      string
	// RetryAfter is the wait that a Status of 429 asks for.
	RetryAfter time.Duration
	// Apply makes the call take effect although Status is set.
	Apply bool
	// Hold delays the response until the channel is closed or the client has gone.
	Hold <-chan struct{}
	// Drop closes the connection without a response.
	Drop bool
}

// Intercept shows each call to a function, which returns nil to leave the call alone. The function may block
// and may call the server. It replaces the previous one, and nil removes it.
func (s *Server) Intercept(hook func(Call) *Fault) {
	defer s.mu.Change()()
	s.intercept = hook
}

// Calls counts the calls of a route, failed ones included.
func (s *Server) Calls(route string) int {
	defer s.read()()
	return s.calls[route]
}

type request struct {
	*http.Request
	Call
	files []upload
	// channel and message are the ones in the path. The bot can view the channel.
	channel *channel
	message *Message
}

func (r *request) id(name string) ID { return parseID(r.PathValue(name)) }

func parseID(text string) ID {
	n, _ := strconv.ParseUint(text, 10, 64) // Text that is not a number gives zero, which nothing has as its id.
	return ID(n)
}

// decode reads the body's JSON, and returns a response only if that fails.
func decode[T any](r *request, into *T) *response {
	if !json.Valid(r.Call.Body) {
		return refuse(http.StatusBadRequest, 50109, "The request body contains invalid JSON.")
	}
	if err := json.Unmarshal(r.Call.Body, into); err != nil {
		return invalid("", "MODEL_TYPE_CONVERT", err.Error())
	}
	return nil
}

type handler func(*request) *response

func (s *Server) routes() *http.ServeMux {
	const (
		message  = "/channels/{channel}/messages/{message}"
		response = "/webhooks/{application}/{token}/messages/{response}"
		global   = "/applications/{application}/commands"
		inGuild  = "/applications/{application}/guilds/{guild}/commands"
	)
	mux := http.NewServeMux()
	for route, handle := range map[string]handler{
		"GET /gateway": s.getGateway, GetGatewayBot: s.getGatewayBot,
		"GET /users/@me": s.getBot, "GET /users/{user}": s.getUser, "GET /users/@me/guilds": s.getGuilds,
		"GET /applications/@me": s.getApplication, "GET /oauth2/applications/@me": s.getApplication,
		"GET /guilds/{guild}": s.getGuild, "GET /guilds/{guild}/channels": s.getGuildChannels,
		"GET /guilds/{guild}/roles": s.getRoles, "GET /guilds/{guild}/members/{user}": s.getMember,
		CreateDM: s.createDM, GetChannel: s.getChannel, "POST /channels/{channel}/typing": s.typing,

		GetHistory: s.getHistory, GetMessage: s.getMessage,
		CreateMessage: s.createMessage, EditMessage: s.editMessage, DeleteMessage: s.deleteMessage,
		AddReaction: s.react, "DELETE " + message + "/reactions/{emoji}/@me": s.react,

		CreateThread: s.createThread, "POST /channels/{channel}/threads": s.createThread,
		"PATCH /channels/{channel}":                       s.editThread,
		"PUT /channels/{channel}/thread-members/@me":      s.joinThread,
		"GET /guilds/{guild}/threads/active":              s.getActiveThreads,
		"GET /channels/{channel}/threads/archived/public": s.getArchivedThreads,

		"GET " + global: s.getCommands, "PUT " + global: s.putCommands,
		"GET " + inGuild: s.getCommands, "PUT " + inGuild: s.putCommands,
		Callback: s.callback, "POST /webhooks/{application}/{token}": s.followUp,
		"GET " + response: s.onResponse, "PATCH " + response: s.onResponse, "DELETE " + response: s.onResponse,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " /api/v10", 1), func(w http.ResponseWriter, r *http.Request) {
			s.serveAPI(w, r, route, handle)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.t.Errorf("discord: the fake has no route for %s %s", r.Method, r.URL.Path)
		refuse(http.StatusNotFound, 0, "404: Not Found").write(w)
	})
	return mux
}

func (s *Server) serveAPI(w http.ResponseWriter, raw *http.Request, route string, handle handler) {
	w.Header().Set("Via", "1.1 google") // Clients read a 429 without this header as a block by Cloudflare.
	if !strings.HasPrefix(raw.UserAgent(), "DiscordBot (") {
		s.t.Errorf(`discord: the User-Agent of %s is %q, not "DiscordBot (url, version)"`, route, raw.UserAgent())
		refuse(http.StatusForbidden, 40333, "internal network error").write(w)
		return
	}
	body, err := io.ReadAll(raw.Body)
	if err != nil {
		return
	}
	r := &request{Request: raw}
	r.Call = Call{Route: route, Channel: r.id("channel"), Message: r.id("message")}
	unreadable := r.readBody(body)
	s.serveCall(w, raw, r.Call, func() *response {
		// An interaction's token takes the place of the bot's, and the bot's global limit does not apply.
		if r.PathValue("token") == "" && route != "GET /gateway" {
			if raw.Header.Get("Authorization") != "Bot "+s.settings.Token {
				return refuse(http.StatusUnauthorized, 0, "401: Unauthorized")
			}
			if limited := s.limit(w.Header(), r); limited != nil {
				return limited
			}
		}
		if refused := cmp.Or(unreadable, s.resolve(r)); refused != nil {
			return refused
		}
		return handle(r)
	})
}

// serveCall counts a call, applies the test's fault, and runs apply under the lock.
func (s *Server) serveCall(w http.ResponseWriter, r *http.Request, call Call, apply func() *response) {
	done := s.mu.Change()
	s.calls[call.Route]++
	hook := s.intercept
	done()
	fault := &Fault{}
	if hook != nil {
		fault = cmp.Or(hook(call), fault)
	}
	var result *response
	if fault.Status == 0 || fault.Apply {
		done := s.mu.Change()
		result = apply()
		done()
	}
	if fault.Status == http.StatusTooManyRequests {
		bucketHeaders(w.Header(), call.Route, 5, 0, fault.RetryAfter)
		result = tooManyRequests(w.Header(), fault.RetryAfter, false)
	} else if fault.Status != 0 {
		result = refuse(fault.Status, fault.Code, cmp.Or(fault.Message, http.StatusText(fault.Status)))
	}
	if fault.Hold != nil {
		select {
		case <-fault.Hold:
		case <-r.Context().Done():
		case <-s.stopped:
		}
	}
	if fault.Drop {
		panic(http.ErrAbortHandler)
	}
	result.write(w)
}

// resolve finds the objects that the path names, and returns a response only if the bot cannot reach one.
func (s *Server) resolve(r *request) *response {
	if r.PathValue("application") != "" && r.id("application") != Bot {
		return refuse(http.StatusNotFound, 10002, "Unknown Application")
	}
	if r.PathValue("guild") != "" && (r.id("guild") != Guild || !s.inGuild) {
		return refuse(http.StatusNotFound, 10004, "Unknown Guild")
	}
	if r.PathValue("channel") == "" {
		return nil
	}
	if r.channel = s.channels[r.Channel]; r.channel == nil {
		return refuse(http.StatusNotFound, 10003, "Unknown Channel")
	}
	if !s.can(r.channel, ViewChannel) {
		return missingAccess()
	}
	if r.message = r.channel.message(r.Message); r.message == nil && r.PathValue("message") != "" {
		return unknownMessage()
	}
	return nil
}
