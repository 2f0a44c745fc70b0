package discord

import (
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const globalPerSecond = 50

type bucket struct {
	left  int
	reset time.Time
}

// RateLimited counts the responses of 429 that the server's own limits have caused.
func (s *Server) RateLimited() int {
	defer s.read()()
	return s.rateLimited
}

// routeLimit returns the size of a route's bucket. Discord does not document these numbers, and tells clients
// to read them from the headers.
func routeLimit(route string) (calls int, window time.Duration) {
	switch {
	case route == CreateMessage, route == EditMessage, strings.HasSuffix(route, "/typing"):
		return 5, 5 * time.Second
	case strings.Contains(route, "/reactions/"):
		return 1, 250 * time.Millisecond
	}
	return 5, time.Second
}

// limit counts a request and sets its rate limit headers. It returns a response only if a bucket is empty.
func (s *Server) limit(header http.Header, r *request) *response {
	if !s.settings.RateLimits {
		bucketHeaders(header, r.Route, 1000, 999, time.Millisecond)
		return nil
	}
	if global, allowed := s.take("global", globalPerSecond, time.Second); !allowed {
		return tooManyRequests(header, time.Until(global.reset), true)
	}
	calls, window := routeLimit(r.Route)
	b, allowed := s.take(r.Route+r.PathValue("channel")+r.PathValue("guild"), calls, window)
	bucketHeaders(header, r.Route, calls, b.left, time.Until(b.reset))
	if !allowed {
		return tooManyRequests(header, time.Until(b.reset), false)
	}
	return nil
}

func (s *Server) take(key string, calls int, window time.Duration) (b *bucket, allowed bool) {
	if b = s.buckets[key]; b == nil || !time.Now().Before(b.reset) {
		b = &bucket{left: calls, reset: time.Now().Add(window)}
		s.buckets[key] = b
	}
	if b.left == 0 {
		s.rateLimited++
		return b, false
	}
	b.left--
	return b, true
}

func bucketHeaders(header http.Header, route string, calls, left int, resetAfter time.Duration) {
	header.Set("X-RateLimit-Bucket", fmt.Sprintf("%.16x", sha256.Sum256([]byte(route))))
	header.Set("X-RateLimit-Limit", strconv.Itoa(calls))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(left))
	header.Set("X-RateLimit-Reset", fmt.Sprintf("%.3f", float64(time.Now().Add(resetAfter).UnixMilli()+1)/1000))
	header.Set("X-RateLimit-Reset-After", seconds(resetAfter))
}

func tooManyRequests(header http.Header, wait time.Duration, global bool) *response {
	header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	header.Set("X-RateLimit-Scope", "user")
	if global {
		header.Set("X-RateLimit-Scope", "global")
		header.Set("X-RateLimit-Global", "true")
	}
	return &response{
		status: http.StatusTooManyRequests,
		body:   object(`{"message":"You are being rate limited.","retry_after":%s,"global":%t}`, seconds(wait), global),
	}
}

// seconds rounds up to a millisecond, so that a client which waits that long is not early.
func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", math.Ceil(d.Seconds()*1000)/1000) }
