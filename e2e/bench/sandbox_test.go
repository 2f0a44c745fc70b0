package bench

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/sandboxtest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// BenchmarkSandboxStart uses the fake claude, because the real one's start varies by more than the target.
func BenchmarkSandboxStart(b *testing.B) {
	sandboxtest.NeedLandlock(b)
	const rounds = 40
	off, on := serveFakeClaude(b, "spares: 0"), serveFakeClaude(b, "spares: 0, sandbox: required")
	taken := interleave(rounds,
		func() float64 { time.Sleep(afterTurn); return off.newChat().time("hello") },
		func() float64 { time.Sleep(afterTurn); return on.newChat().time("hello") })
	off.mustHaveStarted("cold", rounds)
	on.mustHaveStarted("cold", rounds)
	results.added("Turn in a new process, fake claude (ms)", taken[0], taken[1], atMost(20))

	chatOff, chatOn := off.newChat(), on.newChat()
	chatOff.time("hello")
	chatOn.time("hello")
	taken = interleave(rounds,
		func() float64 { return chatOff.time("hello") },
		func() float64 { return chatOn.time("hello") })
	on.mustHaveStarted("warm", rounds)
	results.added("Follow-up turn, fake claude (ms)", taken[0], taken[1], target{})
}

func BenchmarkSandboxModelCall(b *testing.B) {
	sandboxtest.NeedLandlock(b)
	direct, proxied := timeModelCalls(b, "turn_usd: 1000")
	results.added("Streamed model call of 100 kB (ms)", direct, proxied, atMost(2))
	// A budget that turns share is checked in NATS before each call.
	direct, proxied = timeModelCalls(b, "daily_usd: 1000")
	results.added("The same under a daily budget (ms)", direct, proxied, atMost(2))
}

// timeModelCalls holds a turn open, and makes model calls with the token of that turn's process.
func timeModelCalls(b *testing.B, budget string) (direct, proxied samples) {
	const rounds = 200
	w := harness.New(b, map[string]string{
		"openstation.yaml": "name: bench\nexecutor: {sandbox: required, spares: 0}\n" +
			"agents: {a: {allow: ['Bash(sh tools/login.sh)'], budget: {" + budget + "}, sandbox: {write: [./out]}}}\n",
		"tools/login.sh": `echo "$ANTHROPIC_BASE_URL $ANTHROPIC_API_KEY" >out/login`,
	})
	finish := make(chan struct{})
	defer close(finish)
	w.Script(scripted.When("hold", scripted.Bash("sh tools/login.sh"), scripted.Step{Say: "Done.", Until: finish}))
	harness.Start(b, w.Command("openstation", "ask", "hold"))
	claudetest.Await(b, w.Model, "hold")
	servicetest.Eventually(b, "the tool to end", func() bool { return w.Model.Last().Step == 1 })
	proxyURL, token, _ := strings.Cut(strings.TrimSpace(w.Read("out/login")), " ")

	taken := interleave(rounds,
		func() float64 { return timeModelCall(b, w.Model.URL, scripted.APIKey) },
		func() float64 { return timeModelCall(b, proxyURL, token) })
	return taken[0], taken[1]
}

// timeModelCall returns the milliseconds until the end of the answer.
func timeModelCall(b *testing.B, url, key string) float64 {
	body := fmt.Sprintf(`{"model": "m", "max_tokens": 99, "stream": true, "system": %q, `+
		`"messages": [{"role": "user", "content": "hello"}]}`, strings.Repeat("word ", 20_000))
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, url+"/v1/messages", strings.NewReader(body))
	servicetest.Must(b, err)
	request.Header.Set("X-Api-Key", key)
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	servicetest.Must(b, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	took := time.Since(began)
	if err != nil || !strings.Contains(string(answer), "message_stop") {
		b.Fatalf("the answer is %s %q, and the error is %v", response.Status, answer, err)
	}
	return milliseconds(took)
}

// added reports samples without and with the sandbox, and judges the difference within each round.
func (t *table) added(heading string, off, on samples, want target) {
	differences := make(samples, len(on))
	for i := range on {
		differences[i] = on[i] - off[i]
	}
	t.heading(heading)
	t.compare("with the sandbox, against without", on, off, target{})
	t.figure("added", differences, want)
}
