// Package turnrunner runs one turn at a time in each conversation, and only as
// many at once as the workspace has permits.
package turnrunner

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/permit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// expireEvery is how often the transcripts of long-ended sessions are removed.
const expireEvery = time.Hour

// The reasons for which a turn stops waiting.
var (
	errStopped = errors.New("the turn was stopped")
	errClosing = errors.New("the station is closing")
)

type runner struct {
	env           *service.Runtime
	store         *store.Store
	pool          *permit.Pool
	requests      approval.Requests
	executors     *executorRegistry
	retention     *sessionRetention
	metrics       metrics
	queueWatchers queueWatchers
	leaseRenewals *semaphore.Weighted
	// closing ends when the whole station begins to shut down.
	closing context.Context
	// releases counts the releases that follow a reply, and releasing is their context.
	releases  sync.WaitGroup
	releasing context.Context

	mu sync.Mutex
	// stops holds, for each active call, the function that cancels its wait. Two calls can have the
	// same turn id, because advanceQueue, outcomeOfHost and adopt run a turn on behalf of its caller.
	stops map[*turn]context.CancelCauseFunc
}

// Run serves the bridge until ctx ends. It then stops at once and releases
// nothing of an unfinished turn: leases and queue positions belong to turns, so the turnrunner
// that gets the repeated call carries on with them.
func Run(ctx context.Context, env *service.Runtime) error {
	s, err := store.Open(ctx, env.Bus)
	if err != nil {
		return err
	}
	pool, err := permit.Open(env.Bus, s, func() manifest.Limits { return env.Manifest.Current().Limits })
	if err != nil {
		return err
	}
	defer pool.Close()
	executors, err := openExecutorRegistry(env.Bus)
	if err != nil {
		return err
	}
	defer executors.close()

	closing, beginClosing := context.WithCancel(context.Background())
	defer beginClosing()
	r := &runner{
		env: env, store: s, pool: pool, executors: executors, metrics: newMetrics(env.Metrics, pool),
		retention: &sessionRetention{env: env, store: s, used: map[id.Session]time.Time{}},
		requests:  approval.Requests{Store: s, Bus: env.Bus},
		closing:   closing, stops: map[*turn]context.CancelCauseFunc{},
		leaseRenewals: semaphore.NewWeighted(maxLeaseRenewals),
	}
	finishReleases := r.startReleases()
	defer finishReleases()
	unlisten, err := rpc.Stop.Listen(env.Bus, r.stop)
	if err != nil {
		return err
	}
	defer unlisten()
	unlistenQueues, err := rpc.QueueMoved.Listen(env.Bus, r.queueWatchers.onMove)
	if err != nil {
		return err
	}
	defer unlistenQueues()
	turns, err := rpc.Run.Serve(env.Bus, rpc.OnPanic(r.run, r.endAfterPanic))
	if err != nil {
		return err
	}
	defer turns.Close()

	env.Health.Probe(s.Leases.Ping)
	env.Health.Ready()
	var housekeeping sync.WaitGroup
	defer housekeeping.Wait()
	housekeeping.Go(func() { r.expireSessions(ctx) })
	housekeeping.Go(func() { s.Events.KeepIndexed(ctx) })
	housekeeping.Go(func() { r.adoptWaitingTurns(ctx) })
	housekeeping.Go(func() { r.retention.run(ctx) })
	select {
	case <-env.Closing:
		beginClosing()
		<-ctx.Done()
	case <-ctx.Done():
	}
	return nil
}

func (r *runner) run(ctx context.Context, req rpc.Request[*pb.Assignment]) (*pb.Outcome, error) {
	return r.runTurn(ctx, req.Body, req.Progress)
}

func (r *runner) runTurn(
	ctx context.Context, request *pb.Assignment, progress func(*pb.Progress),
) (*pb.Outcome, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(r.closing, func() { stop(errClosing) })()
	t := newTurn(r, request)
	t.progress, t.waiting = progress, waiting
	defer t.describing.Wait()
	r.mu.Lock()
	r.stops[t] = stop
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.stops, t)
	}()

	outcome, err := t.runToOutcome(ctx, request.Stage)
	if errors.Is(err, store.ErrUnreadable) {
		return t.endAsUnreadable(ctx, err)
	}
	return outcome, err
}

// endAsUnreadable ends a turn that needs a record which this release cannot read.
func (t *turn) endAsUnreadable(ctx context.Context, cause error) (*pb.Outcome, error) {
	outcome, err := t.finishUnclaimed(ctx, notice.Unreadable(t.log, t.id, cause))
	if err != nil {
		return nil, err
	}
	// The unreadable record may be one that cleanUp needs, and a retry would then fail in the same way.
	if err := t.cleanUp(ctx); err != nil {
		t.log.Warn("could not clean up after the turn", "error", err)
	}
	return outcome, nil
}

// endAfterPanic stores a notice as the turn's outcome, so that the turn is not tried again.
func (r *runner) endAfterPanic(ctx context.Context, req rpc.Request[*pb.Assignment], cause error) (*pb.Outcome, error) {
	t := newTurn(r, req.Body)
	failure := notice.Failure(t.log, t.id, "Something went wrong with that message.", cause)
	outcome, err := r.store.Interrupt(ctx, t.id, failure)
	if err != nil {
		return nil, err
	}
	return outcome, t.release(ctx)
}

// stop ends a turn that is waiting. A running turn is stopped by its executor.
func (r *runner) stop(stop *pb.Stop) *pb.Ack {
	r.mu.Lock()
	defer r.mu.Unlock()
	for t, cancel := range r.stops {
		if t.id == id.Turn(stop.Turn) {
			cancel(errStopped)
		}
	}
	return nil
}

func (r *runner) expireSessions(ctx context.Context) {
	for ctx.Err() == nil {
		if err := r.store.ExpireSessions(ctx, time.Now()); err != nil && ctx.Err() == nil {
			r.env.Log.Error("could not remove expired sessions", "error", err)
		}
		_ = backoff.Sleep(ctx, expireEvery)
	}
}
