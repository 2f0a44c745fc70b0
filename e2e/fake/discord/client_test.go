package discord

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A client talks to the fake as a bot would.
type client struct {
	*Server
	t *testing.T
}

func newClient(t *testing.T) client {
	t.Parallel()
	s := New(t)
	s.RelaxRateLimits()
	return client{s, t}
}

// seen has the fields that the tests read from a response or an event.
type seen struct {
	ID          ID
	Code        int
	Content     string
	Nonce       string
	Session     string  `json:"session_id"`
	RetryAfter  float64 `json:"retry_after"`
	Attachments []attachment
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	servicetest.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func (c client) request(method, path, mediaType, body string) (int, string, error) {
	r, err := http.NewRequest(method, c.URL+"/v10"+path, strings.NewReader(body))
	servicetest.Must(c.t, err)
	r.Header = http.Header{
		"Authorization": {"Bot " + Token}, "User-Agent": {"DiscordBot (test, 1)"}, "Content-Type": {mediaType},
	}
	return readResponse(http.DefaultClient.Do(r))
}

func readResponse(r *http.Response, err error) (int, string, error) {
	if err != nil {
		return 0, "", err
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	return r.StatusCode, string(body), err
}

// call sends JSON to a route such as "GET /users/@me", checks the status, and returns the body.
func (c client) call(route, body string, status int) string {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	got, text, err := c.request(method, path, "application/json", body)
	servicetest.Must(c.t, err)
	if got != status {
		c.t.Fatalf("%s answered %d, not %d: %s", route, got, status, text)
	}
	return text
}

func (c client) refused(route, body string, status, code int) {
	c.t.Helper()
	testkit.Equal(c.t, parse[seen](c.t, c.call(route, body, status)).Code, code, route)
}

func postTo(channelID ID) string { return fmt.Sprintf("POST /channels/%s/messages", channelID) }

func (c client) post(channelID ID, body string) seen {
	c.t.Helper()
	return parse[seen](c.t, c.call(postTo(channelID), body, 200))
}

type connection struct {
	*websocket.Conn
	t *testing.T
}

// connect opens the gateway, reads the hello, and sends one frame.
func (c client) connect(op int, data string) connection {
	c.t.Helper()
	address := parse[struct{ URL string }](c.t, c.call(GetGatewayBot, "", 200)).URL
	conn, response, err := websocket.DefaultDialer.Dial(address+"?v=10&encoding=json", nil)
	servicetest.Must(c.t, err)
	response.Body.Close()
	c.t.Cleanup(func() { conn.Close() })
	servicetest.Must(c.t, conn.SetReadDeadline(time.Now().Add(servicetest.Timeout)))
	k := connection{conn, c.t}
	testkit.Equal(c.t, k.next().Op, opHello)
	servicetest.Must(c.t, k.WriteJSON(frame{Op: op, Data: json.RawMessage(data)}))
	return k
}

func (c client) identify(intents int) connection {
	return c.connect(opIdentify, fmt.Sprintf(`{"token":%q,"intents":%d,"properties":{}}`, Token, intents))
}

func (c client) resume(session string, sequence int) connection {
	return c.connect(opResume, fmt.Sprintf(`{"token":%q,"session_id":%q,"seq":%d}`, Token, session, sequence))
}

func (k connection) next() (f frame) {
	k.t.Helper()
	servicetest.Must(k.t, k.ReadJSON(&f))
	return f
}

// event checks that the next frame is the named event.
func (k connection) event(name string) seen {
	k.t.Helper()
	f := k.next()
	testkit.Equal(k.t, f.Event, &name)
	return parse[seen](k.t, string(f.Data))
}

func (k connection) closedWith(code int) {
	k.t.Helper()
	if _, _, err := k.ReadMessage(); !websocket.IsCloseError(err, code) {
		k.t.Fatalf("got %v, not close code %d", err, code)
	}
}
