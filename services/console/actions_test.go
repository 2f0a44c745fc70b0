package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/pipelinetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/scheduler"
)

// submit posts a form, and returns the page that the browser is sent to.
func (b *browser) submit(path string, form url.Values) string {
	b.t.Helper()
	got := b.post(path, form)
	if got.status != http.StatusSeeOther {
		b.t.Fatalf("POST %s gave %d:\n%s", path, got.status, got.body)
	}
	return b.page(got.header.Get("Location"))
}

func (b *browser) answerRequest(request, answer string) string {
	b.t.Helper()
	return b.submit("/approvals/"+request, url.Values{"answer": {answer}})
}

func TestOnlyAnApproverAnswersInTheConsole(t *testing.T) {
	t.Parallel()
	twoApprovers := "approvers: [bob, cy, dee], approval: {self: false, needed: 2, remember: false}"
	f := startChat(t, strings.NewReplacer("approvers: [cy]", twoApprovers, "people: {", "people: {dee: {}, ").
		Replace(chatManifest))
	ada, bob, cy, dee := f.signIn("ada"), f.signIn("bob"), f.signIn("cy"), f.signIn("dee")
	waiting := cy.stream("/approvals")
	waiting.await(eventRegion, "Nothing waits for you")

	call := f.pipeline.Send(manifest.ConnectorTelegram, pipelinetest.DM("1002", "ask:<i>x\u202e"))
	html := waiting.await(eventRegion, "Allow once")
	testkit.Contains(t, html, `\u202e`, "cy and dee", "Deny")
	testkit.Lacks(t, html, "\u202e", "<i>", "Allow for this session", call.Turn)
	request := firstMatch(t, `id="request-(\w+)"`, html)

	testkit.Contains(t, ada.page("/approvals"), request, "Only an approver can answer")
	testkit.Lacks(t, ada.page("/approvals")+bob.page("/approvals"), `name="answer"`)
	for who, refused := range map[string]answer{
		"Only an approver":         ada.post("/approvals/"+request, url.Values{"answer": {"once"}}),
		"You made that request":    bob.post("/approvals/"+request, url.Values{"answer": {"once"}}),
		"can only be allowed once": cy.post("/approvals/"+request, url.Values{"answer": {"session"}}),
	} {
		testkit.Equal(t, refused.status, http.StatusForbidden, who)
		testkit.Contains(t, refused.body, who)
	}

	doubleClick := url.Values{"answer": {"once"}, "key": {"k"}}
	for range 2 {
		testkit.Contains(t, cy.submit("/approvals/"+request, doubleClick), "One more approver has to allow it.")
	}
	result := dee.post("/approvals/"+request, doubleClick).header.Get("Location")
	testkit.Contains(t, dee.page(result), "Allowed once by cy and dee.")
	testkit.Lacks(t, bob.page(result), "Allowed once")
	call.Expect(pb.Status_STATUS_ANSWERED, "echo")
	waiting.await(eventRegion, "Nothing waits for you")
	testkit.Contains(t, cy.answerRequest(request, "deny"), "no longer open")

	decided := cy.awaitText("/approvals/decided", "Allowed once")
	testkit.Contains(t, decided, "cy, dee", `\u202e`)
	testkit.Lacks(t, decided, "\u202e", "<i>")
	testkit.Lacks(t, bob.awaitText("/approvals/decided", "Allowed once"), "deploy")
}

func TestStopEndsOnlyTheNamedTurn(t *testing.T) {
	t.Parallel()
	f := startChat(t, chatManifest+"limits: {when_busy: queue}\n")
	ada, bob, cy := f.signIn("ada"), f.signIn("bob"), f.signIn("cy")
	send := func(text string) *pipelinetest.Call {
		return f.pipeline.Send(manifest.ConnectorTelegram, pipelinetest.DM("1002", text))
	}
	stop := func(by *browser, call *pipelinetest.Call, back string) answer {
		return by.post("/turns/"+call.Turn+"/stop", url.Values{"back": {back}})
	}
	running := send("hang")
	f.pipeline.AwaitStarted(1)
	queued, next := send("never"), send("ask:staging")

	testkit.Equal(t, stop(cy, running, "/").status, http.StatusForbidden)
	testkit.Equal(t, stop(cy, queued, "/").status, http.StatusForbidden)
	testkit.Equal(t, stop(bob, queued, "/").header.Get("Location"), "/")
	queued.Expect(pb.Status_STATUS_STOPPED, "stopped")
	testkit.Equal(t, running.Ended(), false)
	stop(ada, running, "/")
	running.Expect(pb.Status_STATUS_STOPPED, "stopped")

	cy.awaitText("/approvals", "deploy staging")
	for _, elsewhere := range []string{
		"//example.com", `/\example.com`, "https://example.com", "/\t/example.com", "/#/../\t/example.com",
	} {
		testkit.Equal(t, stop(bob, running, elsewhere).header.Get("Location"), "/turns/"+running.Turn)
	}
	testkit.Equal(t, stop(cy, next, "/").status, http.StatusForbidden)
	testkit.Equal(t, next.Ended(), false)
	stop(f.impersonate("bob"), next, "/")
	next.Expect(pb.Status_STATUS_STOPPED, "stopped")

	stoppedBy := map[string]string{}
	for _, e := range f.events(store.EventEnded) {
		if target := e.GetEnded().Outcome.Stops; target != "" {
			stoppedBy[target] = e.Person
		}
	}
	testkit.Equal(t, stoppedBy, map[string]string{queued.Turn: "bob", running.Turn: "ada", next.Turn: "operator"})
	testkit.Equal(t, f.pipeline.Started(), []string{"hang", "ask:staging"})
}

func TestRunNowRunsOnceAndIsRecorded(t *testing.T) {
	t.Parallel()
	f := startChat(t, chatManifest)
	ada, form := f.signIn("ada"), url.Values{"key": {"k"}}
	const path = "/jobs/schedule:digest/run"
	testkit.Contains(t, ada.page("/jobs"), "No scheduler is running", "Never", path)
	testkit.Lacks(t, f.signIn("bob").page("/jobs"), "digest")
	testkit.Contains(t, ada.post(path, form).body, "the run was not started")

	f.Start(manifest.ConnectorScheduler, scheduler.Run)
	ada.submit(path, form)
	reference := firstMatch(t, `reference is (\w+)`, ada.submit(path, form))
	testkit.Contains(t, ada.awaitText("/jobs", "by hand"), "/turns/"+reference, "Answered")
	testkit.Equal(t, f.pipeline.Started(), []string{"the digest"})
	testkit.Equal(t, f.sendersOf("run"), []string{"ada"})
}
