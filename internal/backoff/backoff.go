// Package backoff paces retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff is a pause that doubles from Min up to Max.
type Backoff struct {
	Min, Max time.Duration

	next time.Duration
}

// Wait pauses for the next interval, less some jitter so that callers spread
// out. It returns the cause if ctx ends first.
func (b *Backoff) Wait(ctx context.Context) error {
	pause := min(max(b.next, b.Min), b.Max)
	b.next = 2 * pause
	return Sleep(ctx, pause-rand.N(pause/4+1))
}

// Reset starts again from Min.
func (b *Backoff) Reset() { b.next = 0 }

// Sleep pauses for d. It returns the cause if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return context.Cause(ctx)
}
