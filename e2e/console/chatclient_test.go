package console_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-telegram/bot/models"
	"golang.org/x/net/html"

	"github.com/openstation-dev/openstation/e2e/contract"
	faketelegram "github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A chatClient is one person's tab on Chat. It does what a browser does: it submits the forms that it finds in
// the HTML, and replaces the messages with those that the page's event stream sends.
type chatClient struct {
	t    *testing.T
	http *http.Client
	site string
	// path is the conversation's page, or "/chat" before the first message.
	path      string
	following sync.WaitGroup

	mu      sync.Mutex
	entries *html.Node
}

func newChatClient(t *testing.T) *chatClient {
	jar, _ := cookiejar.New(nil) // It never fails.
	client := &http.Client{Jar: jar, Transport: &http.Transport{}}
	c := &chatClient{t: t, http: client, path: "/chat", entries: &html.Node{}}
	t.Cleanup(c.following.Wait)
	return c
}

// attach points the tab at a console that has just started.
func (c *chatClient) attach(serve *harness.Process) {
	c.following.Wait()
	c.site = "http://" + serve.AwaitLog(`console is listening.* address=(\S+)`)[1]
	if c.path != "/chat" {
		c.follow()
	}
}

// signIn asks for a link with /login on Telegram, and redeems it.
func (c *chatClient) signIn(telegram *faketelegram.Server, account models.User) {
	c.t.Helper()
	telegram.Say(faketelegram.DM(account), account, "/login")
	reply, err := telegram.Reply(c.t.Context(), account.ID, 0)
	servicetest.Must(c.t, err)
	token := regexp.MustCompile(`#signin-(\w+)`).FindStringSubmatch(reply.Text)
	if token == nil {
		c.t.Fatalf("the answer to /login has no link: %q", reply.Text)
	}
	c.submit("/login", url.Values{"token": {token[1]}})
}

// A responseHead describes the last response of a request, after any redirects.
type responseHead struct {
	status int
	path   string
	header http.Header
}

func (c *chatClient) do(method, path, contentType string, body []byte) (responseHead, []byte) {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.site+path, bytes.NewReader(body))
	servicetest.Must(c.t, err)
	req.Header.Set("Content-Type", contentType)
	res, err := c.http.Do(req)
	servicetest.Must(c.t, err)
	defer res.Body.Close()
	content, err := io.ReadAll(res.Body)
	servicetest.Must(c.t, err)
	return responseHead{res.StatusCode, res.Request.URL.Path, res.Header}, content
}

func (c *chatClient) submit(path string, form url.Values) {
	c.t.Helper()
	res, body := c.do(http.MethodPost, path, "application/x-www-form-urlencoded", []byte(form.Encode()))
	if res.status != http.StatusOK {
		c.t.Fatalf("POST %s gave %d: %s", path, res.status, textOf(parseHTML(string(body))))
	}
}

// A composed message can be posted more than once.
type composed struct {
	action, contentType string
	body                []byte
}

// compose fills in the form of the conversation's page. Without that form, it makes one up.
func (c *chatClient) compose(m contract.Message) composed {
	c.t.Helper()
	_, page := c.do(http.MethodGet, c.path, "", nil)
	var body bytes.Buffer
	parts, action := multipart.NewWriter(&body), c.path
	for _, form := range withClass(parseHTML(string(page)), "composer") {
		action = attribute(form, "action")
		servicetest.Must(c.t, parts.WriteField("key", hiddenFields(form).Get("key")))
	}
	servicetest.Must(c.t, parts.WriteField("text", m.Text))
	for _, file := range m.Files {
		part, err := parts.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition("files", file.Name)}, "Content-Type": {file.MediaType},
		})
		servicetest.Must(c.t, err)
		_, _ = part.Write(file.Content) // A buffer never fails.
	}
	servicetest.Must(c.t, parts.Close())
	return composed{action, parts.FormDataContentType(), body.Bytes()}
}

// post returns the status of the page that the browser ends on.
func (c *chatClient) post(m composed) int {
	c.t.Helper()
	res, _ := c.do(http.MethodPost, m.action, m.contentType, m.body)
	if res.status == http.StatusOK && c.path != res.path {
		c.path = res.path
		c.follow()
	}
	return res.status
}

// follow reads the page's event stream until the console stops.
func (c *chatClient) follow() {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.site+c.path+"?all", nil)
	servicetest.Must(c.t, err)
	req.Header.Set("Accept", "text/event-stream")
	res, err := c.http.Do(req)
	servicetest.Must(c.t, err)
	c.following.Go(func() {
		defer res.Body.Close()
		lines := bufio.NewReader(res.Body)
		for line, err := "", error(nil); err == nil; line, err = lines.ReadString('\n') {
			var region string
			data, isData := strings.CutPrefix(line, "data: ")
			if isData && json.Unmarshal([]byte(data), &region) == nil && strings.Contains(region, `id="chat-entries"`) {
				c.mu.Lock()
				c.entries = parseHTML(region)
				c.mu.Unlock()
			}
		}
	})
}

// shown returns the elements among the messages that have a class.
func (c *chatClient) shown(class string) []*html.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return withClass(c.entries, class)
}

func (c *chatClient) download(path string) contract.File {
	c.t.Helper()
	res, content := c.do(http.MethodGet, path, "", nil)
	kind, parameters, _ := mime.ParseMediaType(res.header.Get("Content-Disposition"))
	if res.status != http.StatusOK || kind != "attachment" {
		c.t.Fatalf("GET %s gave %d, as %q", path, res.status, kind)
	}
	return contract.File{Name: parameters["filename"], Content: content}
}

func parseHTML(source string) *html.Node {
	root, _ := html.Parse(strings.NewReader(source)) // It fails only if reading does.
	return root
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func descendants(root *html.Node, matches func(*html.Node) bool) []*html.Node {
	return slices.DeleteFunc(slices.Collect(root.Descendants()), func(n *html.Node) bool { return !matches(n) })
}

func hasClass(n *html.Node, class string) bool {
	return slices.Contains(strings.Fields(attribute(n, "class")), class)
}

func withClass(root *html.Node, class string) []*html.Node {
	return descendants(root, func(n *html.Node) bool { return hasClass(n, class) })
}

func withTag(root *html.Node, tag string) []*html.Node {
	return descendants(root, func(n *html.Node) bool { return n.Type == html.ElementNode && n.Data == tag })
}

func hiddenFields(form *html.Node) url.Values {
	fields := url.Values{}
	for _, input := range descendants(form, func(n *html.Node) bool { return attribute(n, "type") == "hidden" }) {
		fields.Add(attribute(input, "name"), attribute(input, "value"))
	}
	return fields
}

func textOf(roots ...*html.Node) string {
	var text strings.Builder
	for _, root := range roots {
		for n := range root.Descendants() {
			if n.Type == html.TextNode {
				text.WriteString(n.Data)
			}
		}
	}
	return strings.TrimSpace(text.String())
}
