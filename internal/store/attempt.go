package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// attemptTimeout limits one request, so that a request that was lost in a restart or a leader
	// election is soon retried.
	attemptTimeout = 1500 * time.Millisecond
	// maxAttemptTimeout is the limit for a server that is only slow. See [stream.nextTimeout].
	maxAttemptTimeout = 4 * attemptTimeout

	// maxInFlight is how many reads, and how many writes, one service sends to a stream at a time. The
	// server handles a stream's requests in order. Without a limit, a burst in one service would delay the
	// lease renewals of the others, and its requests would time out in the server's queue and be sent again.
	maxInFlight = 16
)

// inFlight holds one value for each request that has been sent and has no answer yet.
type inFlight chan struct{}

func newInFlight() inFlight { return make(inFlight, maxInFlight) }

// attempt sends a request once there is room for it. The timeout starts only then.
func (s *stream) attempt(
	ctx context.Context, sent inFlight, timeout time.Duration, request func(context.Context) error,
) error {
	select {
	case sent <- struct{}{}:
		defer func() { <-sent }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if timeout > attemptTimeout {
		go s.cancelOnDisconnect(ctx, cancel)
	}
	return request(ctx)
}

// nextTimeout returns the timeout for the attempt after one that failed. A stream with one replica has no
// elections, so a request that timed out on a working connection was most likely not lost. The server is
// slow, and an attempt with the same timeout would only add to its load.
func (s *stream) nextTimeout(timeout time.Duration, failure error) time.Duration {
	if errors.Is(failure, context.DeadlineExceeded) && s.config.Replicas <= 1 && s.bus.IsConnected() {
		return min(2*timeout, maxAttemptTimeout)
	}
	return attemptTimeout
}

// cancelOnDisconnect ends a long attempt when the connection breaks, because its answer is then lost.
func (s *stream) cancelOnDisconnect(attempt context.Context, cancel context.CancelFunc) {
	broken := s.bus.StatusChanged(nats.RECONNECTING)
	defer s.bus.RemoveStatusListener(broken)
	select {
	case <-broken:
		cancel()
	case <-attempt.Done():
	}
}
