package discord

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
)

const (
	// positionKey holds the id up to which every message has been received.
	positionKey = "position"
	// positionLag is how far the position stays behind the present. It allows for an event that Discord
	// delays, and for a clock that is ahead of Discord's.
	positionLag = 90 * time.Second
	// maxBacklogWait is how long new messages wait for the missed ones to be read.
	maxBacklogWait = 10 * time.Second
)

// A backlogTracker records whether the history must be read. It is safe for concurrent use.
type backlogTracker struct {
	wake chan struct{}

	mu              sync.Mutex
	requested, read int
	// missedUntil is when the latest request was made. Later messages were not missed.
	missedUntil time.Time
	// waiting is what new messages wait for. It is open from the start, because a resumed session replays
	// its events before the first request.
	waiting chan struct{}
	release func()
}

func newBacklogTracker() *backlogTracker {
	b := &backlogTracker{wake: make(chan struct{}, 1)}
	b.holdLocked()
	return b
}

func (b *backlogTracker) holdLocked() {
	if b.release == nil {
		waiting := make(chan struct{})
		b.waiting, b.release = waiting, sync.OnceFunc(func() { close(waiting) })
	}
}

// request has the history read. With hold, new messages wait for that, so that they keep their order.
func (b *backlogTracker) request(now time.Time, hold bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requested++
	b.missedUntil = now
	if hold {
		b.holdLocked()
		time.AfterFunc(maxBacklogWait, b.release) // The wait starts now, because an earlier attempt may still run.
	}
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// gate returns a channel that is closed when a message that arrives now may be stored.
func (b *backlogTracker) gate() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waiting
}

func (b *backlogTracker) isRead() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.read == b.requested
}

// attempt calls read for the requests so far, and releases the messages that wait for it.
func (b *backlogTracker) attempt(read func(missedUntil time.Time) error) error {
	b.mu.Lock()
	requested, missedUntil, release := b.requested, b.missedUntil, b.release
	b.release = nil
	b.mu.Unlock()
	if release != nil {
		defer release()
	}
	if err := read(missedUntil); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.read = requested
	return nil
}

// readBacklogs reads the history each time that is requested, until ctx ends.
func (l *listener) readBacklogs(ctx context.Context) {
	var retry <-chan time.Time
	for pause := time.Second; ; {
		select {
		case <-ctx.Done():
			return
		case <-l.backlog.wake:
		case <-retry:
		}
		err := l.backlog.attempt(func(missedUntil time.Time) error { return l.readBacklog(ctx, missedUntil) })
		if err == nil || ctx.Err() != nil {
			retry, pause = nil, time.Second
			continue
		}
		l.env.Log.Warn("could not read all missed messages; trying again", "error", err)
		retry, pause = time.After(pause), min(2*pause, 5*time.Minute)
		_ = backoff.Sleep(ctx, time.Second) // This spaces the attempts even if every message requests one.
	}
}

// startPosition stores the present as the position if there is none, so that the first start answers
// nothing from before it.
func (l *listener) startPosition(ctx context.Context) error {
	return connector.ChangeState(ctx, l.client.State, positionKey, func(position *snowflake) {
		*position = cmp.Or(*position, snowflakeAt(time.Now()))
	})
}

func (l *listener) movePosition(ctx context.Context, connectedAt time.Time) {
	write, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	err := connector.ChangeState(write, l.client.State, positionKey, func(position *snowflake) {
		*position = max(*position, snowflakeAt(connectedAt.Add(-positionLag)))
	})
	if err != nil && ctx.Err() == nil {
		l.env.Log.Warn("could not store the position in Discord's history", "error", err)
	}
}
