//go:build slow

package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/contract"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// The station is killed while the chat has a reminder, a turn that waits for approval and a queued message.
func TestAChatSurvivesAKill(t *testing.T) {
	t.Parallel()
	d := newChatDriver(t)
	w := harness.New(t, map[string]string{"openstation.yaml": fmt.Sprintf(`name: chat
connectors:
  %s
people: {ada: %s, bob: %s, cy: %s}
agents:
  helper: {allow: ["mcp__station__*"], approvers: [ada]}
record: {text: false}
limits: {when_busy: queue}
executor: {kind: oneshot}
`, d.Connector(), d.Identity(contract.Ada), d.Identity(contract.Bob), d.Identity(contract.Cy))})
	w.ShortenTimers()
	w.Script(
		scripted.When("which plant", scripted.Say("the third answer")),
		scripted.When("and then", scripted.Say("the second answer")),
		scripted.When("touch", scripted.Bash("touch approved.txt"), scripted.Say("the first answer")),
		scripted.When("remind", scripted.Tool("mcp__station__remind", `{"text": "Water the fern.", "in": "5s"}`),
			scripted.Say("it is set")),
	)
	count := func(text string) (n int) {
		for _, m := range d.Received(contract.Ada) {
			n += strings.Count(m.Text, text)
		}
		return n
	}
	expect := func(text string) {
		t.Helper()
		servicetest.Eventually(t, "the chat to show "+text, func() bool { return count(text) > 0 })
	}
	serve := w.Serve()
	d.Attach(serve)
	d.Send(contract.Ada, contract.Message{Text: "remind me"})
	expect("it is set")
	d.Send(contract.Ada, contract.Message{Text: "touch it"})
	expect("I need approval")
	d.Send(contract.Ada, contract.Message{Text: "and then this"})
	serve.Kill()

	restarted := w.Serve()
	d.Attach(restarted)
	d.Redeliver(contract.Ada)
	for _, m := range d.Received(contract.Ada) {
		if len(m.Buttons) > 0 {
			d.Press(contract.Ada, m.Buttons[0])
		}
	}
	texts := []string{"the first answer", "the second answer", "Water the fern.", "I need approval"}
	for _, text := range texts {
		expect(text)
	}
	for _, text := range texts {
		testkit.Equal(t, count(text), 1, text)
	}
	testkit.Equal(t, claudetest.Await(t, w.Model, "and then this").Contains("touch it"), true, "the session's history")

	servicetest.Eventually(t, "the bridge to know of the reminder's post", func() bool {
		return strings.Contains(serve.Log()+restarted.Log(), "a job's post was sent")
	})
	d.Send(contract.Ada, contract.Message{Text: "which plant?"})
	asked := claudetest.Await(t, w.Model, "which plant?")
	testkit.Equal(t, asked.Contains("a reminder posted in this chat"), true, "the quote of the reminder")
}
