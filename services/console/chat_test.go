package console

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record/erase"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/pipelinetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// chatManifest has the admin ada, who is no approver, the member bob, and the approver cy, who has no route.
const chatManifest = `name: team
console: {listen: "127.0.0.1:0", url: "http://localhost"}
agents:
  notes: {allow: [], approvers: [cy]}
  vault: {allow: []}
admins: [ada]
people: {ada: {telegram: 1001}, bob: {telegram: 1002}, cy: {telegram: 1003}}
routes:
  - {people: ada, agents: [notes, vault]}
  - {people: bob, agent: notes}
schedules:
  digest: {cron: "0 0 1 1 *", agent: notes, message: the digest}
executor: {spares: 0}
`

// A chatFixture is a console with the whole pipeline behind it, on the fake claude.
type chatFixture struct {
	*fixture
	pipeline *pipelinetest.Pipeline
	stop     func()
}

func startChat(t *testing.T, yaml string) *chatFixture {
	t.Helper()
	p := pipelinetest.New(t, yaml)
	f := &chatFixture{fixture: &fixture{Fixture: p.Fixture, t: t}, pipeline: p}
	f.operator, f.bridge = f.Connect(manifest.ConnectorREPL), f.Connect("bridge")
	f.url, f.stop = f.addReplica()
	return f
}

// addReplica starts a console. All of them accept the same cookies, because the manifest gives them one URL.
func (f *chatFixture) addReplica() (address string, stop func()) {
	listening := func() [][]string {
		return regexp.MustCompile(`console is listening.* address=(\S+)`).FindAllStringSubmatch(f.Log(), -1)
	}
	earlier := len(listening())
	_, stop = f.Start(manifest.ConnectorConsole, Run)
	servicetest.Eventually(f.t, "the console to log its address", func() bool { return len(listening()) > earlier })
	return "http://" + listening()[earlier][1], stop
}

// events returns the record's events of one kind.
func (f *chatFixture) events(kind store.EventKind) (events []*pb.Event) {
	servicetest.Must(f.t, f.pipeline.Stores.Events.Read(f.t.Context(), kind, 0, func(e store.StoredEvent) error {
		events = append(events, e.Event)
		return nil
	}))
	return events
}

// sendersOf returns the people whom the record has for a command, or for ordinary messages if it is "".
func (f *chatFixture) sendersOf(command string) (people []string) {
	var turns []string
	for _, e := range f.events(store.EventReceived) {
		if e.GetReceived().Command == command && !slices.Contains(turns, e.Turn) {
			turns, people = append(turns, e.Turn), append(people, e.Person)
		}
	}
	return people
}

func (f *chatFixture) consoleStores() *store.ConnectorStores {
	return f.pipeline.Client(manifest.ConnectorConsole).ConnectorStores
}

// compose posts a message's form. Each file is named notes.txt.
func (b *browser) compose(path string, fields url.Values, files ...io.Reader) answer {
	b.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name := range fields {
		servicetest.Must(b.t, form.WriteField(name, fields.Get(name)))
	}
	for _, file := range files {
		part, err := form.CreateFormFile("files", "notes.txt")
		servicetest.Must(b.t, err)
		_, err = io.Copy(part, file)
		servicetest.Must(b.t, err)
	}
	servicetest.Must(b.t, form.Close())
	req := b.request(http.MethodPost, path, &body)
	req.Header.Set("Content-Type", form.FormDataContentType())
	req.Header.Set("Accept", "text/plain")
	return b.do(req)
}

// say sends a message, and returns the path of its chat.
func (b *browser) say(path, text string, files ...io.Reader) string {
	b.t.Helper()
	got := b.compose(path, url.Values{"text": {text}}, files...)
	testkit.Equal(b.t, got.status, http.StatusNoContent, got.body)
	return got.header.Get("Location")
}

// awaitText reloads a page until it shows a text, and returns the page.
func (b *browser) awaitText(path, text string) (html string) {
	b.t.Helper()
	servicetest.Eventually(b.t, path+" to show "+text, func() bool {
		html = b.page(path)
		return strings.Contains(html, text)
	})
	return html
}

func firstMatch(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("found no %s in:\n%s", pattern, text)
	}
	return match[1]
}

func TestARepeatedMessageRunsOnceAndAChangedOneIsNotLost(t *testing.T) {
	t.Parallel()
	f := startChat(t, chatManifest)
	ada := f.signIn("ada")
	form := url.Values{"key": {"k"}, "agent": {"vault"}, "text": {"<b>one</b>\r\ntwo"}}
	path := ada.compose("/chat", form, strings.NewReader("pears")).header.Get("Location")
	testkit.Equal(t, ada.compose("/chat", form, strings.NewReader("pears")).header.Get("Location"), path)
	html := ada.awaitText(path, "echo: ")
	testkit.Contains(t, html, "&lt;b&gt;one&lt;/b&gt;\ntwo")
	testkit.Lacks(t, html, "<b>one")
	objects, err := f.consoleStores().Files.Objects(t.Context())
	servicetest.Must(t, err)
	testkit.Equal(t, len(objects), 1, "the stored files")

	file := ada.get(firstMatch(t, `href="([^"]+/files/0)"`, html))
	testkit.Equal(t, []string{file.body, file.header.Get("Content-Type"), file.header.Get("Content-Disposition")},
		[]string{"pears", "application/octet-stream", "attachment; filename=notes.txt"})

	link := f.link(f.bridge, "bob").Url
	form.Set("text", "changed "+link)
	ada.compose("/chat", form)
	testkit.Lacks(t, ada.awaitText(path, "echo: changed"), link)
	testkit.Equal(t, len(f.pipeline.Started()), 2, "the turns")
	testkit.Equal(t, f.events(store.EventStarted)[0].Agent, "vault")
}

func TestARefusedMessageSaysWhyAndStoresNothing(t *testing.T) {
	t.Parallel()
	f := startChat(t, chatManifest+"limits: {messages_per_minute: 1}\n")
	bob, hello := f.signIn("bob"), url.Values{"text": {"hello"}}
	small := func() io.Reader { return strings.NewReader("x") }
	expect := func(got answer, status int, reason string) {
		t.Helper()
		testkit.Equal(t, got.status, status, got.body)
		testkit.Contains(t, got.body, reason)
	}
	expect(bob.compose("/chat", url.Values{"text": {" \n"}}), 400, "Write a message")
	expect(bob.compose("/chat", url.Values{"text": {strings.Repeat("x", connector.MaxText+1)}}), 413, "256 KiB")
	expect(bob.compose("/chat", hello, slices.Repeat([]io.Reader{small()}, 11)...), 413, "10 attachments")
	expect(bob.compose("/chat", hello, small(), bytes.NewReader(make([]byte, connector.MaxFileSize+1))), 413, "50 MB")
	expect(bob.compose("/chat", url.Values{"text": {"hello"}, "agent": {"vault"}}), 403, "no access to an agent named")
	expect(f.signIn("cy").compose("/chat", hello, small()), 403, "No route")
	objects, err := f.consoleStores().Files.Objects(t.Context())
	servicetest.Must(t, err)
	chats, err := f.consoleStores().Chats().All(t.Context())
	servicetest.Must(t, err)
	testkit.Equal(t, len(objects)+len(chats), 0, "the stored files and chats")

	path := bob.say("/chat", "hang")
	f.pipeline.AwaitStarted(1)
	expect(bob.compose(path, hello), 429, "1 messages a minute")
	bob.say(path, "/stop")
	bob.awaitText(path, "I was stopped")
}

func TestAChatOutlivesItsConsoleAndWorksOnEveryReplica(t *testing.T) {
	t.Parallel()
	f := startChat(t, chatManifest+"record: {text: false}\n")
	bob, cy := f.signIn("bob"), f.signIn("cy")
	standby, _ := f.addReplica()
	bob.url, cy.url = standby, standby

	path := bob.say("/chat", "ask:staging")
	tab := bob.stream(path)
	tab.await(eventRegion, "Waiting for approval")
	f.stop()
	html := bob.awaitText(path, "I need approval")
	testkit.Contains(t, html, "ask:staging", "Who may answer: cy")
	testkit.Lacks(t, html, "deploy staging", "Allow once") // Bob is neither an admin nor asked.

	cy.answerRequest(firstMatch(t, `id="request-(\w+)"`, cy.page("/approvals")), "once")
	tab.await(eventRegion, "echo: ask:staging")
	html = bob.awaitText(path, "Allowed once by cy.")
	testkit.Equal(t, strings.Count(html, "I need approval"), 1, "the copies of the request")
	testkit.Lacks(t, html, `class="chat-working"`)
	testkit.Equal(t, len(f.pipeline.Started()), 1, "the turns")
}

func TestViewingAsAPersonActsAsTheOperator(t *testing.T) {
	t.Parallel()
	f := startChat(t, strings.Replace(chatManifest, "approvers: [cy]", "approvers: [bob]", 1))
	bob, asBob, operator := f.signIn("bob"), f.impersonate("bob"), f.signIn(manifest.Operator)
	bobs := bob.say("/chat", "a word of bob's")
	bob.awaitText(bobs, "echo: ")
	testkit.Contains(t, asBob.page(bobs), "echo: a word of bob", "you can only read it")
	testkit.Equal(t, asBob.compose("/chat", url.Values{"text": {"hi"}, "agent": {"vault"}}).status, 403)

	path := asBob.say("/chat", "ask:staging")
	testkit.Equal(t, bob.get(path).status, 404)
	html := asBob.awaitText("/approvals", "deploy staging")
	testkit.Lacks(t, html, `name="answer"`)
	request := firstMatch(t, `id="request-(\w+)"`, html)
	testkit.Equal(t, asBob.post("/approvals/"+request, url.Values{"answer": {"once"}}).status, 403)
	testkit.Equal(t, operator.post("/approvals/"+request, url.Values{"answer": {"once"}}).status, 403)
	asBob.say(path, "os:once:"+request)
	asBob.awaitText(path, "cannot answer a request")
	testkit.Contains(t, bob.answerRequest(request, "deny"), "Denied by bob.")

	// The operator's own session reaches every agent, and answers the requests of its own turns.
	operator.awaitText(operator.compose("/chat", url.Values{"text": {"hi"}, "agent": {"vault"}}).header.Get("Location"),
		"echo: hi")
	own := operator.awaitText(operator.say("/chat", "ask:production"), "Allow once")
	testkit.Contains(t, operator.answerRequest(firstMatch(t, `os:once:(\w+)`, own), "once"), "Allowed once by operator.")

	testkit.Equal(t, f.sendersOf(""), []string{"bob", "operator", "operator", "operator"})
	testkit.Equal(t, f.sendersOf("approval"), []string{"operator", "operator", "operator", "bob", "operator"})
}

// The console refuses these before they are sent, so this test takes its place.
func TestTheBridgeKeepsViewingAsToThePersonsRights(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t, chatManifest)
	send := func(person, agent string, action *pb.ConsoleAction) *pipelinetest.Call {
		e := pipelinetest.DM(manifest.Operator, "hello")
		e.ViewingAs, e.Agent, e.Action = person, agent, action
		return p.Send(manifest.ConnectorConsole, e)
	}
	send("bob", "vault", nil).Expect(pb.Status_STATUS_FORBIDDEN, "no access to an agent named vault")
	send("cy", "", nil).Expect(pb.Status_STATUS_FORBIDDEN, "no access")
	send("nobody", "", nil).Expect(pb.Status_STATUS_FORBIDDEN, "no access")
	send("bob", "", &pb.ConsoleAction{RunAsTurn: id.Random()}).Expect(pb.Status_STATUS_FORBIDDEN, "Only an admin")
	notFromTheConsole := p.Send(manifest.ConnectorHTTP, pipelinetest.DM(manifest.Operator, "hello"))
	notFromTheConsole.Expect(pb.Status_STATUS_FORBIDDEN, "no access")
}

func TestForgetAndRetentionRemoveChats(t *testing.T) {
	t.Parallel()
	f := startChat(t, chatManifest)
	ada, bob, cy := f.signIn("ada"), f.signIn("bob"), f.signIn("cy")
	adas, bobs := ada.say("/chat", "ask:staging"), bob.say("/chat", "hello", strings.NewReader("pears"))
	cy.answerRequest(firstMatch(t, `id="request-(\w+)"`, cy.awaitText("/approvals", "deploy staging")), "deny")
	ada.awaitText(adas, "Denied by cy.")
	ada.awaitText(adas, "Details")
	bob.awaitText(bobs, "echo: ")

	for _, person := range []string{"bob", "cy"} {
		plan, err := erase.Find(t.Context(), f.operator.Bus, f.pipeline.Stores, f.Manifest.Current(), erase.Request{
			Person: person, OnWait: func(string) {}, EraseLocalFiles: func(context.Context) error { return nil },
		})
		servicetest.Must(t, err)
		_, err = plan.Erase(t.Context())
		servicetest.Must(t, err)
	}
	chats := f.consoleStores().Chats()
	stored := func(path string) (entries int, found bool) {
		conversation := id.Conversation(strings.TrimPrefix(path, "/chat/"))
		_, err := chats.ReadEntries(t.Context(), conversation, 0, func(*pb.ChatEntry) { entries++ })
		servicetest.Must(t, err)
		chat, err := chats.Find(t.Context(), conversation)
		servicetest.Must(t, err)
		return entries, chat != nil
	}
	objects, err := f.consoleStores().Files.Objects(t.Context())
	servicetest.Must(t, err)
	if entries, found := stored(bobs); entries+len(objects) > 0 || found {
		t.Errorf("of bob's chat, %d entries and %d files are left, and the chat itself: %v", entries, len(objects), found)
	}
	testkit.Contains(t, ada.page(adas), "Denied by forgotten-", "Who may answer: forgotten-")

	later := ada.say("/chat", "an expiring word")
	ada.awaitText(later, "echo: an expiring word")
	cutoff := time.Now()
	ada.awaitText(ada.say(later, "later"), "echo: later")
	lastWritten := time.Now()
	servicetest.Must(t, chats.Expire(t.Context(), cutoff))
	if entries, found := stored(adas); entries > 0 || found {
		t.Errorf("of an expired chat, %d entries are left, and the chat itself: %v", entries, found)
	}
	testkit.Contains(t, ada.page(later), "echo: later", "<h1><bdi>later</bdi></h1>")
	testkit.Lacks(t, ada.page(later), "an expiring word")
	servicetest.Must(t, chats.Expire(t.Context(), lastWritten))
	testkit.Equal(t, ada.get(later).status, http.StatusNotFound, "a chat whose last message has expired")
}
