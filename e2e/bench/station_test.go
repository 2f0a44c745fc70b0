package bench

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/embedded"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	agent = "helper"

	manifestFormat = `name: bench
connectors: {telegram: {token: %q, api_url: %q}}
agents: {helper: {allow: [Skill]}}
routes: [{anyone: true, agent: helper}]
limits: {concurrency: %d, ` + longQueue + `messages_per_minute: 1000000}
executor: {%s}
`
	longQueue  = "waiting: 1000, "
	defaultCap = 3
	raisedCap  = 64
)

// A station is a workspace, and the Telegram through which anyone can reach it.
type station struct {
	*harness.Workspace
	b        *testing.B
	telegram *telegram.Server
	process  *harness.Process // of serve
	people   int64
}

// newStation starts no process. Executor holds the manifest's settings for one.
func newStation(b *testing.B, concurrency int, executor string) *station {
	b.Helper()
	s := &station{b: b, telegram: telegram.New(b)}
	s.Workspace = harness.New(b, map[string]string{
		"openstation.yaml": fmt.Sprintf(manifestFormat, telegram.Token, s.telegram.URL, concurrency, executor),
		"CLAUDE.md":        "Answer briefly.\n",
	})
	// The harness's own model records requests, which takes time.
	model, err := scripted.Start(scripted.Echo(), scripted.Options{})
	servicetest.Must(b, err)
	b.Cleanup(func() { _ = model.Close() })
	s.Setenv("ANTHROPIC_BASE_URL", model.URL)
	return s
}

// serveFakeClaude runs serve with the fake claude and the raised cap.
func serveFakeClaude(b *testing.B, executor string) *station {
	b.Helper()
	s := newStation(b, raisedCap, executor)
	s.UseFakeClaude()
	s.process = s.Serve()
	return s
}

// serveRelease is serveFakeClaude with the binary of the last release.
func serveRelease(b *testing.B, executor string) *station {
	b.Helper()
	s := newStation(b, raisedCap, executor)
	s.UseFakeClaude()
	s.useRelease()
	s.process = s.Serve()
	return s
}

// useRelease makes the station run the binary of the last release, with the gates that it writes.
func (s *station) useRelease() {
	s.b.Helper()
	s.Openstation = harness.ReleasedBinary(s.b)
	if result := s.Run("gates", "write"); result.Status != 0 {
		s.b.Fatalf("the release could not write its gates: %+v", result)
	}
}

func (s *station) serverDir() string { return filepath.Join(s.StateDir, "bench") }

// connect joins the station's NATS server, or hosts it if serve does not run. Call leave before serve stops,
// or this process takes the server over.
func (s *station) connect() (conn *bus.Bus, js jetstream.JetStream, leave func()) {
	b := s.b
	b.Helper()
	servicetest.Must(b, os.MkdirAll(s.serverDir(), 0o700))
	log := slog.New(slog.DiscardHandler)
	server, err := embedded.Open(s.serverDir(), log)
	servicetest.Must(b, err)
	conn, err = bus.Connect(b.Context(), server.Bus(), "bench", "bench", log, noop.Tracer{})
	servicetest.Must(b, err)
	leave = sync.OnceFunc(func() {
		conn.Close()
		servicetest.Must(b, server.Close())
	})
	b.Cleanup(leave)
	js, err = jetstream.New(conn.Conn)
	servicetest.Must(b, err)
	return conn, js, leave
}

// metric reads from /metrics the one series whose line matches a pattern.
func (s *station) metric(pattern string) float64 {
	s.b.Helper()
	_, page := s.process.Admin("/metrics")
	lines := regexp.MustCompile(`(?m)^`+pattern+`\S* (\S+)$`).FindAllStringSubmatch(page, -1)
	if len(lines) != 1 {
		s.b.Fatalf("%d metrics match %s, want one:\n%s", len(lines), pattern, page)
	}
	value, err := strconv.ParseFloat(lines[0][1], 64)
	servicetest.Must(s.b, err)
	return value
}

// mustHaveStarted fails unless that many turns began in a "warm", "spare" or
// "cold" process, and so were what the benchmark meant to measure.
func (s *station) mustHaveStarted(start string, turns int) {
	s.b.Helper()
	if got := s.metric(`openstation_executor_starts_total\S*start="` + start + `"`); got != float64(turns) {
		s.b.Fatalf("%v turns began in a %s process, want %d", got, start, turns)
	}
}

// A chat is one person's conversation. It takes one turn at a time.
type chat struct {
	*station
	id int64
	// turns counts the person's messages, and read counts the bot's.
	turns, read int
}

func (s *station) newChat() *chat {
	s.people++
	return &chat{station: s, id: s.people}
}

func (s *station) newChats(n int) []*chat {
	chats := make([]*chat, n)
	for i := range chats {
		chats[i] = s.newChat()
	}
	return chats
}

// turn returns the time from an update's arrival at Telegram to its reply's.
// Anything but the agent's answer to this very message is an error.
func (c *chat) turn(ctx context.Context, words string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, servicetest.Timeout)
	defer cancel()
	person, text := telegram.Person(c.id, "Ada"), numbered(words, c.turns)
	began := time.Now()
	c.telegram.Say(telegram.DM(person), person, text)
	reply, err := c.nextReply(ctx)
	c.turns++
	if err == nil {
		err = checkEcho(text, reply.Text)
	}
	return reply.At.Sub(began), err
}

// nextReply waits for the bot's next message, other than the notice that a turn is waiting.
func (c *chat) nextReply(ctx context.Context) (telegram.Sent, error) {
	for {
		reply, err := c.telegram.Reply(ctx, c.id, c.read)
		c.read++
		if err != nil || !strings.Contains(reply.Text, "Your message is in line") {
			return reply, err
		}
	}
}

// time takes a turn, and returns its milliseconds.
func (c *chat) time(words string) float64 {
	c.b.Helper()
	took, err := c.turn(c.b.Context(), words)
	servicetest.Must(c.b, err)
	return milliseconds(took)
}

func numbered(words string, n int) string { return fmt.Sprint(words, " ", n) }

func checkEcho(text, reply string) error {
	if reply != "echo: "+text {
		return fmt.Errorf("%q was answered with %q", text, reply)
	}
	return nil
}

// rate has every chat write again as soon as it is answered, until they have
// taken that many turns between them. It returns turns a second.
func rate(chats []*chat, turns int, words string) float64 {
	b := chats[0].b
	b.Helper()
	var taken atomic.Int64
	taken.Store(int64(len(chats))) // Each takes at least one.
	all, ctx := errgroup.WithContext(b.Context())
	began := time.Now()
	for _, c := range chats {
		all.Go(func() error {
			for {
				if _, err := c.turn(ctx, words); err != nil || taken.Add(1) > int64(turns) {
					return err
				}
			}
		})
	}
	servicetest.Must(b, all.Wait())
	return float64(turns) / time.Since(began).Seconds()
}
