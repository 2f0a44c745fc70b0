package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const consoleRounds = 5

// A consoleList is a page that the benchmark opens, and what the page must have.
type consoleList struct {
	name, path string
	asMember   bool
	// The page has item exactly count times, and contains want.
	item  string
	count int
	want  string
}

// BenchmarkConsole opens every list of the console, on two records with the same traffic a day.
func BenchmarkConsole(b *testing.B) {
	b.Run("Default", func(b *testing.B) { measureConsole(b, "off") })
	b.Run("MemoryLimit", func(b *testing.B) { measureConsole(b, "150MiB") })
}

// measureConsole runs the processes under a value of GOMEMLIMIT, which bounds the cache of NATS.
func measureConsole(b *testing.B, memoryLimit string) {
	small, large := serveConsole(b, smallRecordDays, memoryLimit), serveConsole(b, largeRecordDays, memoryLimit)
	smallLists, largeLists := consoleLists(small.record), consoleLists(large.record)
	results.heading("The console at 1,000,000 events against 100,000, GOMEMLIMIT=" + memoryLimit + " (ms)")
	var firstOpens [2]samples
	var cpu samples
	for i, list := range largeLists {
		before := large.cpuTime()
		taken := interleave(consoleRounds,
			func() float64 { return small.open(smallLists[i]) }, func() float64 { return large.open(list) })
		results.beside(list.name, taken[1], taken[0], atMost(200))
		cpu = append(cpu, (large.cpuTime()-before)/consoleRounds)
		firstOpens[0], firstOpens[1] = append(firstOpens[0], taken[0][0]), append(firstOpens[1], taken[1][0])
	}
	// NATS keeps the files that it has read in memory for some seconds, so a page's first opening is its slowest.
	results.beside("the slowest first opening of those",
		samples{slices.Max(firstOpens[1])}, samples{slices.Max(firstOpens[0])}, atMost(200))
	results.figure("CPU time of a page, with that of NATS", cpu, target{})
	results.heading("Peak memory after those pages (MiB)")
	results.compare("the console's own process", large.console.peakMemory(), small.console.peakMemory(), atMost(1.2))
	results.compare("serve, with NATS", large.peakMemory(), small.peakMemory(), atMost(1.2))
}

func consoleLists(r generatedRecord) []consoleList {
	const turnRow, conversationRow, full = `<a href="/turns/`, `<a href="/conversations/`, query.PageSize
	newest, middle := r.turns()-1, r.turns()/2
	membersNewest, conversation := r.turns()-recordConversations, id.Hash("conversation", "0")
	date, older := r.timeOf(middle).Format(time.DateOnly), query.CursorAfter(r.timeOf(middle)).String()
	rare := turnID(newest - r.turns()/rareTurns)
	// The record ends with yesterday, so it has nothing of a month that starts today.
	now := time.Now().UTC()
	usage := func(name string, month time.Time, asMember bool) consoleList {
		var turns int
		for turn := range r.usage().turns() {
			if r.usage().timeOf(turn).Month() == month.Month() && (!asMember || personOf(turn) == personOf(0)) {
				turns++
			}
		}
		want := fmt.Sprintf(">%d turns<", turns)
		if turns == 0 {
			want = "No turns in"
		}
		return consoleList{name, "/usage?month=" + month.Format("2006-01"), asMember, "<h1>", 1, want}
	}
	return []consoleList{
		{"turns", "/turns", false, turnRow, full, turnID(newest)},
		{"turns, a page in the middle", "/turns?before=" + older, false, turnRow, full, turnID(middle)},
		{"turns of one day", "/turns?from=" + date + "&to=" + date, false, turnRow, full, turnID(middle + turnsPerDay - 1)},
		{"turns of one person", "/turns?person=person499", false, turnRow, full, turnID(newest - recordConversations)},
		{"turns of a rare agent", "/turns?agent=rare", false, turnRow, full, rare},
		{"turns of a rare channel", "/turns?channel=slack", false, turnRow, full, rare},
		{"turns with a rare outcome", "/turns?outcome=failed", false, turnRow, full, rare},
		{"turns of an absent person", "/turns?person=nobody", false, turnRow, 0, "No turn matches"},
		{"search for a reference", "/turns?q=" + id.Short(turnID(7)), false, turnRow, 1, turnID(7)},
		{"search for a common word", "/turns?q=WORD", false, turnRow, full, turnID(newest)},
		{"search for an absent word", "/turns?q=quokka", false, turnRow, 0, "has looked back to"},
		{"one turn", "/turns/" + turnID(middle+1), false, `<li id="step-`, 4 + callsPerTurn, "Delivered on"},
		{"conversations", "/conversations", false, conversationRow, full, personOf(newest)},
		{"one conversation", "/conversations/" + conversation, false, "<article", full, turnID(membersNewest)},
		{"past decisions", "/approvals/decided", false, turnRow, full, rare},
		{"people", "/people", false, "None in the record", 0, "people add NAME --telegram " + fmt.Sprint(1_000_000+newest)},
		usage("usage of this month", now, false),
		usage("usage of last month", now.AddDate(0, 0, -now.Day()), false),
		{"a member's turns", "/turns", true, turnRow, full, turnID(membersNewest)},
		{"a member's turns of an absent agent", "/turns?agent=rare", true, turnRow, 0, "No turn matches"},
		{"a member's search for an absent word", "/turns?q=quokka", true, turnRow, 0, "The search has"},
		{"a member's conversations", "/conversations", true, conversationRow, 1, conversation},
		{"a member's conversation", "/conversations/" + conversation, true, "<article", full, turnID(membersNewest)},
		{"a member's past decisions", "/approvals/decided", true, turnRow, 0, "person499"},
		usage("a member's usage", now, true),
		// These pages show what is going on now, so the size of the record should not matter to them.
		{"overview", "/", false, "<h1>", 1, "Nothing is running"},
		{"waiting approvals", "/approvals", false, "<h1>", 1, "Nothing waits for you"},
		{"jobs", "/jobs", false, "<h1>", 1, "No reminders"},
		{"agents", "/agents", false, `id="agent-`, 1, agent},
		{"a member's chats", "/chat", true, "chat-welcome", 1, "Talk to"},
	}
}

// A consoleStation is serve and a second console, whose own process shows its memory apart from that of NATS.
type consoleStation struct {
	*recordStation
	console       *station
	url           string
	admin, member *http.Client
}

func serveConsole(b *testing.B, days int, memoryLimit string) *consoleStation {
	s := &consoleStation{recordStation: newRecordStation(b, days)}
	s.Setenv("GOMEMLIMIT", memoryLimit)
	manifest := s.Read("openstation.yaml") + "console: {listen: \"127.0.0.1:0\"}\npeople:\n"
	for i := range recordConversations {
		manifest += fmt.Sprintf("  %s: {telegram: %d}\n", personOf(i), 1000+i)
	}
	s.Write("openstation.yaml", manifest)
	s.serve()
	adminLink, memberLink := s.Run("console").Stdout, s.Run("console", "--as", personOf(0)).Stdout

	read := func(file string) string {
		content, err := os.ReadFile(filepath.Join(s.serverDir(), file))
		servicetest.Must(b, err)
		return strings.TrimSpace(string(content))
	}
	s.Setenv(bus.EnvURL, "nats://"+read("server.token")+"@"+read("server.address"))
	s.console = &station{b: b, process: s.Start("openstation-console", s.Dir)}
	s.url = "http://" + s.console.process.AwaitLog(`console is listening.*?(127\.0\.0\.1:\d+)`)[1]
	s.admin, s.member = s.signIn(adminLink), s.signIn(memberLink)
	return s
}

// cpuTime returns the milliseconds that serve and the console have used.
func (s *consoleStation) cpuTime() float64 {
	const seconds = "process_cpu_seconds_total"
	return (s.metric(seconds) + s.console.metric(seconds)) * 1000
}

// signIn returns a client with the session of a link.
func (s *consoleStation) signIn(link string) *http.Client {
	jar, _ := cookiejar.New(nil) // It never fails.
	client := &http.Client{Jar: jar, Timeout: servicetest.Timeout}
	_, token, _ := strings.Cut(strings.TrimSpace(link), "#"+signin.TokenPrefix)
	res, err := client.PostForm(s.url+"/login", url.Values{"token": {token}})
	servicetest.Must(s.b, err)
	defer res.Body.Close()
	testkit.Equal(s.b, res.StatusCode, http.StatusOK, "the status after signing in")
	return client
}

// open returns the milliseconds until a list has arrived whole, and checks its content.
func (s *consoleStation) open(list consoleList) float64 {
	client := s.admin
	if list.asMember {
		client = s.member
	}
	began := time.Now()
	res, err := client.Get(s.url + list.path)
	servicetest.Must(s.b, err)
	defer res.Body.Close()
	page, err := io.ReadAll(res.Body)
	servicetest.Must(s.b, err)
	took := milliseconds(time.Since(began))
	items, has := strings.Count(string(page), list.item), strings.Contains(string(page), list.want)
	if res.StatusCode != http.StatusOK || items != list.count || !has {
		s.b.Errorf("%s: the status is %d, there are %d items where %d are wanted, and %q is present: %t",
			list.name, res.StatusCode, items, list.count, list.want, has)
	}
	return took
}
