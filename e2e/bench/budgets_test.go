package bench

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	budgetManifest = `name: bench
executor: {sandbox: required, spares: 0}
agents:
  free: {allow: ["Bash(python3 tools/calls.py)"]}
  capped: {allow: ["Bash(python3 tools/calls.py)"], budget: {daily_usd: 1000000}}
routes: [{agent: free}]
`
	// timeCalls calls the model through the proxy as claude does, with a pause in the place of a tool. It
	// prints the milliseconds of each call. Claude's own timing varies too much to show a millisecond.
	timeCalls = `import http.client, json, os, time
proxy = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].split("//")[1])
body = json.dumps({"model": "claude-sonnet-4-6", "stream": True, "messages": [{"role": "user", "content": "call"}]})
times = []
for _ in range(50):
    time.sleep(0.03)
    began = time.perf_counter()
    proxy.request("POST", "/v1/messages", body, {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
    assert b"message_stop" in proxy.getresponse().read()
    times.append((time.perf_counter() - began) * 1000)
print(json.dumps(times))
`
)

func BenchmarkBudgetCheck(b *testing.B) {
	const rounds = 2
	w := harness.New(b, map[string]string{"openstation.yaml": budgetManifest, "tools/calls.py": timeCalls})
	w.Script(scripted.When("measure", scripted.Bash("python3 tools/calls.py")),
		scripted.When("call", scripted.Bash("pwd")))
	w.Serve()
	taken := map[string]samples{}
	for range rounds {
		for _, agent := range []string{"free", "capped"} {
			var times samples
			if reply := w.Run("ask", "--agent", agent, "measure"); json.Unmarshal([]byte(reply.Stdout), &times) != nil {
				servicetest.Must(b, fmt.Errorf("the script answered %+v", reply))
			}
			taken[agent] = append(taken[agent], times...)
		}
	}
	results.heading("A model call through the proxy (ms)")
	results.compare("under a daily budget, against no budget", taken["capped"], taken["free"], target{})
	results.figure("added by the budget", samples{taken["capped"].median() - taken["free"].median()}, atMost(2))
}
