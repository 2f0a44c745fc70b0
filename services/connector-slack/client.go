package slack

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"
)

// answerTimeout bounds calls that the library makes without a deadline.
const answerTimeout = time.Minute

func clientAt(base, botToken, appToken string) *slackapi.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = answerTimeout
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return slackapi.New(botToken, slackapi.OptionAppLevelToken(appToken), slackapi.OptionAPIURL(base),
		slackapi.OptionHTTPClient(echoless{&http.Client{Transport: transport}}))
}

// echoless is the library's HTTP client. Slack answers a post with the blocks
// that it made of the Markdown. If the library could not decode one, a message
// that is out would be sent again and again, so it sees only where that went.
type echoless struct{ http *http.Client }

func (e echoless) Do(request *http.Request) (*http.Response, error) {
	response, err := e.http.Do(request)
	if err != nil || request.Method != http.MethodPost || !strings.HasPrefix(path.Base(request.URL.Path), "chat.") {
		return response, err
	}
	original := response.Body
	defer original.Close()
	body, err := io.ReadAll(original)
	if err != nil {
		return nil, err
	}
	var answer struct {
		OK      bool   `json:"ok"`
		Channel string `json:"channel"`
		TS      string `json:"ts"`
	}
	if json.Unmarshal(body, &answer) == nil && answer.OK {
		body, _ = json.Marshal(answer) // It holds nothing that could fail.
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
