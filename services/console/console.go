// Package console is the web console. It renders every page on the server, and keeps nothing in memory
// that a request needs, so any number of replicas can serve at once.
package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

const (
	headerTimeout   = 10 * time.Second
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 5 * time.Second
	maxHeaders      = 64 << 10
)

// A console holds what all requests share.
type console struct {
	env    *service.Runtime
	stores *store.Store
	// client sends messages to the bridge as the connector "console", and holds that connector's stores.
	client  *connector.Client
	chat    *chat.Connector
	signIns signIns
	site    site
	pages   templates
	assets  assets
	status  statusCache
	jobs    atomic.Pointer[jobs.Reader]
	// running ends when the console begins to shut down.
	running context.Context
	// background is for goroutines that outlive a request. They must end when running does.
	background sync.WaitGroup
}

// Run is the console service.
func Run(ctx context.Context, env *service.Runtime) error {
	settings := env.Manifest.Current().Console
	if settings == nil {
		return errors.New("the manifest has no `console`")
	}
	listener, site, err := listen(env, settings)
	if err != nil {
		return err
	}
	defer listener.Close()

	// The pages are served until the chat has ended, so that a turn which finishes during a shutdown can still be
	// approved, stopped and read.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	c := &console{env: env, site: site, running: running}
	defer c.background.Wait()
	defer stop()
	if err := c.open(ctx); err != nil {
		return err
	}
	links, err := rpc.SignInLink.Serve(env.Bus, c.signInLink)
	if err != nil {
		return err
	}
	defer links.Close()
	c.background.Go(func() { c.revokeOutdated(running) })
	c.background.Go(func() { c.followUsage(running) })
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return c.serve(running, listener) })
	parts.Go(func() error {
		defer stop()
		return c.chat.Run(ctx)
	})
	return parts.Wait()
}

func (c *console) open(ctx context.Context) (err error) {
	if c.pages, err = parseTemplates(); err != nil {
		return fmt.Errorf("parse the templates: %w", err)
	}
	if c.assets, err = loadAssets(); err != nil {
		return err
	}
	// The client comes first because it waits for a bridge, which creates the shared stores too.
	if c.client, err = connector.Open(ctx, c.env); err != nil {
		return err
	}
	c.chat = chat.New(c.env, c.client)
	c.signIns = signIns{bucket: c.client.SignIns}
	c.stores, err = store.Open(ctx, c.env.Bus)
	return err
}

func (c *console) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           c.handler(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaders,
		ErrorLog:          slog.NewLogLogger(c.env.Log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	c.env.Log.Info("the console is listening; `openstation console` prints a sign-in link",
		"address", listener.Addr().String(), "url", c.site.url.String())
	c.env.Health.Ready()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Every request's context has ended with ctx, so the handlers return soon.
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	_ = server.Shutdown(stopping) // The deferred Close ends any connection that is left.
	return nil
}
