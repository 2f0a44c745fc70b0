package console

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// olderPage returns the address of a list's next page.
func olderPage(t *testing.T, page string) string {
	t.Helper()
	link := regexp.MustCompile(`href="([^"#]+)[^"]*" rel="next"`).FindStringSubmatch(page)
	if link == nil {
		t.Fatalf("the page has no link to a next one:\n%s", page)
	}
	return html.UnescapeString(link[1])
}

func TestTurnsAreFilteredAndPaged(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	admin := f.signIn("ada")
	for path, empty := range map[string]string{
		"/turns": "No turns yet", "/conversations": "No conversations yet", "/usage": "No turns in", "/people": "Nobody has",
	} {
		testkit.Contains(t, admin.page(path), empty)
	}
	late := newRecordedTurn("cy", "late").received("late in the evening")
	late.Time = timestamppb.New(time.Date(2025, time.March, 1, 23, 30, 0, 0, time.UTC))
	f.recordEvents(late)
	for i := range query.PageSize + 1 {
		f.recordEvents(newRecordedTurn("bob", fmt.Sprint(i)).received(fmt.Sprintf("message %d.", i)))
	}

	for _, list := range []string{"/turns?person=bob", "/conversations/" + newRecordedTurn("bob", "").conversation} {
		first := admin.page(list)
		testkit.Contains(t, first, "message 1.", "message 20.")
		second := admin.page(olderPage(t, first))
		testkit.Contains(t, second, "message 0.")
		testkit.Lacks(t, second, "message 1.", "late in the evening", `rel="next"`)
	}
	testkit.Contains(t, admin.page("/turns?from=2025-03-01&to=2025-03-01"), "late in the evening")
	testkit.Contains(t, admin.page("/turns?from=2025-03-01&to=2025-03-01&zone=Europe/Berlin"), "No turn matches")
	testkit.Contains(t, admin.page("/turns?from=2025-03-02&to=2025-03-02&zone=Europe/Berlin"), "late in the evening")
	testkit.Contains(t, admin.page("/turns?q=(ref+"+late.Turn[:8]+")"), "late in the evening")
	testkit.Contains(t, admin.page("/turns?person=cy&q=EVENING"), "late in the evening", "reached the start")
	for _, bad := range []string{
		"/turns?from=March", "/turns?zone=Mars", "/turns?outcome=fine", "/turns?before=x",
		"/audit.csv?to=x", "/usage?month=x",
	} {
		testkit.Equal(t, admin.get(bad).status, http.StatusBadRequest, bad)
	}
}

func TestATurnIsLiveUntilItIsDelivered(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	turn := newRecordedTurn("bob", "1")
	asked := &pb.Asked{
		Call: "a", Request: "r", Approvers: []string{"ada"}, Expires: timestamppb.New(time.Now().Add(time.Hour)),
	}
	f.recordEvents(turn.received("Deploy it"), turn.called("a", "Bash", "{}"),
		turn.with(&pb.Event{Kind: &pb.Event_Asked{Asked: asked}}))
	events := f.signIn("bob").stream("/turns/" + turn.id)
	testkit.Contains(t, events.await(eventRegion, "Waiting for ada."), "/turns/"+turn.id+"/stop")

	decided := &pb.Decided{Call: "a", Decision: pb.Decision_DECISION_DENY, Approver: "ada"}
	f.recordEvents(turn.with(&pb.Event{Kind: &pb.Event_Decided{Decided: decided}}), turn.answered("I may **not**."),
		turn.with(&pb.Event{Kind: &pb.Event_Delivered{Delivered: &pb.Delivered{Parts: 1}}}))
	last := events.await(eventRegion, "Delivered on telegram")
	testkit.Contains(t, last, "Denied by ada", "<b>not</b>")
	testkit.Lacks(t, last, "/stop")
	events.await(eventEnd, "")
}

func TestTurnsAreFilteredByAgentChannelAndOutcome(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	plain, failed := newRecordedTurn("bob", "plain"), newRecordedTurn("bob", "failed")
	failure := &pb.Ended{Outcome: &pb.Outcome{Status: pb.Status_STATUS_FAILED}}
	toVault := newRecordedTurn("bob", "agent").received("sent to vault")
	onSlack := newRecordedTurn("bob", "channel").received("sent on Slack")
	toVault.Agent, onSlack.Connector = "vault", "slack"
	f.recordEvents(plain.received("sent and answered"), plain.answered("Yes."), toVault, onSlack,
		failed.received("sent in vain"), failed.with(&pb.Event{Kind: &pb.Event_Ended{Ended: failure}}))

	admin := f.signIn("ada")
	for filter, want := range map[string][]string{
		"agent=vault":                    {"sent to vault"},
		"channel=slack":                  {"sent on Slack"},
		"outcome=failed":                 {"sent in vain"},
		"outcome=unfinished":             {"sent on Slack", "sent to vault"},
		"outcome=unfinished&agent=notes": {"sent on Slack"},
	} {
		testkit.Equal(t, regexp.MustCompile(`sent \w+ \w+`).FindAllString(admin.page("/turns?"+filter), -1), want, filter)
	}
}

func TestATurnShowsItsRouteWaitRefusalAndCost(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	turn, now := newRecordedTurn("bob", "1"), time.Now()
	received, answered := turn.received("Delete it"), turn.answered("I may not.")
	started := turn.with(&pb.Event{Kind: &pb.Event_Started{Started: &pb.Started{Route: 2}}})
	received.Time, started.Time = timestamppb.New(now.Add(-3*time.Second)), timestamppb.New(now)
	decided := &pb.Decided{Call: "a", Decision: pb.Decision_DECISION_DENY, Reason: "you may not ask for it"}
	returned := turn.returned("a", "")
	returned.GetReturned().Verdict = pb.CallVerdict_CALL_VERDICT_REFUSED
	answered.GetEnded().Outcome.CostUsd = 1.25
	f.recordEvents(received, started, turn.called("a", "Bash", "{}"),
		turn.with(&pb.Event{Kind: &pb.Event_Decided{Decided: decided}}), returned, answered)

	const route, reason = "<dt>Route</dt><dd>Number 2", "Refused. The agent was told: you may not ask for it."
	testkit.Contains(t, f.signIn("ada").page("/turns/"+turn.id), route, "after waiting 3.0 s", reason, "$1.25")
	testkit.Lacks(t, f.signIn("bob").page("/turns/"+turn.id), route)
}

func TestPeopleShowsGroupsAndTheLastMessage(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest+"groups: {oncall: [bob]}\n")
	message, at := newRecordedTurn("bob", "1").received("hello"), time.Now().UTC().Add(-time.Hour)
	message.Time = timestamppb.New(at)
	f.recordEvents(message)

	page := f.signIn("ada").page("/people")
	rowOf := func(person string) string { return firstMatch(t, `(?s)person=`+person+`">(.*?)</tr>`, page) }
	testkit.Contains(t, rowOf("bob"), "oncall", "telegram", at.Format(time.RFC3339))
	testkit.Contains(t, rowOf("cy"), "None in the record")
	testkit.Lacks(t, rowOf("cy"), "oncall")
}

func TestRecordedTextStaysText(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	const markup = "<img src=x onerror=alert(1)>"
	turn := newRecordedTurn("bob", "1")
	f.recordEvents(
		turn.received(markup), turn.called("a", "=1+1", "{\"command\":\""+markup+"\u202e\u200d\u00a0\\u001b;=2\"}"),
		turn.returned("a", markup+"\x1b\u202e"), turn.answered(markup),
		strangerEvent("email", "o'hara$x@example.com", markup+"\u202e"),
	)
	admin := f.signIn("ada")
	for _, path := range []string{
		"/turns", "/turns/" + turn.id, "/conversations", "/conversations/" + turn.conversation, "/people",
	} {
		page := admin.page(path)
		testkit.Contains(t, page, "&lt;img src=x")
		testkit.Lacks(t, page, "<img src=x", "\u202e", "\x1b")
	}
	testkit.Contains(t, admin.page("/turns/"+turn.id), `\u202e\u200d\u00a0\u001b`)
	testkit.Contains(t, html.UnescapeString(admin.page("/people")), `add NAME --email 'o'\''hara$x@example.com'`)

	rows, err := csv.NewReader(strings.NewReader(admin.page("/audit.csv"))).ReadAll()
	servicetest.Must(t, err)
	testkit.Equal(t, len(rows), 2)
	testkit.Equal(t, []string{rows[0][9], rows[1][9]}, []string{"tool", "'=1+1"})
	var lines []query.AuditLine
	servicetest.Must(t, json.Unmarshal([]byte(admin.page("/audit.json")), &lines))
	testkit.Equal(t, lines[0].Tool, "=1+1")
	servicetest.Must(t, json.Unmarshal([]byte(admin.page("/audit.json?channel=slack")), &lines))
	testkit.Equal(t, len(lines), 0, "calls on another channel")
}

func TestNoCellBecomesAFormula(t *testing.T) {
	for cell, want := range map[string]string{
		"=1": "'=1", "+1": "'+1", "-1": "'-1", "@a": "'@a", " =1": "' =1", "＝1": "'＝1", `"=1`: `'"=1`,
		"\t=1": "␉=1", "a\r\n=1": "a␍␊=1", "a;=1;=2": "a;'=1;'=2", "a=1; ls -l": "a=1; ls -l",
	} {
		testkit.Equal(t, spreadsheetText(cell), want)
	}
}

func TestAFailedExportDoesNotLookComplete(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	turn := newRecordedTurn("bob", "1")
	f.recordEvents(turn.called("a", "Write", `"`+strings.Repeat("x", 200<<10)+`"`), turn.returned("a", ""))
	// This event has a newer format, so it cannot be read. It lies in an indexed block, so it is reached late.
	js, err := jetstream.New(f.bridge.Bus.Conn)
	servicetest.Must(t, err)
	newer, err := proto.Marshal(&pb.Stored{Format: 99})
	servicetest.Must(t, err)
	ack, err := js.Publish(t.Context(), f.bridge.Bus.Subject("events", "bridge", "called"), newer)
	servicetest.Must(t, err)
	now := timestamppb.Now()
	period := &pb.EventBlock_Period{Earliest: now, Latest: now}
	entry, err := proto.Marshal(&pb.EventBlock{Last: ack.Sequence, Stored: period})
	servicetest.Must(t, err)
	stored, err := proto.Marshal(&pb.Stored{Format: 1, Record: entry})
	servicetest.Must(t, err)
	_, err = js.Publish(t.Context(), f.bridge.Bus.Subject("event-index", "blocks"), stored)
	servicetest.Must(t, err)

	admin := f.signIn("ada")
	for _, path := range []string{"/audit.csv", "/audit.json"} {
		res, err := admin.client.Do(admin.request(http.MethodGet, path, nil))
		servicetest.Must(t, err)
		body, err := io.ReadAll(res.Body)
		servicetest.Must(t, res.Body.Close())
		if err == nil || !strings.HasSuffix(string(body), incompleteExport) {
			t.Errorf("%s gave the error %v, and ends in %q", path, err, body[max(0, len(body)-80):])
		}
	}
}

func TestUsageIsShownAgainstBudgets(t *testing.T) {
	t.Parallel()
	yaml := strings.NewReplacer("{allow: []}", "{allow: [], budget: {monthly_usd: 77}}",
		"1002}", "1002, budget: {monthly_usd: 3, daily_usd: 9}}", "1003}", "1003, budget: {monthly_usd: 66}}")
	f := startConsole(t, yaml.Replace(teamManifest))
	f.recordUsage(&pb.Usage{Agent: "notes", Person: "bob", CostUsd: 3.25})
	f.recordUsage(&pb.Usage{Agent: "notes", Person: "cy", CostUsd: 16.5})

	own := f.signIn("bob").page("/usage")
	testkit.Contains(t, own, "$3.25", "$3.00", ">Spent</span>", "Your daily budget of $9.00")
	testkit.Lacks(t, own, "$77.00", "$66.00", "$16.50", "$19.75")
	testkit.Contains(t, f.signIn("ada").page("/usage"), "$77.00", "$66.00", "$16.50", "$19.75", `width="25%"`)
}

func TestUsageIsChartedByDayAgentPersonAndJob(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	march := func(day int) *timestamppb.Timestamp {
		return timestamppb.New(time.Date(2025, time.March, day, 12, 0, 0, 0, time.UTC))
	}
	f.recordUsage(&pb.Usage{Time: march(2), Agent: "notes", Person: "bob", CostUsd: 1})
	f.recordUsage(&pb.Usage{Time: march(2), Agent: "vault", Person: "bob", CostUsd: 2})
	f.recordUsage(&pb.Usage{Time: march(9), Agent: "notes", Job: "schedule digest", CostUsd: 4})

	page := f.signIn("ada").page("/usage?month=2025-03")
	testkit.Contains(t, page, "<title>2 March: $3.00, 2 turns", "<title>9 March: $4.00, 1 turn")
	for name, want := range map[string]string{
		"notes": "$5.00", "vault": "$2.00", "bob": "$3.00", "schedule digest": "$4.00",
	} {
		testkit.Equal(t, firstMatch(t, `<bdi>`+name+`</bdi><svg.*<td>(\$[\d.]+)</td>`, page), want, name)
	}
}
