package connector

import (
	"context"
	"sync"
)

// A lane keeps one conversation's messages in order on the way in, and keeps
// its replies from interleaving on the way out.
type lane struct {
	errands int             // guarded by the inbox
	last    <-chan struct{} // guarded by the inbox: what the next message waits for
	sending sync.Mutex
}

// A place is one message's position in a lane.
type place struct {
	after <-chan struct{} // nil at the head
	// admitted is called once the message holds the lease or has an outcome.
	admitted func()
	leave    func()
}

// join queues a message. The next one goes once this one is admitted or, if
// they take turns, once it is answered. One that jumps waits for nothing.
func (l *lane) join(takeTurns, jump bool) place {
	l.errands++
	if jump {
		return place{admitted: func() {}, leave: func() {}}
	}
	passed := make(chan struct{})
	pass := sync.OnceFunc(func() { close(passed) })
	p := place{after: l.last, admitted: pass, leave: pass}
	if takeTurns {
		p.admitted = func() {}
	}
	l.last = passed
	return p
}

// wait returns once it is the message's turn, or with the cause if ctx ends.
func (p place) wait(ctx context.Context) error {
	if p.after != nil {
		select {
		case <-p.after:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
