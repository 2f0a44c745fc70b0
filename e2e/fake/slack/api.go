package slack

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Call is a request to the Web API, or the "download" of a file.
type Call struct {
	Method string
	Args   url.Values
	// Context ends when the caller gives up.
	Context context.Context
}

// A Fault is how a call fails. Set one field.
type Fault struct {
	// Error is one of Slack's codes, such as "invalid_blocks".
	Error string
	// Status is an HTTP status.
	Status int
	// RetryAfter makes it a 429. To repeat the call sooner fails the test.
	RetryAfter time.Duration
}

// Intercept passes every call to decide, which may block, and which returns nil to let the call
// through. Intercept(nil) stops this.
func (s *Server) Intercept(decide func(Call) *Fault) {
	defer s.mu.Change()()
	s.intercept = decide
}

// A response has the fields of every method's answer.
type response struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`

	URL       string     `json:"url,omitempty"`
	UploadURL string     `json:"upload_url,omitempty"`
	FileID    string     `json:"file_id,omitempty"`
	File      *fileInfo  `json:"file,omitempty"`
	Files     []fileInfo `json:"files,omitempty"`
	Messages  []Event    `json:"messages,omitempty"`
	TS        string     `json:"ts,omitempty"`
	Channel   string     `json:"channel,omitempty"`

	Channels []conversation `json:"channels,omitempty"`
	HasMore  bool           `json:"has_more,omitempty"`
	Metadata struct {
		NextCursor string `json:"next_cursor"`
	} `json:"response_metadata,omitzero"`

	// body replaces all of the above, where a method gives a field another type.
	body []byte

	posted *Message
}

type conversation struct {
	ID string `json:"id"`
}

func refuse(code string) response { return response{Error: code} }

// A method is run with the lock held.
type method struct {
	scope string
	// args lists those that it takes. A star marks one that it needs.
	args string
	run  func(*Server, url.Values) response
}

func methods() map[string]method {
	const paging = "oldest latest inclusive limit cursor include_all_metadata"
	return map[string]method{
		"auth.test":             {"", "", (*Server).authTest},
		"apps.connections.open": {"", "", (*Server).openConnection},
		"chat.postMessage": {
			"chat:write", "*channel text blocks thread_ts parse mrkdwn unfurl_links unfurl_media",
			(*Server).postMessage,
		},
		"chat.update":                  {"chat:write", "*channel *ts text blocks parse", (*Server).updateMessage},
		"chat.delete":                  {"chat:write", "*channel *ts", (*Server).deleteMessage},
		"conversations.open":           {"im:write", "*users return_im", (*Server).openDM},
		"conversations.history":        {"", "*channel " + paging, (*Server).history},
		"conversations.replies":        {"", "*channel *ts " + paging, (*Server).replies},
		"users.conversations":          {"", "types limit cursor exclude_archived", (*Server).listConversations},
		"agents.sessions.setStatus":    {"chat:write", "*channel_id *thread_ts *status", (*Server).setSessionStatus},
		"assistant.threads.setStatus":  {"chat:write", "*channel_id *thread_ts status", (*Server).setStatusLine},
		"files.completeUploadExternal": {"files:write", "*files *channel_id thread_ts", (*Server).completeUpload},
		"files.getUploadURLExternal":   {"files:write", "*filename *length", (*Server).startUpload},
		"files.info":                   {"files:read", "*file count page", (*Server).fileInfo},
		"reactions.add":                {"reactions:write", "*channel *timestamp *name", (*Server).addReaction},
		"reactions.remove":             {"reactions:write", "*channel *timestamp *name", (*Server).removeReaction},
		"users.info":                   {"users:read", "*user include_locale", (*Server).userInfo},
	}
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		http.Error(w, "malformed form", http.StatusBadRequest)
		return
	}
	token := cmp.Or(r.PostForm.Get("token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	r.PostForm.Del("token")
	call := Call{Method: r.PathValue("method"), Args: r.PostForm, Context: r.Context()}
	if s.failed(w, call) {
		return
	}

	done := s.mu.Change()
	answer := s.answer(call, token)
	w.Header().Set("X-OAuth-Scopes", strings.Join(s.scopes, ","))
	see := s.onPost
	done()
	if see != nil && answer.posted != nil {
		see(*answer.posted)
	}
	respond(w, answer)
}

func respond(w http.ResponseWriter, answer response) {
	answer.OK = answer.Error == ""
	if answer.body == nil {
		answer.body = encode(answer)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer.body)
}

// failed counts a call, and answers it if it is to fail.
func (s *Server) failed(w http.ResponseWriter, call Call) bool {
	limit := call.Method + " " + call.Args.Get("channel")
	done := s.mu.Change()
	s.calls[call.Method]++
	decide, early := s.intercept, time.Until(s.notBefore[limit])
	done()
	if early > 0 {
		s.t.Errorf("slack: %s was called %v before its Retry-After was over", limit, early)
	}
	var fault *Fault
	if decide != nil {
		fault = decide(call)
	}
	switch {
	case fault == nil:
		return false
	case fault.RetryAfter > 0:
		defer s.mu.Change()()
		s.notBefore[limit] = time.Now().Add(fault.RetryAfter)
		w.Header().Set("Retry-After", strconv.Itoa(int(fault.RetryAfter.Seconds())))
		w.WriteHeader(http.StatusTooManyRequests)
	case fault.Status != 0:
		w.WriteHeader(fault.Status)
	default:
		respond(w, refuse(fault.Error))
	}
	return true
}

// The methods below need the lock.

func (s *Server) answer(call Call, token string) response {
	m, known := methods()[call.Method]
	switch {
	case !known:
		s.t.Errorf("slack: there is no method %s", call.Method)
		return refuse("unknown_method")
	case token == "":
		return refuse("not_authed")
	case token != BotToken && token != AppToken:
		return refuse("invalid_auth")
	case token == AppToken && call.Method == "auth.test":
		return response{} // It has no user and no bot.
	case (token == AppToken) != (call.Method == "apps.connections.open"):
		return refuse("not_allowed_token_type")
	case m.scope != "" && !s.permits(m.scope):
		return refuse("missing_scope")
	}
	takes := strings.Fields(m.args)
	for name := range call.Args {
		if !slices.Contains(takes, name) && !slices.Contains(takes, "*"+name) {
			s.t.Errorf("slack: %s was given the unexpected argument %s", call.Method, name)
		}
	}
	for _, arg := range takes {
		if name, needed := strings.CutPrefix(arg, "*"); needed && call.Args.Get(name) == "" {
			return refuse("invalid_arguments")
		}
	}
	return m.run(s, call.Args)
}

func (s *Server) authTest(url.Values) response {
	return response{
		body: []byte(`{"ok":true,"team":"Acme","user":"` + BotName + `","team_id":"` + teamID +
			`","user_id":"` + BotUser + `","bot_id":"` + botID + `"}`),
	}
}

func (s *Server) openConnection(url.Values) response {
	if !s.App.Settings.SocketMode {
		s.t.Error("slack: the app manifest does not turn Socket Mode on")
	}
	ticket := s.newID("ticket-")
	s.tickets[ticket] = true
	return response{URL: "ws" + strings.TrimPrefix(s.base, "http") + "/socket/" + ticket}
}

func (s *Server) openDM(args url.Values) response {
	return response{body: []byte(`{"ok":true,"channel":{"id":` + string(encode(DM(args.Get("users")))) + `}}`)}
}

func (s *Server) userInfo(args url.Values) response {
	name, known := s.names[args.Get("user")]
	if !known {
		return refuse("user_not_found")
	}
	return response{body: []byte(`{"ok":true,"user":{"profile":{"display_name":` + string(encode(name)) + `}}}`)}
}
