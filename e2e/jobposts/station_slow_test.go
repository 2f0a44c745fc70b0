//go:build slow

// Package jobposts_test checks what a job posts and what the answers to that post reach, through
// `openstation serve`, the real claude and the fake channels.
package jobposts_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	// body is in the history of a run's session and nowhere else.
	body = "wombat payload"
	post = "The build is red. Shall I retry it?"
	// introduced starts each post that OpenStation quotes.
	introduced = "posted in this chat"
)

var (
	ada = telegram.Person(1001, "Ada")
	bob = telegram.Person(1002, "Bob")
)

type station struct {
	*harness.Workspace
	t        *testing.T
	serve    *harness.Process
	manifest string
}

// newStation returns a station that has not started. Its trigger "plain" has no `resume`, and "resumes" has.
// Both run the agent ops, which only Ada reaches, and which is nobody's default.
func newStation(t *testing.T, connector, deliver string) *station {
	s := &station{t: t, manifest: fmt.Sprintf(`name: posts
connectors:
  %s
  http: {listen: "127.0.0.1:0"}
people:
  ada: {telegram: 1001, slack: UADA, discord: 80351110224678912, email: ada@example.com}
  bob: {telegram: 1002, slack: UBOB}
agents: {helper: {allow: ["mcp__station__*"]}, ops: {allow: [Skill]}}
routes: [{people: [ada], agents: [helper, ops]}, {agent: helper}]
triggers:
  plain: {secret: hook-secret, agent: ops, message: A build finished., deliver: %[2]s}
  resumes: {secret: hook-secret, agent: ops, message: A build finished., deliver: %[2]s, resume: true}
executor: {spares: 0}
`, connector, deliver)}
	s.Workspace = harness.New(t, map[string]string{"openstation.yaml": s.manifest, "report.txt": "the report\n"})
	s.script()
	return s
}

func (s *station) script(more ...scripted.Rule) {
	s.Script(append(more, scripted.When(body, scripted.Say(post+"\n\n```send-buttons\nretry|Retry\n```")))...)
}

func (s *station) hook(trigger, body string) {
	s.t.Helper()
	address := s.serve.AwaitLog(`listening for HTTP.*?(127\.0\.0\.1:\d+)`)[1]
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, "http://"+address+"/hooks/"+trigger,
		strings.NewReader(body))
	servicetest.Must(s.t, err)
	req.Header.Set("Authorization", "Bearer hook-secret")
	res, err := http.DefaultClient.Do(req)
	servicetest.Must(s.t, err)
	servicetest.Must(s.t, res.Body.Close())
	testkit.Equal(s.t, res.StatusCode, http.StatusAccepted)
}

// awaitPost calls cause, and waits until the bridge knows where one more post was sent.
func (s *station) awaitPost(cause func()) {
	s.t.Helper()
	reports := func() int { return strings.Count(s.serve.Log(), "a job's post was sent") }
	before := reports()
	cause()
	servicetest.Eventually(s.t, "the report of a post", func() bool { return reports() > before })
}

func (s *station) run(trigger string) {
	s.t.Helper()
	s.awaitPost(func() { s.hook(trigger, body) })
}

// A view counts what the model had been sent in the whole session when it was asked about a message.
type view struct {
	// Posts counts the post's text in people's messages, and Added how many posts OpenStation quoted.
	Posts, Added int
	InRun        bool
}

func (s *station) sent(message string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), servicetest.Timeout)
	defer cancel()
	r, err := s.Model.Await(ctx, func(r scripted.Request) bool { return strings.Contains(r.Text, message) })
	servicetest.Must(s.t, err)
	var texts []string
	for _, block := range r.Blocks("text") {
		texts = append(texts, block.Text)
	}
	// The agent's own text has its block of buttons.
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(text, "```send-buttons") })
	return strings.Join(texts, "\n")
}

func (s *station) expect(message string, want view) {
	s.t.Helper()
	sent := s.sent(message)
	got := view{strings.Count(sent, post), strings.Count(sent, introduced), strings.Contains(sent, body)}
	testkit.Equal(s.t, got, want, message)
}

// A telegramStation delivers to one chat on a fake Telegram.
type telegramStation struct {
	*station
	tg   *telegram.Server
	chat int64
	read int
}

func newTelegramStation(t *testing.T, chat int64) *telegramStation {
	tg := telegram.New(t)
	connector := fmt.Sprintf("telegram: {token: %q, api_url: %q}", telegram.Token, tg.URL)
	s := newStation(t, connector, fmt.Sprintf("{connector: telegram, chat: %d}", chat))
	return &telegramStation{station: s, tg: tg, chat: chat}
}

// next waits for the chat's next message, which must contain text.
func (s *telegramStation) next(text string) telegram.Sent {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), servicetest.Timeout)
	defer cancel()
	sent, err := s.tg.Reply(ctx, s.chat, s.read)
	servicetest.Must(s.t, err)
	s.read++
	if !strings.Contains(sent.Text, text) {
		s.t.Fatalf("the chat was sent %q, want %q", sent.Text, text)
	}
	return sent
}

// stop ends serve, and checks that it said nothing more.
func (s *telegramStation) stop() {
	s.t.Helper()
	testkit.Equal(s.t, s.serve.Stop(), 0, "serve's exit status")
	testkit.Equal(s.t, len(s.tg.Replies(s.chat)), s.read, "the messages in the chat")
}
