package harness

import (
	"bufio"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A Visitor uses the console over plain HTTP requests, with a session's cookie.
type Visitor struct {
	// URL is the console's address, without a final slash.
	URL string
	// Token is that of the link that the visitor signed in with.
	Token string

	t      testing.TB
	client *http.Client
}

// SignIn redeems the first sign-in link in text.
func SignIn(t testing.TB, text string) *Visitor {
	t.Helper()
	link := regexp.MustCompile(`(http://[\w.:]+)/login#signin-([A-Z2-7]+)`).FindStringSubmatch(text)
	if link == nil {
		t.Fatalf("there is no sign-in link in %q", text)
	}
	jar, _ := cookiejar.New(nil) // It never fails.
	v := &Visitor{URL: link[1], Token: link[2], t: t}
	v.client = &http.Client{Jar: jar, Transport: &http.Transport{}, Timeout: servicetest.Timeout}
	t.Cleanup(v.client.CloseIdleConnections)
	if status, body := v.Post("/login", url.Values{"token": {v.Token}}); status != http.StatusOK {
		t.Fatalf("signing in gave %d:\n%s", status, body)
	}
	return v
}

// Get returns the response at path, after any redirect.
func (v *Visitor) Get(path string) (status int, body string) {
	v.t.Helper()
	return v.read(v.client.Get(v.URL + path))
}

// Post submits a form, and returns the response after any redirect.
func (v *Visitor) Post(path string, form url.Values) (status int, body string) {
	v.t.Helper()
	return v.read(v.client.PostForm(v.URL+path, form))
}

// StartChat sends the first message of a new chat, and returns the chat's path.
func (v *Visitor) StartChat(text string) (path string) {
	v.t.Helper()
	var form strings.Builder
	parts := multipart.NewWriter(&form)
	servicetest.Must(v.t, errors.Join(parts.WriteField("text", text), parts.Close()))
	response, err := v.client.Post(v.URL+"/chat", parts.FormDataContentType(), strings.NewReader(form.String()))
	if status, body := v.read(response, err); status != http.StatusOK {
		v.t.Fatalf("starting a chat gave %d:\n%s", status, body)
	}
	return response.Request.URL.Path
}

// Page returns the page at path, and fails the test unless the status is 200.
func (v *Visitor) Page(path string) string {
	v.t.Helper()
	status, body := v.Get(path)
	if status != http.StatusOK {
		v.t.Fatalf("GET %s gave %d:\n%s", path, status, body)
	}
	return body
}

func (v *Visitor) read(response *http.Response, err error) (status int, body string) {
	v.t.Helper()
	servicetest.Must(v.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	servicetest.Must(v.t, err)
	return response.StatusCode, string(content)
}

// A LivePage is the open stream of a page's live regions. It is closed when the test ends.
type LivePage struct {
	t     testing.TB
	lines *bufio.Reader
}

// AwaitLive opens the stream of the page at path, and reads it up to the first line that contains part.
func (v *Visitor) AwaitLive(path, part string) *LivePage {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), http.MethodGet, v.URL+path, nil)
	servicetest.Must(v.t, err)
	request.Header.Set("Accept", "text/event-stream")
	response, err := v.client.Do(request)
	servicetest.Must(v.t, err)
	v.t.Cleanup(func() { _ = response.Body.Close() })
	live := &LivePage{t: v.t, lines: bufio.NewReader(response.Body)}
	live.Await(part)
	return live
}

// Await reads the stream up to the next line that contains part.
func (p *LivePage) Await(part string) {
	p.t.Helper()
	for {
		line, err := p.lines.ReadString('\n')
		if strings.Contains(line, part) {
			return
		} else if err != nil {
			p.t.Fatalf("the stream ended before it had %q: %v", part, err)
		}
	}
}
