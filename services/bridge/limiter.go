package bridge

import (
	"maps"
	"sync"
	"time"
)

// A limiter counts each sender's messages over a minute that starts with their
// first. The zero value is ready for concurrent use.
type limiter struct {
	mu      sync.Mutex
	windows map[string]window
	swept   time.Time
}

type window struct {
	opened   time.Time
	messages int
}

func (w window) over(now time.Time) bool { return now.Sub(w.opened) >= time.Minute }

// count adds a message, and returns how many the sender's minute now holds.
func (l *limiter) count(sender string, now time.Time) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.windows == nil {
		l.windows = map[string]window{}
	}
	if now.Sub(l.swept) >= time.Minute {
		maps.DeleteFunc(l.windows, func(_ string, w window) bool { return w.over(now) })
		l.swept = now
	}
	w := l.windows[sender]
	if w.over(now) {
		w = window{opened: now}
	}
	w.messages++
	l.windows[sender] = w
	return w.messages
}

// spent reports whether one more message would be past the limit.
func (l *limiter) spent(sender string, limit int, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.windows[sender]
	return !w.over(now) && w.messages >= limit
}
