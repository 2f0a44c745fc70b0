package executor

import (
	"time"

	"github.com/openstation-dev/openstation/services/executor/internal/claude"
)

const (
	// defaultRetryWindow is the least time for which a turn retries during an outage.
	defaultRetryWindow = time.Minute
	// maxRetryDelay is the longest wait for one retry. A longer one means a usage
	// limit, and the person is better served by being told when it resets.
	maxRetryDelay = 2 * time.Minute
	// permanentRetries is how often a failure that is not temporary is retried,
	// which lets claude refresh an expired login.
	permanentRetries = 2
)

// A retryPolicy decides when a turn gives up on a request that keeps failing.
// It counts from the first failure since the model last answered.
type retryPolicy struct {
	window    time.Duration
	since     time.Time
	permanent int
}

// allows reports whether claude may make the retry that it has announced.
func (p *retryPolicy) allows(retry claude.Retrying, now time.Time) bool {
	if p.since.IsZero() {
		p.since = now
	}
	if !retry.Err.Cause().Temporary() {
		p.permanent++
	}
	return p.permanent <= permanentRetries && now.Sub(p.since) < p.window && retry.Delay <= maxRetryDelay
}

func (p *retryPolicy) reset() { *p = retryPolicy{window: p.window} }
