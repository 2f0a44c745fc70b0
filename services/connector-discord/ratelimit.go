package discord

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/disgoorg/disgo/rest"
	"golang.org/x/time/rate"

	"github.com/openstation-dev/openstation/internal/backoff"
)

const (
	// Discord allows a bot 50 requests a second. The rate and the burst together stay within that.
	requestsPerSecond = 35
	requestBurst      = 15

	// maxRateLimitWait is the longest wait within one call. After a longer one, this process may no longer
	// be the leader, so the caller's retry loop does the waiting.
	maxRateLimitWait  = 10 * time.Second
	rateLimitAttempts = 3

	// allRoutes is the key of the limit that applies to every route.
	allRoutes = ""
)

// A rateLimitError says that a call was not made, because its route is over its limit.
type rateLimitError struct{ wait time.Duration }

func (e rateLimitError) Error() string {
	return fmt.Sprintf("Discord's rate limit ends in %s", e.wait.Round(time.Second))
}

// A rateLimiter delays a call until the limits in Discord's earlier answers allow it. It replaces the
// library's, which starts a goroutine that never ends and misses a global limit.
type rateLimiter struct {
	overall *rate.Limiter

	mu           sync.Mutex
	blockedUntil map[string]time.Time // by route
}

func newRateLimiter() *rateLimiter {
	return &rateLimiter{overall: rate.NewLimiter(requestsPerSecond, requestBurst), blockedUntil: map[string]time.Time{}}
}

func routeOf(e *rest.CompiledEndpoint) string {
	return e.Endpoint.Method + " " + e.Endpoint.Route + " " + e.MajorParams
}

// Wait returns when the call may be made.
func (l *rateLimiter) Wait(ctx context.Context, endpoint *rest.CompiledEndpoint) error {
	if !endpoint.Endpoint.BotAuth {
		return nil // The answer to an interaction is exempt, and is due within three seconds.
	}
	l.mu.Lock()
	wait := max(time.Until(l.blockedUntil[allRoutes]), time.Until(l.blockedUntil[routeOf(endpoint)]))
	l.mu.Unlock()
	if wait > maxRateLimitWait {
		return rateLimitError{wait}
	}
	if err := backoff.Sleep(ctx, wait); err != nil {
		return err
	}
	return l.overall.Wait(ctx)
}

// Unlock records the limit that an answer reports. The response is nil if the call failed.
func (l *rateLimiter) Unlock(endpoint *rest.CompiledEndpoint, response *http.Response) error {
	if response == nil {
		return nil
	}
	header, route := response.Header, routeOf(endpoint)
	var wait time.Duration
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		wait = max(seconds(header.Get("Retry-After")), time.Second)
		if header.Get("X-RateLimit-Global") != "" {
			route = allRoutes
		}
	case header.Get("X-RateLimit-Remaining") == "0":
		wait = seconds(header.Get("X-RateLimit-Reset-After"))
	default:
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(l.blockedUntil, func(_ string, until time.Time) bool { return until.Before(now) })
	l.blockedUntil[route] = now.Add(wait)
	return nil
}

// MaxRetries returns how often the library makes a call that is answered with 429.
func (*rateLimiter) MaxRetries() int { return rateLimitAttempts }

// Close has nothing to release.
func (*rateLimiter) Close(context.Context) {}

// Reset forgets every limit.
func (l *rateLimiter) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.blockedUntil)
}

// seconds reads a header's number of seconds, which may have a fraction. It returns zero for anything else.
func seconds(text string) time.Duration {
	n, _ := strconv.ParseFloat(text, 64)
	return time.Duration(n * float64(time.Second))
}
