package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/station"
)

// These timeouts limit how long a command waits for an external server and for the stores.
// Services wait without a limit, but a person needs an error.
const (
	natsTimeout  = 5 * time.Second
	storeTimeout = time.Minute
)

// withConnection connects to the workspace's server, also if the manifest is rejected, and starts no service.
// The context that use gets has the store timeout.
func (a *app) withConnection(
	cmd *cobra.Command, offline bool, use func(context.Context, *service.Runtime) error,
) error {
	options := station.Options{AllowRejected: true, Offline: offline}
	return a.withStation(cmd.Context(), cmd.ErrOrStderr(), options, func(s *station.Station) error {
		ctx, cancel := withStoreTimeout(cmd.Context())
		defer cancel()
		env, err := a.connect(ctx, s)
		if err != nil {
			return err
		}
		return use(ctx, env)
	})
}

// withStation keeps the workspace's station open while use runs. Warnings and errors go to log.
func (a *app) withStation(
	ctx context.Context, log io.Writer, o station.Options, use func(*station.Station) error,
) error {
	root, err := a.root()
	if err != nil {
		return err
	}
	process, err := service.NewLoggingProcess(ctx, "openstation", a.environ, log, slog.LevelWarn)
	if err != nil {
		return err
	}
	defer process.Close()
	o.Executor.QuietGaps = true
	s, err := station.Open(process, root, o)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

// withStoreTimeout bounds a wait for the stores.
func withStoreTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, storeTimeout,
		fmt.Errorf("no answer in %s: run `openstation doctor`", storeTimeout))
}

// connect connects to the station's server. It fails quickly if an external server does not answer
// or has no JetStream.
func (a *app) connect(ctx context.Context, s *station.Station) (*service.Runtime, error) {
	if a.environ.Get(bus.EnvURL) == "" {
		return s.Connect(ctx, manifest.ConnectorREPL)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, natsTimeout,
		fmt.Errorf("no answer in %s: start that server, or correct %s", natsTimeout, bus.EnvURL))
	defer cancel()
	env, err := s.Connect(ctx, manifest.ConnectorREPL)
	if err != nil {
		return nil, err
	}
	if enabled, _ := env.Bus.ConnectedServerJetStream(); enabled {
		return env, nil
	}
	err = env.Bus.PingJetStream(ctx)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return nil, fmt.Errorf("the NATS server at %s has no JetStream: %s", s.Server, bus.EnableJetStream)
	}
	return env, nil
}
