package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/connector"
)

const (
	// userAgent has the form that Discord requires of a bot.
	userAgent     = "DiscordBot (https://github.com/openstation-dev/openstation, 1)"
	answerTimeout = time.Minute
)

// An api calls Discord's REST API. It decodes answers into this package's own small types, because the
// library's types fail a whole message, or a whole page of history, for one field that they do not know.
type api struct {
	rest rest.Client
	// http adds no token to a request.
	http        *http.Client
	base, token string
	// unauthorized gets a value when Discord rejects the token.
	unauthorized chan struct{}
}

func apiAt(base, token string) *api {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = answerTimeout
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	a := &api{http: &http.Client{Transport: transport}, base: base, token: token, unauthorized: make(chan struct{}, 1)}
	a.rest = rest.NewClient(token, rest.WithURL(base+"/v10"), rest.WithHTTPClient(a.http),
		rest.WithUserAgent(userAgent), rest.WithRateLimiter(newRateLimiter()),
		rest.WithLogger(slog.New(slog.DiscardHandler))) // The library logs the bodies of messages.
	return a
}

// send makes a call whose answer is not needed. The body is nil, a multipart buffer or a value for JSON.
func (a *api) send(ctx context.Context, endpoint *rest.CompiledEndpoint, body any) error {
	return a.explain(endpoint, a.rest.Do(endpoint, body, nil, rest.WithCtx(ctx)))
}

// call is like send, and returns the answer.
func call[T any](ctx context.Context, a *api, endpoint *rest.CompiledEndpoint, body any) (answer T, err error) {
	var raw json.RawMessage
	if err := a.rest.Do(endpoint, body, &raw, rest.WithCtx(ctx)); err != nil {
		return answer, a.explain(endpoint, err)
	}
	return decode[T](raw)
}

func get[T any](ctx context.Context, a *api, endpoint *rest.CompiledEndpoint) (T, error) {
	return call[T](ctx, a, endpoint, nil)
}

// decode skips a field whose type is not the expected one, and keeps the others.
func decode[T any](data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return value, nil
	}
	return value, err
}

// A refusal is an answer with an error status.
type refusal struct {
	status  int
	code    rest.JSONErrorCode
	message string
}

func (r refusal) Error() string {
	if r.code == 0 {
		return fmt.Sprintf("Discord answered %d %s", r.status, http.StatusText(r.status))
	}
	return fmt.Sprintf("Discord answered %d: %s (code %d)", r.status, r.message, r.code)
}

// explain turns the library's error into one that is safe to log, and marks it for the retry loop.
func (a *api) explain(endpoint *rest.CompiledEndpoint, err error) error {
	if limited, ok := errors.AsType[rateLimitError](err); ok {
		return connector.RetryAfter(limited, limited.wait)
	}
	failure, ok := errors.AsType[*rest.Error](err)
	if !ok {
		return withoutURL(err)
	}
	refused := refusal{failure.Response.StatusCode, failure.Code, failure.Message}
	switch {
	case refused.status == http.StatusTooManyRequests:
		return connector.RetryAfter(refused, cmp.Or(seconds(failure.Response.Header.Get("Retry-After")), time.Second))
	case refused.status == http.StatusUnauthorized && endpoint.Endpoint.BotAuth:
		select {
		case a.unauthorized <- struct{}{}:
		default:
		}
	case isPermanent(refused):
		return connector.Permanent(refused)
	}
	return refused
}

// withoutURL removes the address from a network error, because it can hold an interaction's token or a
// file's signature.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// statusOf returns the status with which Discord refused a call, or zero if it did not.
func statusOf(err error) int {
	refused, _ := errors.AsType[refusal](err)
	return refused.status
}

func hasCode(err error, codes ...rest.JSONErrorCode) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && slices.Contains(codes, refused.code)
}

// isPermanent reports whether a retry would fail too. A rejected token is not a permanent error, because
// a connector with a new token can send the reply.
func isPermanent(err error) bool {
	switch status := statusOf(err); status {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	default:
		return status >= 400 && status < 500 && !hasCode(err,
			rest.JSONErrorCodeOpeningDirectMessagesTooFast, rest.JSONErrorCodeActionCannotBePerformedDueToSlowmode)
	}
}
