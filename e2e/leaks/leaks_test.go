// Package leaks_test checks that no service leaves a goroutine running after it stops.
package leaks_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/e2e/fake/mail"
	"github.com/openstation-dev/openstation/e2e/fake/slack"
	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/connector/operator"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	"github.com/openstation-dev/openstation/services/bridge"
	discordconnector "github.com/openstation-dev/openstation/services/connector-discord"
	emailconnector "github.com/openstation-dev/openstation/services/connector-email"
	httpconnector "github.com/openstation-dev/openstation/services/connector-http"
	repl "github.com/openstation-dev/openstation/services/connector-repl"
	slackconnector "github.com/openstation-dev/openstation/services/connector-slack"
	telegramconnector "github.com/openstation-dev/openstation/services/connector-telegram"
	"github.com/openstation-dev/openstation/services/console"
	"github.com/openstation-dev/openstation/services/executor"
	"github.com/openstation-dev/openstation/services/scheduler"
	"github.com/openstation-dev/openstation/services/turnrunner"
)

const manifestText = `name: leaks
connectors:
  telegram: {token: %q, api_url: %q}
  http: {listen: "127.0.0.1:0", tokens: {ada: token-of-ada}}
  %s
  %s
  %s
people: {ada: {telegram: 1001, slack: UADA, discord: 80351110224678912, email: ada@example.com}}
console: {listen: "127.0.0.1:0"}
admins: [ada]
agents: {helper: {allow: [Skill]}}
triggers: {ci: {secret: hook-secret, agent: helper, message: by trigger, deliver: {connector: telegram, chat: 1001}}}
`

// exitTimeout is how long a goroutine may take to end after its service has stopped.
const exitTimeout = 20 * time.Second

func TestMain(m *testing.M) { testkit.CheckLeaks(m) }

// The check runs while NATS and the fake channels are still up, because closing
// them would also end a leaked goroutine that reads from one of them.
func TestEveryServiceEndsItsGoroutines(t *testing.T) {
	telegramServer, slackServer, mailServer := telegram.New(t), slack.New(t), mail.Start(t)
	discordServer := discord.New(t)
	w := harness.New(t, map[string]string{manifest.FileName: fmt.Sprintf(manifestText,
		telegram.Token, telegramServer.URL, slackServer.Connector(), discordServer.Connector(), mailServer.Connector())})
	w.UseFakeClaude()
	fixture := servicetest.New(t, w.Dir, w.Env...)

	options := executor.Options{CacheDir: t.TempDir()}
	runExecutor := func(ctx context.Context, env *service.Runtime) error { return executor.Run(ctx, env, options) }
	var stops []func()
	start := func(name string, run service.Run) {
		env, stop := fixture.Start(name, func(ctx context.Context, env *service.Runtime) (err error) {
			withLabel(ctx, name, func() { err = run(ctx, env) })
			return err
		})
		stops = append(stops, func() {
			if len(goroutinesOf(t, name)) == 0 {
				t.Errorf("the check does not see the running %s", name)
			}
			stop()
			env.Close()
			expectNoGoroutines(t, name)
		})
	}
	start(service.Executor, runExecutor)
	start(service.Turnrunner, turnrunner.Run)
	start(service.Bridge, bridge.Run)
	start(manifest.ConnectorTelegram, telegramconnector.Run)
	start(manifest.ConnectorSlack, slackconnector.Run)
	start(manifest.ConnectorDiscord, discordconnector.Run)
	start(manifest.ConnectorEmail, emailconnector.Run)
	start(manifest.ConnectorScheduler, scheduler.Run)
	start(manifest.ConnectorHTTP, httpconnector.Run)
	start(manifest.ConnectorConsole, console.Run)

	ada := telegram.Person(1001, "Ada")
	awaitTelegram := func(text string) {
		servicetest.Eventually(t, text, func() bool {
			hasText := func(sent telegram.Sent) bool { return strings.Contains(sent.Text, text) }
			return slices.ContainsFunc(telegramServer.Replies(ada.ID), hasText)
		})
	}
	telegramServer.Say(telegram.DM(ada), ada, "by Telegram")
	awaitTelegram("echo: by Telegram")
	slackServer.Say(slack.Message{Channel: slack.DM("UADA"), User: "UADA", Text: "by Slack"})
	slackServer.AwaitReply(slack.DM("UADA"), "", "echo: by Slack")
	discordServer.Say(discord.Message{Channel: discordServer.DM(discord.Ada), Author: discord.Ada, Content: "by Discord"})
	discordServer.AwaitReply(discordServer.DM(discord.Ada), "echo: by Discord")
	mailServer.Deliver(mail.Letter{From: "ada@example.com", Subject: "Hi", Text: "by mail", ID: "1@x"}.String())
	mailServer.Await("ada@example.com", "echo: by mail")
	url := "http://" + regexp.MustCompile(`listening for HTTP.*?(127\.0\.0\.1:\d+)`).FindStringSubmatch(fixture.Log())[1]
	testkit.Equal(t, post(t, url+"/v1/messages", "token-of-ada", `{"conversation": "c", "text": "hi"}`), http.StatusOK)
	testkit.Equal(t, post(t, url+"/hooks/ci", "hook-secret", ""), http.StatusAccepted)
	awaitTelegram("by trigger")
	askInTerminal(t, fixture)
	telegramServer.Say(telegram.DM(ada), ada, "/login")
	awaitTelegram("/login#")
	replies := telegramServer.Replies(ada.ID)
	harness.SignIn(t, replies[len(replies)-1].Text).AwaitLive("/", "executor") // The stream stays open.

	for _, stop := range slices.Backward(stops) {
		stop()
	}
}

// askInTerminal checks the terminal connector, which is a client and has no Run function.
func askInTerminal(t *testing.T, fixture *servicetest.Fixture) {
	const name = "repl"
	env := fixture.Connect(name)
	withLabel(t.Context(), name, func() {
		client, err := operator.Open(t.Context(), env, operator.Pipeline{})
		servicetest.Must(t, err)
		reply, err := repl.Chat{Client: client, Downloads: t.TempDir()}.Ask(t.Context(), "by terminal")
		servicetest.Must(t, err)
		testkit.Equal(t, reply.Text, "echo: by terminal")
	})
	env.Close()
	expectNoGoroutines(t, name)
}

func post(t *testing.T, url, token, body string) (status int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	servicetest.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	servicetest.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// withLabel calls f with a profiler label, which every goroutine that f starts inherits.
func withLabel(ctx context.Context, name string, f func()) {
	pprof.Do(ctx, pprof.Labels("service", name), func(context.Context) { f() })
}

// goroutinesOf returns the stacks of the goroutines that have a service's label.
// It leaves out idle HTTP connections, which net/http closes after its own timeout.
func goroutinesOf(t *testing.T, name string) []string {
	var profile strings.Builder
	servicetest.Must(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	return slices.DeleteFunc(strings.Split(profile.String(), "\n\n"), func(stack string) bool {
		hasLabel := strings.Contains(stack, fmt.Sprintf(`"service":%q`, name))
		return !hasLabel || strings.Contains(stack, "net/http.(*persistConn)")
	})
}

func expectNoGoroutines(t *testing.T, name string) {
	t.Helper()
	deadline := time.Now().Add(exitTimeout)
	servicetest.Eventually(t, "the goroutines to end", func() bool {
		return len(goroutinesOf(t, name)) == 0 || time.Now().After(deadline)
	})
	for _, stack := range goroutinesOf(t, name) {
		t.Errorf("the %s left a goroutine running:\n%s", name, stack)
	}
}
