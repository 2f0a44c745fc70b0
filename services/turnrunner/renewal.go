package turnrunner

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
)

// maxLeaseRenewals is how many turns renew their leases at a time. Every waiting turn renews one, so without
// a limit a long queue would leave the store no time for the turns that start and end.
const maxLeaseRenewals = 2

// A renewal keeps a turn's lease and ticket alive. Unlike an executor, a turnrunner runs nothing under the
// lease, so a slow store does not make it give up. It confirms the lease before it chooses a session,
// and before each offer.
type renewal struct {
	turn *turn
	// renewed is a time before the lease's latest write.
	renewed atomic.Pointer[time.Time]
	// stop ends the renewals, and waits for that. It releases nothing.
	stop func()
}

// startRenewal renews a lease that was written after the time locked. It calls lost if the lease or the
// ticket is gone.
func (t *turn) startRenewal(ctx context.Context, locked time.Time, lost func(error)) *renewal {
	r := &renewal{turn: t}
	r.renewed.Store(&locked)
	ctx, cancel := context.WithCancel(ctx)
	// The executor renews a running turn more often. This interval still outlasts a NATS election.
	interval := 2 * t.runner.env.Bus.Timing.RenewInterval
	var loops sync.WaitGroup
	repeat := func(renew func(context.Context) error) {
		for last := locked; backoff.Sleep(ctx, interval-time.Since(last)) == nil; {
			last = time.Now()
			if err := renew(ctx); err != nil && ctx.Err() == nil {
				lost(err)
				cancel()
			}
		}
	}
	loops.Go(func() { repeat(r.renewLeaseInOrder) })
	loops.Go(func() { repeat(func(ctx context.Context) error { return t.runner.pool.Renew(ctx, t.id) }) })
	r.stop = func() {
		cancel()
		loops.Wait()
	}
	return r
}

// renewLeaseInOrder waits behind the other turns' renewals.
func (r *renewal) renewLeaseInOrder(ctx context.Context) error {
	if err := r.turn.runner.leaseRenewals.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.runner.leaseRenewals.Release(1)
	return r.renewLease(ctx)
}

func (r *renewal) renewLease(ctx context.Context) error {
	t, began := r.turn, time.Now()
	err := t.runner.store.Leases.Renew(ctx, t.conversation, t.id)
	if err == nil {
		r.renewed.Store(&began)
	}
	return err
}

// confirm fails unless the turn has its lease. It renews a lease that is not fresh, because an executor
// counts the lease's time from the moment at which it gets the turn.
func (r *renewal) confirm(ctx context.Context) error {
	if time.Since(*r.renewed.Load()) < r.turn.runner.env.Bus.Timing.RenewInterval {
		return nil
	}
	return r.renewLease(ctx)
}
