package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-telegram/bot"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/telemetry"
)

const (
	defaultURL = "https://api.telegram.org"

	// quickTimeout is for a call that is safe to repeat, or to do without.
	quickTimeout = 10 * time.Second
	// idleConnections is enough that a burst of replies opens no new ones.
	idleConnections = 256
	// batchSize is the most updates that one poll can return.
	batchSize = 100

	tokenFix  = "copy the token from @BotFather into connectors.telegram.token"
	apiURLFix = "leave it out, or give the Bot API's base address, such as " + defaultURL
)

var (
	tokenShape = lazy.Compile(`^\d+:[\w-]+$`)

	errBadToken = errors.New("the token was rejected by Telegram: " + tokenFix)
)

// api is the Bot API. The library sends; polls and file transfers are made here, because
// its own loop confirms updates before they are stored, and it holds a whole file in memory.
type api struct {
	*bot.Bot
	base   string
	client client
}

// newAPI reads the manifest's settings, and adds the token to secrets.
func newAPI(w service.Workspace, secrets *telemetry.Secrets) (*api, error) {
	settings := w.Manifest.Current().Connectors[manifest.ConnectorTelegram]
	if settings == nil {
		return nil, errors.New("the manifest has no connectors.telegram")
	}
	token, err := w.Setting("connectors.telegram.token", settings.Values["token"])
	if err != nil {
		return nil, err
	}
	secrets.Add(token)
	if !tokenShape.MatchString(token) {
		return nil, errors.New(
			"the token does not have Telegram's form, which is digits, a colon and a key: " + tokenFix)
	}
	base, err := connector.ReadAPIURL(w, "connectors.telegram.api_url", settings.Values["api_url"], defaultURL, apiURLFix)
	if err != nil {
		return nil, err
	}
	return apiAt(base, token, secrets)
}

func apiAt(base, token string, secrets *telemetry.Secrets) (a *api, err error) {
	a = &api{base: base, client: newClient(secrets)}
	a.Bot, err = bot.New(token,
		bot.WithServerURL(base), bot.WithHTTPClient(time.Minute, echoStripper{a.client}), bot.WithSkipGetMe())
	return a, err
}

func (a *api) close() { a.client.http.CloseIdleConnections() }

// updates confirms the updates before offset and returns those from it on,
// waiting for one if there is none. An offset of zero confirms nothing.
func (a *api) updates(ctx context.Context, offset int64, wait time.Duration) ([]json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+quickTimeout)
	defer cancel()
	query := url.Values{
		"offset":          {strconv.FormatInt(offset, 10)},
		"limit":           {strconv.Itoa(batchSize)},
		"timeout":         {strconv.Itoa(int(wait.Seconds()))},
		"allowed_updates": {`["message","edited_message","callback_query"]`},
	}
	body, err := a.get(ctx, "/bot"+a.Token()+"/getUpdates?"+query.Encode())
	if err != nil {
		return nil, err
	}
	defer body.Close()
	text, err := io.ReadAll(body) // to its end, or the connection is not reused
	if err != nil {
		return nil, err
	}
	var answer struct {
		OK     bool              `json:"ok"`
		Result []json.RawMessage `json:"result"`
	}
	if json.Unmarshal(text, &answer) != nil || !answer.OK {
		return nil, errors.New("the answer to a poll is not a list of updates")
	}
	return answer.Result, nil
}

// download writes the file that has that id.
func (a *api) download(ctx context.Context, id string, w io.Writer) error {
	file, err := a.GetFile(ctx, &bot.GetFileParams{FileID: id})
	if err != nil {
		return err
	}
	body, err := a.get(ctx, "/file/bot"+a.Token()+"/"+(&url.URL{Path: file.FilePath}).EscapedPath())
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

func (a *api) get(ctx context.Context, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.base+path, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// client makes every request, the library's too, so that all failures have one
// form and none holds the token, which is part of each URL.
type client struct {
	http    *http.Client
	secrets *telemetry.Secrets
}

func newClient(secrets *telemetry.Secrets) client {
	return client{secrets: secrets, http: &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: quickTimeout}).DialContext,
			TLSHandshakeTimeout: quickTimeout,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     90 * time.Second,
			ForceAttemptHTTP2:   true,
			// All calls share one HTTP/2 connection, so a dead one must be noticed.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		},
		// A redirect would hand the token to another host, as the referrer.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Do returns a response only if it is a success.
func (c client) Do(request *http.Request) (*http.Response, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	r := apiError{status: response.StatusCode}
	if body, err := io.ReadAll(io.LimitReader(response.Body, 64<<10)); err == nil {
		_ = json.Unmarshal(body, &r) // A proxy's error page leaves just the status.
	}
	r.Description = c.secrets.Hide(r.Description)
	return nil, r
}

// echoStripper is the library's HTTP client. It removes the copy of the sent message from Telegram's
// response.
type echoStripper struct{ client }

func (e echoStripper) Do(request *http.Request) (*http.Response, error) {
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	type answer struct {
		OK   bool `json:"ok"`
		Sent struct {
			ID int `json:"message_id"`
		} `json:"result"`
	}
	return connector.StripEchoedMessage(response, func(a answer) bool { return a.Sent.ID != 0 })
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("call the Bot API: %w", failure.Err)
	}
	return err
}
