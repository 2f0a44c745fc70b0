// Package slack is a strict fake of Slack's Web API and Socket Mode, on
// loopback. Its one app is installed from deploy/slack-app-manifest.yaml, and
// gets only the scopes and events that are listed there.
//
// It refuses what Slack refuses. What Slack would accept but no connector may
// do, such as to ping a channel or to ignore Retry-After, fails the test.
package slack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/e2e/fake/internal/monitor"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// The app's credentials and identity.
const (
	BotToken = "xoxb-1000-fake-bot-secret"
	AppToken = "xapp-1-A0APP-fake-app-secret"
	BotUser  = "U0BOT"
	BotName  = "station"
	// Mention is how a mention of the bot is encoded.
	Mention = "<@" + BotUser + ">"

	botID  = "B0BOT"
	appID  = "A0APP"
	teamID = "T0TEAM"
)

// An App is the part of an app manifest that decides what the app can do.
type App struct {
	Features struct {
		Home struct {
			Messages bool `yaml:"messages_tab_enabled"`
			ReadOnly bool `yaml:"messages_tab_read_only_enabled"`
		} `yaml:"app_home"`
		Agent struct {
			Description string `yaml:"agent_description"`
		} `yaml:"agent_view"`
	}
	OAuth struct {
		Scopes struct{ Bot []string }
	} `yaml:"oauth_config"`
	Settings struct {
		Events struct {
			Bot []string `yaml:"bot_events"`
		} `yaml:"event_subscriptions"`
		Interactivity struct {
			Enabled bool `yaml:"is_enabled"`
		}
		SocketMode    bool `yaml:"socket_mode_enabled"`
		TokenRotation bool `yaml:"token_rotation_enabled"`
	}
}

// A Server is one Slack workspace. It is safe for concurrent use.
type Server struct {
	// URL is the value for api_url.
	URL string
	// App is the manifest that the app was installed from.
	App App

	t    testing.TB
	base string

	mu        monitor.Mutex
	serial    int
	lastTS    time.Time
	statuses  map[threadID]Status
	scopes    []string
	used      map[string]bool // scopes
	names     map[string]string
	channels  map[string][]*Message
	files     map[string]*File
	calls     map[string]int
	notBefore map[string]time.Time // by method and channel
	intercept func(Call) *Fault
	onPost    func(Message)
	sockets
}

// New starts a server that lasts as long as the test.
func New(t testing.TB) *Server {
	t.Helper()
	s := &Server{
		t: t, used: map[string]bool{}, names: map[string]string{BotUser: BotName},
		channels: map[string][]*Message{}, files: map[string]*File{}, calls: map[string]int{},
		notBefore: map[string]time.Time{}, statuses: map[threadID]Status{},
		sockets: sockets{tickets: map[string]bool{}, unacked: map[string]*envelope{}},
	}
	manifest, err := os.ReadFile(filepath.Join(harness.Checkout(t), "deploy", "slack-app-manifest.yaml"))
	servicetest.Must(t, err)
	servicetest.Must(t, yaml.Unmarshal(manifest, &s.App))
	s.scopes = slices.Clone(s.App.OAuth.Scopes.Bot)

	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("GET /socket/{ticket}", s.serveSocket)
	mux.HandleFunc("GET /files/{id}", s.serveDownload)
	mux.HandleFunc("POST /upload/{id}", s.serveUpload)
	server := httptest.NewUnstartedServer(mux)
	s.base = "http://" + server.Listener.Addr().String()
	s.URL = s.base + "/api"
	server.Start()
	t.Cleanup(func() {
		s.CutSockets()
		server.CloseClientConnections()
		server.Close()
	})
	return s
}

// Connector returns the manifest's entry under `connectors`, as one line.
func (s *Server) Connector() string {
	return fmt.Sprintf("slack: {bot_token: %q, app_token: %q, api_url: %q}", BotToken, AppToken, s.URL)
}

// SetName gives a user a display name.
func (s *Server) SetName(user, name string) {
	defer s.mu.Change()()
	s.names[user] = name
}

// Grant gives the bot a scope.
func (s *Server) Grant(scope string) {
	defer s.mu.Change()()
	s.scopes = append(s.scopes, scope)
}

// Revoke takes a scope from the bot.
func (s *Server) Revoke(scope string) {
	defer s.mu.Change()()
	s.scopes = slices.DeleteFunc(s.scopes, func(granted string) bool { return granted == scope })
}

// Used reports whether a call or an event has needed a scope.
func (s *Server) Used(scope string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used[scope]
}

// Calls counts the calls of a method, failed ones included. Fetching a file
// counts as "download".
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// Await waits for a condition on the server's state.
func (s *Server) Await(what string, holds func() bool) {
	s.t.Helper()
	s.mu.Await(s.t, what, holds)
}

// The methods below need the lock.

func (s *Server) permits(scope string) bool {
	s.used[scope] = true
	return slices.Contains(s.scopes, scope)
}

func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%07d", prefix, s.serial)
}

func (s *Server) newTS() string { return s.tsAgo(0) }

// tsAgo returns a ts that no other message has.
func (s *Server) tsAgo(age time.Duration) string {
	s.lastTS = time.UnixMicro(max(time.Now().UnixMicro(), s.lastTS.UnixMicro()+1))
	at := s.lastTS.Add(-age)
	return fmt.Sprintf("%d.%06d", at.Unix(), at.Nanosecond()/1000)
}
