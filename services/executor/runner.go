package executor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/lease"
	"github.com/openstation-dev/openstation/internal/store/permit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/panics"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

// A claudeRunner runs turns through claude. It holds what all turns share.
type claudeRunner struct {
	manifest func() *manifest.Manifest
	hide     func(text string) string // removes secrets
	bus      *bus.Bus
	permits  *permit.Pool
	planner  *planner
	sessions *session.Pool
	metrics  metrics
	costless costlessClaude

	transcriber *transcriber

	requests approval.Requests
	limits   manifest.Executor
	// keptProcesses counts the turns that wait for an approval with their process running.
	keptProcesses atomic.Int64

	retryWindow time.Duration
}

// run claims a turn, runs it and stores its outcome. It returns an error, which
// declines the turn, if the turn may not run here. Resumes is the request at which a parked turn continues, or "".
func (r *claudeRunner) run(
	ctx context.Context, a *assignment, resumes string, report func(*pb.Progress),
) (outcome *pb.Outcome, err error) {
	ticket := &turnPermit{pool: r.permits, turn: a.turn}
	// The renewer starts before the lease is checked, so that the time which the
	// claim takes counts against the lease. If the lease was about to expire
	// anyway, the first renewal fails and the turn is interrupted.
	renewer := lease.KeepAlive(ctx, r.bus.Timing,
		func(ctx context.Context) error {
			return a.catchPanic(func() error { return a.store.Leases.Renew(ctx, a.conversation, a.id) })
		},
		func(ctx context.Context) error {
			return a.catchPanic(func() error { return ticket.renew(ctx) })
		})
	defer renewer.Stop()
	plan := r.startPlanning(ctx, a)
	defer plan.Wait()
	if err := r.checkLeaseAndPermit(renewer.Context(), a); err != nil {
		return nil, err
	}
	var won bool
	if resumes == "" {
		won, outcome, err = a.claim(ctx)
	} else {
		won, outcome, err = a.resume(ctx, resumes)
	}
	if !won {
		return outcome, err
	}

	t := newClaudeTurn(r, a, renewer, ticket, report)
	defer t.spend.close()
	err = a.catchPanic(func() (err error) {
		outcome, err = t.run(plan)
		return err
	})
	t.progress.stop()
	if errors.Is(err, panics.ErrRecovered) {
		r.sessions.Evict(a.session)
		outcome, err = t.withTotals(a.noticeFor(err)), nil
	}
	if err == nil {
		outcome, err = t.storeOutcome(outcome)
	}
	if err != nil {
		t.spend.tryToStoreEstimate(ctx) // The cost counts even if the turn may store nothing else.
		return a.interrupt(ctx, err)
	}
	return outcome, nil
}

// checkLeaseAndPermit fails unless the turn holds its conversation's lease and a
// permit. An assignment can arrive late, when it has already lost either one.
func (r *claudeRunner) checkLeaseAndPermit(ctx context.Context, a *assignment) error {
	var permitted bool
	var reading errgroup.Group
	reading.Go(func() error {
		return a.catchPanic(func() (err error) {
			permitted, err = r.permits.Holds(ctx, a.id)
			return err
		})
	})
	holder, leaseErr := a.store.Leases.Holder(ctx, a.conversation)
	permitErr := reading.Wait()
	switch {
	case permitErr != nil:
		return permitErr
	case leaseErr != nil:
		return leaseErr
	case holder != a.id:
		return errors.New("the turn does not hold its conversation's lease")
	case !permitted:
		return errors.New("the turn does not hold a permit")
	}
	return nil
}

// storeOutcome stores the turn's cost, its outcome and the history's length. If the
// store already has an outcome for the turn, storeOutcome returns that one.
func (t *claudeTurn) storeOutcome(outcome *pb.Outcome) (*pb.Outcome, error) {
	a, renewer := t.assignment, t.lease
	if err := renewer.Err(); err != nil {
		return nil, err
	}
	a.slot.freeCapacity()
	var recording sync.WaitGroup
	defer recording.Wait()
	recording.Go(a.guarded(func() { t.spend.enterInLedger(renewer.Context()) }))
	recording.Go(a.guarded(func() { t.storeHistoryLength(renewer.Context()) }))
	return a.finish(renewer.Context(), outcome)
}

// isLost reports whether an error means that the turn has lost its lease or its
// session, or is parked. Such a turn must store nothing more.
func isLost(err error) bool {
	return errors.Is(err, store.ErrFenced) || errors.Is(err, lease.ErrLost) || errors.Is(err, errParked)
}
