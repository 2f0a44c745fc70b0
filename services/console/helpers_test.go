package console

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestMain(m *testing.M) { testkit.CheckLeaks(m) }

// teamManifest has the admin ada, and the members bob and cy.
const teamManifest = `name: team
console: {listen: "127.0.0.1:0"}
agents:
  notes: {allow: []}
admins: [ada]
people:
  ada: {telegram: 1001}
  bob: {telegram: 1002}
  cy: {telegram: 1003}
`

// A fixture is a console on a real NATS server. No other service runs unless the test starts it.
type fixture struct {
	*servicetest.Fixture
	t *testing.T
	// url is the console's address, without a final slash.
	url              string
	operator, bridge *service.Runtime
}

func startConsole(t *testing.T, yaml string) *fixture {
	t.Helper()
	return startConsoleOn(t, servicetest.WithManifest(t, yaml))
}

func startConsoleOn(t *testing.T, services *servicetest.Fixture) *fixture {
	t.Helper()
	f := &fixture{Fixture: services, t: t}
	f.operator, f.bridge = f.Connect(manifest.ConnectorREPL), f.Connect(service.Bridge)
	// A bridge would create these stores.
	_, err := store.OpenConnectorStores(t.Context(), f.bridge.Bus, manifest.ConnectorConsole, nil)
	servicetest.Must(t, err)
	f.Start(manifest.ConnectorConsole, Run)
	f.url, _, _ = strings.Cut(f.link(f.operator, manifest.Operator).Url, "/login")
	return f
}

func (f *fixture) writeManifest(yaml string) {
	f.t.Helper()
	next := filepath.Join(f.Root, "next.yaml")
	servicetest.Must(f.t, os.WriteFile(next, []byte(yaml), 0o600))
	servicetest.Must(f.t, os.Rename(next, filepath.Join(f.Root, manifest.FileName)))
}

// link asks the console for a person's link, in the caller's role.
func (f *fixture) link(caller *service.Runtime, person string) *pb.SignInLink {
	f.t.Helper()
	request := &pb.SignInRequest{Person: person}
	link, err := rpc.SignInLink.CallWithRetry(f.t.Context(), caller.Bus, id.Random(), request, nil)
	servicetest.Must(f.t, err)
	return link
}

// stranger returns a browser that is not signed in.
func (f *fixture) stranger() *browser {
	jar, _ := cookiejar.New(nil) // It never fails.
	client := &http.Client{
		Jar: jar, Transport: &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	f.t.Cleanup(client.CloseIdleConnections)
	return &browser{t: f.t, url: f.url, client: client}
}

// signIn returns the browser of a listed person, or of manifest.Operator.
func (f *fixture) signIn(person string) *browser {
	f.t.Helper()
	if person == manifest.Operator {
		return f.browserWith(f.link(f.operator, person))
	}
	return f.browserWith(f.link(f.bridge, person))
}

// impersonate returns the browser that `openstation console --as person` signs in.
func (f *fixture) impersonate(person string) *browser {
	f.t.Helper()
	return f.browserWith(f.link(f.operator, person))
}

func (f *fixture) browserWith(link *pb.SignInLink) *browser {
	f.t.Helper()
	b := f.stranger()
	if got := b.redeem(link); got.status != http.StatusSeeOther {
		f.t.Fatalf("signing in gave %d, and the link's refusal is %q", got.status, link.Refusal)
	}
	return b
}

// A browser keeps cookies, and follows no redirect.
type browser struct {
	t      *testing.T
	url    string
	client *http.Client
}

// An answer is a whole response.
type answer struct {
	status int
	header http.Header
	body   string
}

func (b *browser) redeem(link *pb.SignInLink) answer {
	b.t.Helper()
	_, token, _ := strings.Cut(link.Url, "#"+signin.TokenPrefix)
	return b.post("/login", url.Values{"token": {token}})
}

func (b *browser) request(method, path string, body io.Reader) *http.Request {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), servicetest.Timeout)
	b.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, b.url+path, body)
	servicetest.Must(b.t, err)
	return req
}

func (b *browser) do(req *http.Request) answer {
	b.t.Helper()
	res, err := b.client.Do(req)
	servicetest.Must(b.t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	servicetest.Must(b.t, err)
	return answer{status: res.StatusCode, header: res.Header, body: string(body)}
}

func (b *browser) get(path string) answer {
	b.t.Helper()
	return b.do(b.request(http.MethodGet, path, nil))
}

// page returns the HTML at path, and fails the test unless the status is 200.
func (b *browser) page(path string) string {
	b.t.Helper()
	got := b.get(path)
	if got.status != http.StatusOK {
		b.t.Fatalf("GET %s gave %d:\n%s", path, got.status, got.body)
	}
	return got.body
}

func (b *browser) post(path string, form url.Values) answer {
	b.t.Helper()
	req := b.request(http.MethodPost, path, strings.NewReader(form.Encode()))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return b.do(req)
}

// An eventReader reads the stream of a live page.
type eventReader struct {
	t      *testing.T
	status int
	body   io.Closer
	lines  *bufio.Reader
}

// stream opens the live regions of the page at path.
func (b *browser) stream(path string) *eventReader {
	b.t.Helper()
	req := b.request(http.MethodGet, path, nil)
	req.Header.Set("Accept", eventStream)
	res, err := b.client.Do(req)
	servicetest.Must(b.t, err)
	b.t.Cleanup(func() { _ = res.Body.Close() })
	return &eventReader{t: b.t, status: res.StatusCode, body: res.Body, lines: bufio.NewReader(res.Body)}
}

// next returns the next event, or "" if the stream has ended.
func (e *eventReader) next() (event, data string) {
	e.t.Helper()
	for {
		line, err := e.lines.ReadString('\n')
		if err != nil {
			return "", ""
		}
		if name, ok := strings.CutPrefix(line, "event: "); ok {
			event = strings.TrimSpace(name)
		} else if encoded, ok := strings.CutPrefix(line, "data: "); ok {
			servicetest.Must(e.t, json.Unmarshal([]byte(encoded), &data))
			return event, data
		}
	}
}

// await skips events until one of that name contains part, and returns its data.
func (e *eventReader) await(event, part string) string {
	e.t.Helper()
	for {
		switch name, data := e.next(); {
		case name == "":
			e.t.Fatalf("the stream (status %d) ended before a %s event with %q", e.status, event, part)
		case name == event && strings.Contains(data, part):
			return data
		}
	}
}
