//go:build slow

package deploy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/e2e/fake/mail"
	"github.com/openstation-dev/openstation/e2e/fake/slack"
	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const stackManifest = `name: shop
agents: {a: {allow: [Skill], approvers: [ada]}}
people: {ada: {telegram: 1001, slack: UADA, discord: 80351110224678912, email: ada@example.com}}
connectors:
  telegram: {token: "${TELEGRAM_BOT_TOKEN}", api_url: %q}
  slack: {bot_token: "${SLACK_BOT_TOKEN}", app_token: "${SLACK_APP_TOKEN}", api_url: %q}
  discord: {token: "${DISCORD_BOT_TOKEN}", api_url: %q}
  %s
  http: {listen: "${HTTP_LISTEN:-127.0.0.1:8080}", tokens: {ada: "${ADA_TOKEN}"}}
bridge: {inbound: [{prefix: "tool:", run: [python3, tools/handler.py]}]}
triggers:
  ci: {secret: "${HOOK_SECRET}", agent: a, message: A build finished., deliver: {connector: telegram, chat: 1001},
       cooldown: 2s}
executor: {spares: 0}
`

func TestTheComposeStack(t *testing.T) {
	t.Parallel()
	tg, sl, dc, mailbox := telegram.New(t), slack.New(t), discord.New(t), mail.Start(t)
	report := strings.Repeat("a line of the report\n", 250_000) // enough for flow control
	w := harness.New(t, map[string]string{
		"openstation.yaml": fmt.Sprintf(stackManifest, tg.URL, sl.URL, dc.URL,
			strings.Replace(mailbox.Connector(), mail.Password, `"${MAIL_PASSWORD}"`, 1)),
		"report.txt": report, "tools/handler.py": "print('handled')\n",
	})
	w.Script(
		scripted.When("report", scripted.Say("Here it is.\n\n```send-files\nreport.txt\n```")),
		scripted.When("mark it", scripted.Bash("touch marker && echo done > marker"), scripted.Say("marked")),
		scripted.When("hang", scripted.Step{Say: "never", Until: make(chan struct{})}),
	)
	model := strings.Join(w.Model.Environ("", ""), "\n") + "\nOPENSTATION_CLAUDE=" + claudetest.Binary(t)
	d := deploy(t, w, map[string]string{
		"executor": strings.NewReplacer("HOME=\n", "", "PATH=\n", "").Replace(model),
		"telegram": "TELEGRAM_BOT_TOKEN=" + telegram.Token,
		"slack":    "SLACK_BOT_TOKEN=" + slack.BotToken + "\nSLACK_APP_TOKEN=" + slack.AppToken,
		"discord":  "DISCORD_BOT_TOKEN=" + discord.Token,
		"email":    "MAIL_PASSWORD=" + mail.Password,
		"http":     "ADA_TOKEN=ada-token-0123456789\nHOOK_SECRET=hook-secret",
	})

	names := []string{
		"telegram", "executor", "scheduler", "bridge", "http", "executor", "slack", "discord", "turnrunner", "email",
	}
	var services []*harness.Process
	for _, name := range names {
		services = append(services, d.start(name))
	}
	health := func(ready bool) {
		t.Helper()
		for i, p := range services {
			address := p.AwaitLog(`serving health and metrics.*?(127\.0\.0\.1:\d+)`)[1]
			servicetest.Eventually(t, fmt.Sprintf("the probe of %s to say %t", names[i], ready), func() bool {
				probe := exec.Command(harness.Binary(t, d.containers[names[i]].HealthCheck.Test[1]))
				probe.Env = []string{"OPENSTATION_ADMIN_ADDR=" + address}
				return (probe.Run() == nil) == ready
			})
			if status, body := p.Admin("/healthz"); status != http.StatusOK {
				t.Errorf("/healthz of %s says %d %s", names[i], status, body)
			}
		}
	}
	health(false)
	nats := d.start("nats")
	health(true)

	ada, read := telegram.Person(1001, "Ada"), 0
	say := func(text string) { tg.Say(telegram.DM(ada), ada, text) }
	await := func(want string) telegram.Sent {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), servicetest.Timeout)
		defer cancel()
		for {
			sent, err := tg.Reply(ctx, ada.ID, read)
			if err != nil {
				t.Fatalf("waiting for %q: %v", want, err)
			}
			read++
			if strings.Contains(sent.Text, want) || sent.File != nil && sent.File.Name == want {
				return sent
			}
		}
	}
	awaitReport := func() {
		t.Helper()
		if got := await("report.txt").File.Content; string(got) != report {
			t.Errorf("the report came as %d bytes", len(got))
		}
	}
	post := func(path, token, body string) string {
		t.Helper()
		address := services[4].AwaitLog(`listening for HTTP.*?(127\.0\.0\.1:\d+)`)[1]
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+path,
			strings.NewReader(body))
		servicetest.Must(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		response, err := (&http.Client{Timeout: servicetest.Timeout}).Do(request)
		servicetest.Must(t, err)
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		servicetest.Must(t, err)
		return response.Status + string(content)
	}

	tg.Post(tg.WithDocument(tg.Compose(telegram.DM(ada), ada, "the report for this"), "order.txt", "text/plain",
		[]byte(report)))
	awaitReport()
	if !claudetest.Await(t, w.Model, "the report for this").Contains("order.txt") {
		t.Error("the model was not told of the attachment")
	}
	say("tool: this")
	await("handled")
	say("mark it")
	question := await("touch marker")
	tg.Press(question, ada, question.Buttons[0].CallbackData)
	await("marked")
	contains(t, w.Read("marker"), "done")
	say("hang")
	claudetest.Await(t, w.Model, "hang")
	say("/stop")
	await("Stopped")
	contains(t, post("/hooks/ci", "hook-secret", "a report, please"), "202")
	awaitReport()
	for _, body := range []string{"one more build", "the last build"} {
		contains(t, post("/hooks/ci", "hook-secret", body), "202")
	}
	await("the last build")
	contains(t, run(t, d.command("operator", "run", "ci", "--body", "by hand")), "echo: by hand")
	await("echo: by hand")
	contains(t, run(t, d.command("operator", "jobs")), "answered", "sent")
	contains(t, post("/v1/messages", "ada-token-0123456789", `{"conversation": "c", "text": "by http"}`),
		"echo: by http")
	sl.Say(slack.Message{Channel: slack.DM("UADA"), User: "UADA", Text: "by slack"})
	sl.AwaitReply(slack.DM("UADA"), "", "echo: by slack")
	dc.Say(discord.Message{Channel: dc.DM(discord.Ada), Author: discord.Ada, Content: "by discord"})
	dc.AwaitReply(dc.DM(discord.Ada), "echo: by discord")
	mailbox.Deliver(mail.Letter{From: "ada@example.com", Subject: "Hello", Text: "by mail",
		ID: "1@example.com"}.String())
	mailbox.Await("ada@example.com", "by mail")
	contains(t, run(t, d.command("operator", "ask", "by the operator")), "echo: by the operator")
	contains(t, run(t, d.command("operator")), names...)
	contains(t, run(t, d.command("operator", "usage")), "ada")
	contains(t, run(t, d.command("operator", "people")), "telegram 1001")
	contains(t, run(t, d.command("operator", "conversations", "--person", "ada")), "telegram", "slack", "email", "http")
	audit := run(t, d.command("operator", "audit", "--since", "1d"))
	marked := regexp.MustCompile(`(\w{8}) .* approved by ada .*touch marker`).FindStringSubmatch(audit)
	if marked == nil {
		t.Fatalf("the audit lacks the approved call:\n%s", audit)
	}
	contains(t, run(t, d.command("operator", "why", marked[1])), "mark it", "ada allowed call 1 once", "Delivered")
	contains(t, run(t, d.command("operator", "transcript", marked[1])), "order.txt", "handled", "marked")
	contains(t, run(t, d.command("operator", "doctor")), "telegram login", "ANTHROPIC_API_KEY")
	contains(t, run(t, d.command("operator", "backup", "/backups/live.zip")), "Wrote")

	nats.Stop()
	logs := nats.Log()
	health(false)
	nats = d.start("nats")
	health(true)
	if status := services[0].Stop(); status != 0 {
		t.Errorf("the connector exited with status %d", status)
	}
	logs += services[0].Log()
	say("/new")
	services[0] = d.start("telegram")
	await("Started a new session")
	say("afresh")
	await("echo: afresh")
	if claudetest.Await(t, w.Model, "afresh").Contains("mark it") {
		t.Error("the new session has the old one's history")
	}

	for _, p := range services { // Compose signals all services at once.
		servicetest.Must(t, p.Signal(syscall.SIGTERM))
	}
	for i, p := range services {
		if status := p.Wait(); status != 0 {
			t.Errorf("%s exited with status %d", names[i], status)
		}
		if waited := strings.Contains(p.Log(), "this service waits for them"); waited == (names[i] == "executor") {
			t.Errorf("%s looked for draining executors: %t", names[i], waited)
		}
		logs += p.Log()
	}
	nats.Stop()
	logs += nats.Log()
	for line := range strings.Lines(logs) {
		if strings.Contains(strings.ToLower(line), "violation") {
			t.Errorf("a right is missing: %s", line)
		}
	}
}
