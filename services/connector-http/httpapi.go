// Package httpapi is the HTTP connector: messages that are answered on the same
// request, and the webhooks that start triggers. openapi.yaml describes both.
//
// Its callers wait on the line and do their own retrying, so it needs no lease,
// and any number of replicas can serve at once.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
)

// No timeout covers the wait for a turn, which limits.turn_timeout and the approval timeouts bound.
const (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	idleTimeout   = 2 * time.Minute
	// transferTimeout is for a large request, and for each event, reply or file sent.
	transferTimeout = 5 * time.Minute
	// lastReplies lets the turns that end with the drain be answered.
	lastReplies = 10 * time.Second
)

const maxHeaders = 64 << 10

type api struct {
	env    *service.Runtime
	client *connector.Client
	tokens *tokenSource
	// stopping ends when the connector begins to shut down.
	stopping context.Context
}

// Run is the HTTP connector service.
func Run(ctx context.Context, env *service.Runtime) error {
	m := env.Manifest.Current()
	settings := m.Connectors[manifest.ConnectorHTTP]
	if settings == nil {
		return errors.New("the manifest has neither `connectors.http` nor `triggers`")
	}
	a := &api{env: env, tokens: &tokenSource{env: env}, stopping: ctx}
	if err := a.tokens.check(m); err != nil {
		return err
	}
	for name, trigger := range m.Triggers {
		if _, err := a.triggerSecret(name, trigger); err != nil {
			return err
		}
	}
	listener, err := listen(env, settings.Values["listen"])
	if err != nil {
		return err
	}
	defer listener.Close()
	if a.client, err = connector.Open(ctx, env); err != nil {
		return err
	}
	return a.serve(ctx, listener)
}

func listen(env *service.Runtime, setting manifest.Template) (net.Listener, error) {
	const key = "connectors.http.listen"
	address, err := env.Setting(key, setting)
	if err != nil {
		return nil, err
	}
	if err := manifest.CheckListenAddress(key, address); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return listener, nil
}

func (a *api) serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("/v1/messages", post(a.message))
	mux.Handle("/hooks/{name}", post(a.hook))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		reject(http.StatusNotFound, "There is nothing here: POST to /v1/messages or /hooks/NAME.").send(w)
	})
	requests, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	handler := &drainer{next: mux}
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaders,
		ErrorLog:          slog.NewLogLogger(a.env.Log.Handler(), slog.LevelWarn),
	}
	defer server.Close()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	a.env.Log.Info("listening for HTTP", "address", listener.Addr().String())
	a.env.Health.Ready()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	draining, cancel := context.WithTimeout(requests, a.env.Drain+lastReplies)
	defer cancel()
	handler.drain(draining)
	if err := server.Shutdown(draining); err != nil {
		a.env.Log.Warn("cut off the requests that were still waiting", "error", err)
	}
	return nil
}

// post serves an endpoint that either responds or returns why it did not.
func post(endpoint func(http.ResponseWriter, *http.Request) *refusal) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			reject(http.StatusMethodNotAllowed, "Use POST.").send(w)
		} else if refused := endpoint(w, r); refused != nil {
			refused.send(w)
		}
	}
}
