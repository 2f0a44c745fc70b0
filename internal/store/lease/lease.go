// Package lease renews leases and permits. If renewal fails, it tells the holder before another
// process can take over.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus"
)

// ErrLost is the cause of a Renewer's context when the lease is lost.
var ErrLost = errors.New("the lease was lost")

// A Renewer keeps a lease alive in the background.
type Renewer struct {
	timeout  time.Duration
	ctx      context.Context
	cancel   context.CancelCauseFunc
	deadline atomic.Pointer[time.Time]
	done     chan struct{}
}

// KeepAlive renews a lease that has just been acquired, until Stop. The lease counts as lost when a
// renewal fails, or when none has succeeded for timing.RenewTimeout.
func KeepAlive(parent context.Context, timing bus.Timing, renewals ...func(context.Context) error) *Renewer {
	r := &Renewer{timeout: timing.RenewTimeout, done: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancelCause(parent)
	r.deadline.Store(new(time.Now().Add(r.timeout)))
	go func() {
		defer close(r.done)
		// The lease may have been extended at the very start of a slow renewal, so the pause is
		// counted from that start.
		for last := time.Now(); backoff.Sleep(r.ctx, timing.RenewInterval-time.Since(last)) == nil; {
			last = time.Now()
			if err := r.renew(renewals); err != nil {
				r.cancel(fmt.Errorf("%w: %w", ErrLost, err))
			}
		}
	}()
	return r
}

func (r *Renewer) renew(renewals []func(context.Context) error) error {
	if err := r.Err(); err != nil {
		return err
	}
	started := time.Now()
	ctx, cancel := context.WithDeadline(r.ctx, *r.deadline.Load())
	defer cancel()
	all, ctx := errgroup.WithContext(ctx)
	for _, renew := range renewals {
		all.Go(func() error { return renew(ctx) })
	}
	if err := all.Wait(); err != nil {
		return err
	}
	r.deadline.Store(new(started.Add(r.timeout)))
	return nil
}

// Context ends when the lease is lost, when Stop is called, or when the parent context ends.
func (r *Renewer) Context() context.Context { return r.ctx }

// Err is nil while the lease is held. It reads the clock, so unlike Context it is correct immediately
// after a frozen process continues. Check it before doing what only the holder may do.
func (r *Renewer) Err() error {
	if time.Now().After(*r.deadline.Load()) {
		r.cancel(ErrLost)
	}
	return context.Cause(r.ctx)
}

// Stop ends the renewals. It releases nothing.
func (r *Renewer) Stop() {
	r.cancel(nil)
	<-r.done
}
