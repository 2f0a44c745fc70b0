//go:build slow

package console_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	faketelegram "github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const browserManifest = `name: shop
connectors:
  telegram: {token: %q, api_url: %q}
console: {listen: "127.0.0.1:0"}
admins: [ada]
people:
  ada: {telegram: 1001}
  bob: {telegram: 1002, budget: {daily_usd: 20}}
agents:
  helper:
    allow: ["Bash(git status)", "Bash(sh tools/wait.sh)", "mcp__station__*"]
    approvers: [ada]
    budget: {daily_usd: 50}
schedules:
  digest: {cron: "0 9 29 2 *", agent: helper, message: Sum up the week.}
limits: {when_busy: queue}
`

const (
	hostileImage  = `<img src=x onerror=alert(1)>`
	hostileMarkup = hostileImage + `<script>alert(2)</script>`
)

// hostileText adds Markdown that must not become an image or a script link, and a word that is wider than a page.
var hostileText = hostileMarkup + " ![a](/static/icon.svg) [b](javascript:alert(3)) " + strings.Repeat("wide", 60)

// A browserSuite is one station and one browser, with a tab for ada, who is an admin, and one for bob, a member.
type browserSuite struct {
	workspace *harness.Workspace
	telegram  *faketelegram.Server
	axe       string
	tabs      map[string]tab
	serve     *harness.Process
	nats      *harness.Process
	startNATS func()
}

// The steps run in order, and later ones read what earlier ones have left in the record.
func TestInABrowser(t *testing.T) {
	t.Parallel()
	s := startBrowserSuite(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a link signs in once", s.signIn},
		{"the checks find faults", s.checksFindFaults},
		{"empty screens", s.emptyScreens},
		{"a reply streams and survives a reload", s.chatStreams},
		{"files and buttons", s.chatFilesAndButtons},
		{"a double submit opens the new conversation", s.chatDoubleSubmit},
		{"a draft moves to the new conversation", s.chatDraftMoves},
		{"a double click presses a button once", s.chatDoubleClick},
		{"Stop in Chat", s.chatStop},
		{"Allow and Deny", s.allowAndDeny},
		{"a live overview and a live turn", s.livePages},
		{"Run now", s.runNow},
		{"hostile text", s.sendHostileText},
		{"screens with data", s.screensWithData},
		{"filters and times", s.filtersAndTimes},
		{"keyboard and phone menu", s.keyboard},
		{"a removed person", s.removedPerson},
		{"NATS is down", s.natsOutage},
	} {
		t.Run(step.name, func(t *testing.T) {
			step.run(t)
			for person, b := range s.tabs {
				testkit.Equal(t, b.errors.take(), "", "errors in the tab of "+person)
			}
		})
	}
	s.serve.Stop() // The cleanup would stop the restarted NATS server first.
}

func startBrowserSuite(t *testing.T) *browserSuite {
	s := &browserSuite{axe: readAxe(t), telegram: faketelegram.New(t)}
	browser := startChromium(t)
	address, store := stack.FreeAddresses(t, 1)[0], t.TempDir()
	s.startNATS = func() {
		host, port, _ := strings.Cut(address, ":")
		cmd := exec.Command(harness.Binary(t, "nats-server"), "-js", "-sd", store, "-a", host, "-p", port)
		cmd.Env = []string{}
		s.nats = harness.Start(t, cmd)
		s.nats.AwaitLog("Server is ready")
	}
	s.startNATS()
	s.workspace = harness.New(t, map[string]string{
		"openstation.yaml": fmt.Sprintf(browserManifest, faketelegram.Token, s.telegram.URL), "report.txt": "the report\n",
		"tools/wait.sh": "until [ -e go-on ]; do sleep 0.05; done\n",
	})
	s.workspace.Setenv(bus.EnvURL, "nats://"+address)
	s.serve = s.workspace.Serve()
	site := "http://" + s.serve.AwaitLog(`console is listening.* address=(\S+)`)[1]
	s.tabs = map[string]tab{"ada": openTab(browser, t, site), "bob": openTab(browser, t, site)}
	return s
}

func (s *browserSuite) tabOf(t *testing.T, person string) tab {
	b := s.tabs[person]
	b.t = t
	return b
}

// askOnTelegram sends a direct message, and returns the first reply after it.
func (s *browserSuite) askOnTelegram(t *testing.T, id int64, name, text string) string {
	t.Helper()
	account, before := faketelegram.Person(id, name), len(s.telegram.Replies(id))
	s.telegram.Say(faketelegram.DM(account), account, text)
	servicetest.Eventually(t, "a reply on Telegram", func() bool { return len(s.telegram.Replies(id)) > before })
	return s.telegram.Replies(id)[before].Text
}

func (s *browserSuite) signIn(t *testing.T) {
	ada, bob := s.tabOf(t, "ada"), s.tabOf(t, "bob")
	linkPath := regexp.MustCompile(`/login#signin-\w+`)
	link := linkPath.FindString(s.askOnTelegram(t, 1001, "Ada", "/login"))
	ada.open(link)
	ada.see("button:focus", "Sign in")
	testkit.Equal(t, ada.path(), "/login", "the address, which must not keep the token")
	ada.press(kb.Enter)
	ada.see(".account", "ada")
	testkit.Equal(t, evaluate[string](ada, "document.cookie"), "", "the cookies that a script can read")

	bob.open(link)
	bob.click("button", "Sign in")
	bob.see("[role=alert]", "link")
	s.checkScreen(bob, "login")
	bob.open("/turns")
	bob.see("h1", "Sign in")
	bob.open(linkPath.FindString(s.askOnTelegram(t, 1002, "Bob", "/login")))
	bob.click("button", "Sign in")
	bob.see(".account", "bob")
	testkit.Lacks(t, bob.text("#sidebar"), "People", "Agents")
}

func (s *browserSuite) livePages(t *testing.T) {
	ada, bob := s.tabOf(t, "ada"), s.tabOf(t, "bob")
	finish := make(chan struct{})
	s.workspace.Script(
		scripted.When("the stock", scripted.Bash("git status"), scripted.Step{Say: "Counted.", Until: finish}),
		scripted.When("the shelves", scripted.Step{Say: "Starting", Until: t.Context().Done()}),
	)
	ada.open("/")
	ada.see("#active-turns", "Nothing is running")
	ada.withoutReload(func() {
		bob.startChat("Count the stock")
		ada.see("#active-turns tr", "bob")
	})
	ada.click("#active-turns tbody a", "")
	ada.see(".timeline", "git status")
	ada.withoutReload(func() {
		ada.click("summary", "Executor and gate")
		close(finish)
		ada.see(".said.by-agent", "Counted.")
		ada.see("[role=status]", "Answered")
		ada.see("details[open]", "SHA-256")
	})

	bob.send("Count the shelves")
	bob.see(".chat-working", "Starting")
	ada.open("/")
	ada.click("#active-turns button", "Stop")
	ada.see("#active-turns", "Nothing is running")
	bob.seeNo(".chat-working")
}

func (s *browserSuite) runNow(t *testing.T) {
	ada := s.tabOf(t, "ada")
	ada.open("/jobs")
	ada.see("#job-schedule-digest", "Never")
	ada.click("button", "Run now")
	ada.see("#job-schedule-digest", "by hand")
	ada.click("#job-schedule-digest a", "")
	ada.see(".said.by-agent", "Sum up the week.")
}

// sendHostileText puts hostile text in a message, a reply, a call, a reminder and a stranger's name.
func (s *browserSuite) sendHostileText(t *testing.T) {
	s.workspace.Script(scripted.When("onerror",
		scripted.Tool("mcp__station__remind", `{"text": `+jsString(hostileText)+`, "in": "3h"}`),
		scripted.Say("You wrote "+hostileText)))
	stranger := faketelegram.Person(1009, hostileMarkup)
	s.telegram.Say(faketelegram.DM(stranger), stranger, "Let me in")
	s.askOnTelegram(t, 1002, hostileMarkup, hostileText)

	bob := s.tabOf(t, "bob")
	bob.startChat(hostileText)
	bob.see(".chat-message", hostileText)
	bob.see(".chat-reply", hostileMarkup)
	s.checkScreen(bob, "hostile-chat")
}

func (s *browserSuite) filtersAndTimes(t *testing.T) {
	ada := s.tabOf(t, "ada")
	ada.open("/turns")
	ada.see("#filter-zone", "Asia/Kat") // Chromium may use the zone's older spelling.
	runAction(ada, chromedp.SetValue(chromedp.CSS("[name=person]"), "bob"))
	runAction(ada, chromedp.SendKeys(chromedp.CSS("[name=q]"), "stock"+kb.Enter))
	ada.see("a", "Clear the filters")
	testkit.Equal(t, ada.path(), "/turns?q=stock&person=bob")
	runAction(ada, chromedp.Reload())
	testkit.Equal(t, evaluate[string](ada, `document.querySelector("[name=person]").value`), "bob")
	testkit.Equal(t, ada.text("tbody a"), "Count the stock")

	ada.click("tbody a", "Count the stock")
	ada.see("h2", "Timeline")
	instant, err := time.Parse(time.RFC3339, evaluate[string](ada, `document.querySelector(".step-time time").dateTime`))
	servicetest.Must(t, err)
	inReaderZone := instant.In(time.FixedZone(readerZone, (5*60+45)*60))
	testkit.Contains(t, ada.text(".timeline > :first-child time"), inReaderZone.Format(time.TimeOnly))
}

func (s *browserSuite) keyboard(t *testing.T) {
	ada := s.tabOf(t, "ada")
	// tabTo presses Tab until an element with that text has the focus, which must be visible.
	tabTo := func(text string) {
		t.Helper()
		for presses := 0; !strings.Contains(ada.text(":is(a, button):focus"), text); presses++ {
			if presses == 30 {
				t.Fatalf("the Tab key does not reach %q", text)
			}
			ada.press(kb.Tab)
		}
		ada.await(`getComputedStyle(document.activeElement).outlineStyle === "solid"`)
	}
	ada.open("/people")
	tabTo("Skip to the content")
	ada.press(kb.Enter + kb.Tab)
	ada.see("main a:focus", "ada")

	ada.emulate(phoneLight)
	defer ada.emulate(desktopLight)
	ada.open("/turns")
	ada.seeNo("select")
	ada.click("summary", "Filters")
	ada.see("select", "bob")
	ada.open("/people")
	ada.seeNo("#sidebar")
	ada.press(kb.Tab + kb.Tab + kb.Enter)
	ada.see("#sidebar", "Usage")
	ada.press(kb.Escape)
	ada.seeNo("#sidebar")
	ada.press(kb.Enter)
	tabTo("Usage")
	ada.press(kb.Enter)
	ada.see("h1", "Usage")
}

func (s *browserSuite) removedPerson(t *testing.T) {
	bob := s.tabOf(t, "bob")
	bob.open("/")
	bob.see("h1", "Overview")
	withoutBob := regexp.MustCompile(`  bob: .*\n`).ReplaceAllString(s.workspace.Read("openstation.yaml"), "")
	s.workspace.Write("openstation.yaml", withoutBob)
	bob.see("h1", "Sign in")
}

func (s *browserSuite) natsOutage(t *testing.T) {
	ada := s.tabOf(t, "ada")
	ada.open("/")
	ada.see("#system", "bridge")
	ada.withoutReload(func() {
		s.nats.Stop()
		ada.see("#connection", "NATS")
		s.startNATS()
		ada.await(`document.getElementById("connection").textContent === ""`)
	})

	s.nats.Stop()
	ada.open("/turns")
	ada.see("main", "cannot reach NATS")
	s.checkScreen(ada, "unavailable")
	s.startNATS()
	ada.see("tbody", "Count the stock")
}
