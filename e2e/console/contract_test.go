// Package console_test tests the web console from outside.
package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/go-telegram/bot/models"
	"golang.org/x/net/html"

	"github.com/openstation-dev/openstation/e2e/contract"
	faketelegram "github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
)

func TestContract(t *testing.T) {
	t.Parallel()
	contract.Run(t, contract.Traits{EditsRequests: true}, newChatDriver(t))
}

// A chatDriver has a tab for each user. Telegram is there only so that they can ask for their sign-in links.
type chatDriver struct {
	t        *testing.T
	telegram *faketelegram.Server
	tabs     map[contract.User]*chatClient
	latest   map[contract.User]composed
	files    map[string]contract.File // by path
}

func newChatDriver(t *testing.T) *chatDriver {
	return &chatDriver{
		t: t, telegram: faketelegram.New(t), tabs: map[contract.User]*chatClient{},
		latest: map[contract.User]composed{}, files: map[string]contract.File{},
	}
}

func telegramAccount(user contract.User) models.User {
	ids := map[contract.User]int64{contract.Ada: 1001, contract.Bob: 1002, contract.Cy: 1003}
	return models.User{ID: ids[user], FirstName: string(user)}
}

// Connector also returns the top-level key that turns the console on.
func (d *chatDriver) Connector() string {
	return fmt.Sprintf("telegram: {token: %q, api_url: %q}\nconsole: {listen: \"127.0.0.1:0\"}",
		faketelegram.Token, d.telegram.URL)
}

func (*chatDriver) Identity(user contract.User) string {
	return fmt.Sprintf("{telegram: %d}", telegramAccount(user).ID)
}

// Secrets returns the session cookies.
func (d *chatDriver) Secrets() (secrets []string) {
	for _, tab := range d.tabs {
		site, _ := http.NewRequest(http.MethodGet, tab.site, nil) // The tab has already used this address.
		for _, cookie := range tab.http.Jar.Cookies(site.URL) {
			secrets = append(secrets, cookie.Value)
		}
	}
	return secrets
}

func (d *chatDriver) Attach(serve *harness.Process) {
	for _, user := range []contract.User{contract.Ada, contract.Bob, contract.Cy, contract.Stranger} {
		isNew := d.tabs[user] == nil
		if isNew {
			d.tabs[user] = newChatClient(d.t)
		}
		d.tabs[user].attach(serve)
		if isNew && user != contract.Stranger {
			d.tabs[user].signIn(d.telegram, telegramAccount(user))
		}
	}
}

func (d *chatDriver) Send(from contract.User, m contract.Message) {
	d.t.Helper()
	d.latest[from] = d.tabs[from].compose(m)
	d.Redeliver(from)
}

func (d *chatDriver) Redeliver(from contract.User) {
	d.t.Helper()
	want := http.StatusOK
	if from == contract.Stranger {
		want = http.StatusUnauthorized
	}
	if status := d.tabs[from].post(d.latest[from]); status != want {
		d.t.Fatalf("%s's message got the status %d, want %d", from, status, want)
	}
}

// findButton returns the latest button with that id.
func (d *chatDriver) findButton(user contract.User, button contract.Button) *html.Node {
	d.t.Helper()
	for _, n := range slices.Backward(d.tabs[user].shown("button")) {
		if attribute(n, "value") == button.ID {
			return n
		}
	}
	d.t.Fatalf("%s has no button %q", user, button.ID)
	return nil
}

func (d *chatDriver) Press(from contract.User, button contract.Button) {
	d.t.Helper()
	pressed := d.findButton(from, button)
	fields := hiddenFields(pressed.Parent)
	fields.Set(attribute(pressed, "name"), button.ID)
	d.tabs[from].submit(attribute(pressed.Parent, "action"), fields)
}

func (d *chatDriver) MarkedPressed(by contract.User, button contract.Button) bool {
	return hasClass(d.findButton(by, button), "pressed")
}

func (d *chatDriver) MarkedQueued(from contract.User) bool {
	// The latest message may not have reached the stream yet, so this reloads the page.
	tab := d.tabs[from]
	_, page := tab.do(http.MethodGet, tab.path, "", nil)
	sent := withClass(parseHTML(string(page)), "chat-message")
	return len(withClass(sent[len(sent)-1], "chat-queued")) > 0
}

func (d *chatDriver) Received(by contract.User) (received []contract.Message) {
	tab := d.tabs[by]
	for _, reply := range tab.shown("chat-body") {
		m := contract.Message{Text: textOf(slices.Concat(withClass(reply, "prose"), withClass(reply, "chat-decision"))...)}
		for _, button := range withTag(reply, "button") {
			m.Buttons = append(m.Buttons, contract.Button{ID: attribute(button, "value"), Label: textOf(button)})
		}
		for _, list := range withClass(reply, "chat-files") {
			for _, link := range withTag(list, "a") {
				path := attribute(link, "href")
				if _, downloaded := d.files[path]; !downloaded {
					d.files[path] = tab.download(path)
				}
				m.Files = append(m.Files, d.files[path])
			}
		}
		received = append(received, m)
	}
	return received
}
