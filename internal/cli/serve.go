package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/station"
	"github.com/openstation-dev/openstation/internal/version"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor"
)

func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve [WORKSPACE...]",
		Short: "Run the workspace, with its connectors, jobs and console",
		Long: "Runs one workspace or several until SIGINT or SIGTERM. Running turns then get\n" +
			"OPENSTATION_DRAIN_TIMEOUT (30s) to finish. A chat message or a mail that arrives meanwhile is\n" +
			"answered after the next start.",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := service.UntilSignal()
			defer stop()
			process, err := service.NewLoggingProcess(ctx, "openstation", a.environ, cmd.ErrOrStderr(), slog.LevelInfo)
			if err != nil {
				return err
			}
			defer process.Close()
			names := slices.Concat(a.workspaces, args)
			if len(names) == 0 {
				names = []string{"."}
			}
			return serve(ctx, process, names)
		},
	}
}

// serve runs the workspaces until ctx ends or one of their services fails.
func serve(ctx context.Context, process *service.Process, workspaces []string) (err error) {
	started := process.Expect()
	stopAdmin, err := process.ServeAdmin()
	if err != nil {
		return err
	}
	defer stopAdmin()

	var stations []*station.Station
	defer func() {
		var all errgroup.Group
		for _, s := range stations {
			all.Go(func() error { return service.InWorkspace(s.Namespace, s.Shutdown()) })
		}
		err = errors.Join(err, all.Wait())
	}()
	for _, name := range workspaces {
		root, err := workspace.Locate(name, process.Environ.Get("HOME"))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(stations, func(s *station.Station) bool { return s.Root == root }) {
			continue
		}
		s, err := station.Open(process, root, station.Options{Executor: executor.Options{
			Others: func() []*manifest.Manifest { return station.Others(stations, root) },
		}})
		if err != nil {
			return service.InWorkspace(root, err) // The manifest that has its name may be unreadable.
		}
		stations = append(stations, s)
	}

	running, fail := context.WithCancelCause(ctx)
	var connectors connectorStarts
	var lateStarts sync.WaitGroup
	defer func() {
		fail(nil)
		lateStarts.Wait() // No service may start once the stations shut down.
	}()
	for _, s := range stations {
		configured := s.Manifest.Current().Configured()
		if err := startAll(running, process.Log, s, configured, &connectors); err != nil {
			fail(service.InWorkspace(s.Namespace, err))
			break
		}
		if !slices.Contains(configured, manifest.ConnectorHTTP) {
			lateStarts.Go(func() {
				if err := listenForFirstTrigger(running, s); err != nil {
					fail(service.InWorkspace(s.Namespace, err))
				}
			})
		}
		go func() {
			select {
			case err := <-s.Failed():
				fail(service.InWorkspace(s.Namespace, err))
			case <-running.Done():
			}
		}()
	}
	if connectors.working == 0 && len(connectors.failures) > 0 {
		fail(errors.Join(connectors.failures...))
	}
	started()
	<-running.Done()
	if ctx.Err() == nil {
		return context.Cause(running)
	}
	process.Log.Info("stopping: running turns may finish; signal again to quit at once")
	return nil
}

// listenForFirstTrigger starts the HTTP connector once an edit of the manifest adds a trigger, or returns
// when ctx ends.
func listenForFirstTrigger(ctx context.Context, s *station.Station) error {
	for s.Manifest.Current().Connectors[manifest.ConnectorHTTP] == nil {
		if err := backoff.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	err := s.StartConnector(ctx, manifest.ConnectorHTTP, registry()[manifest.ConnectorHTTP].run)
	if _, retried := errors.AsType[station.ConnectorError](err); retried {
		return nil // The connector has logged why, and keeps retrying.
	}
	return err
}

// connectorStarts says how the first start of the connectors went, over all workspaces.
type connectorStarts struct {
	// working includes the connectors that are waiting for their channel.
	working  int
	failures []error
}

// startAll starts the pipeline, and then the scheduler and every connector that the manifest configures.
// A connector that fails is not an error: it is added to starts, and keeps retrying.
func startAll(
	ctx context.Context, log *slog.Logger, s *station.Station, configured []string, starts *connectorStarts,
) error {
	if err := s.StartPipeline(ctx); err != nil {
		return err
	}
	names := manifest.WithScheduler(configured)
	results := make([]error, len(names))
	var starting sync.WaitGroup
	for i, name := range names {
		starting.Go(func() { results[i] = s.StartConnector(ctx, name, registry()[name].run) })
	}
	starting.Wait()
	var running []string
	for i, err := range results {
		if _, retried := errors.AsType[station.ConnectorError](err); retried {
			starts.failures = append(starts.failures, service.InWorkspace(s.Namespace, err))
			continue
		}
		if err != nil {
			return err
		}
		if slices.Contains(configured, names[i]) {
			running = append(running, names[i])
		}
		if names[i] != manifest.ConnectorScheduler { // The scheduler cannot reach anybody by itself.
			starts.working++
		}
	}
	if len(configured) == 0 {
		log.Warn("the manifest has no connectors, so only `ask` and `dev` can reach this workspace", "workspace",
			s.Namespace)
	}
	log.Info("serving", "workspace", s.Namespace, "connectors", strings.Join(running, ","), "version",
		version.String())
	return nil
}
