// Package permit caps how many turns run at once, across all of a workspace's
// processes. The pool is one key-value document; each process batches its
// changes to it through a single writer.
package permit

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const key = "pool"

// idleRefreshes is how many refresh intervals pass between two reads of a pool that was empty.
// A write never depends on such a read, because a stale copy makes the write conflict.
const idleRefreshes = 5

// ErrFull means that every permit and every place in the turn's queue is taken.
var ErrFull = errors.New("the queue is full")

// A Pool is one process's handle on the workspace's permits. Each turn in the pool has a ticket, which
// records whether the turn holds a permit or waits for one.
type Pool struct {
	bus    *bus.Bus
	bucket *store.Bucket[string, *pb.Pool]
	stored *store.SharedRead[*pb.Pool]
	limits func() manifest.Limits
	edits  chan edit
	wake   chan struct{}
	close  func()

	// Only the writer goroutine uses these.
	known  store.Entry[string, *pb.Pool]
	expiry expiryTracker

	mu     sync.Mutex
	latest *pb.Pool
	// waiters maps the channel of each call of Await to its turn. The channel gets the call's result.
	waiters map[chan error]id.Turn
}

// An edit is a change to the document. It is applied again after a conflict.
type edit struct {
	ctx   context.Context
	apply func(*pb.Pool, manifest.Limits) error
	done  chan error
	// canWait is set for a renewal, which is held back so that it shares a write with other edits.
	canWait bool
}

// Open starts a writer, which runs until Close.
func Open(b *bus.Bus, s *store.Store, limits func() manifest.Limits) (*Pool, error) {
	p := &Pool{
		bus: b, bucket: s.Pool, limits: limits, expiry: expiryTracker{timing: b.Timing},
		stored: store.NewSharedRead(s.Pool, key), edits: make(chan edit), wake: make(chan struct{}, 1),
		latest: &pb.Pool{}, waiters: map[chan error]id.Turn{},
	}
	unlisten, err := rpc.PoolChanged.Listen(b, func(*pb.Ack) *pb.Ack {
		select {
		case p.wake <- struct{}{}:
		default:
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	writer.Go(func() { p.write(ctx) })
	p.close = func() { unlisten(); cancel(); writer.Wait() }
	return p, nil
}

// Close stops the writer. The tickets stay in the pool, so that another process can renew them.
func (p *Pool) Close() { p.close() }

// Read returns the pool as it is stored now.
func Read(ctx context.Context, s *store.Store) (*pb.Pool, error) {
	entry, err := s.Pool.Get(ctx, key)
	return cmp.Or(entry.Record, &pb.Pool{}), err
}

// Holds reports whether a turn has a permit in the pool as it is stored now.
func (p *Pool) Holds(ctx context.Context, turn id.Turn) (bool, error) {
	pool, err := p.stored.Get(ctx)
	return find(cmp.Or(pool, &pb.Pool{}), turn).GetRunning(), err
}

// TicketFor describes a turn to the pool.
func TicketFor(turn *pb.Turn) *pb.Ticket {
	return &pb.Ticket{Turn: turn.Id, Agent: turn.Agent, Background: turn.Background, Sender: id.SenderOf(turn)}
}

// Enter gives a turn a permit or a place in the queue, or fails with ErrFull.
// A turn that has either keeps it, except that a turn whose agent has changed may
// have to wait again. From then on the ticket needs renewing.
func (p *Pool) Enter(ctx context.Context, ticket *pb.Ticket) error {
	return p.submit(ctx, edit{apply: func(pool *pb.Pool, limits manifest.Limits) error {
		if !enter(pool, limits, ticket) {
			return ErrFull
		}
		return nil
	}})
}

// Await blocks until a turn that has entered holds a permit. It fails with
// store.ErrNotHeld if the ticket is gone.
func (p *Pool) Await(ctx context.Context, turn id.Turn) error {
	result := make(chan error, 1)
	p.mu.Lock()
	p.waiters[result] = turn
	p.answerLocked(result, find(p.latest, turn))
	p.mu.Unlock()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiters, result)
	return context.Cause(ctx)
}

// answerLocked ends a call of Await, unless its ticket must go on waiting.
func (p *Pool) answerLocked(waiter chan error, ticket *pb.Ticket) {
	switch {
	case ticket == nil:
		waiter <- store.ErrNotHeld
	case ticket.Running:
		waiter <- nil
	default:
		return
	}
	delete(p.waiters, waiter)
}

// Renew keeps a turn's ticket alive, or fails with store.ErrNotHeld.
func (p *Pool) Renew(ctx context.Context, turn id.Turn) error {
	return p.submit(ctx, edit{canWait: true, apply: func(pool *pb.Pool, _ manifest.Limits) error {
		ticket := find(pool, turn)
		if ticket == nil {
			return store.ErrNotHeld
		}
		ticket.Beat++
		return nil
	}})
}

// Leave gives up a turn's permit or place, if it has one.
func (p *Pool) Leave(ctx context.Context, turn id.Turn) error {
	return p.submit(ctx, edit{apply: func(pool *pb.Pool, limits manifest.Limits) error {
		leave(pool, turn)
		promote(pool, limits)
		return nil
	}})
}

// Count returns how many turns ran and waited when the pool was last read.
func (p *Pool) Count() (running, waiting int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Count(p.latest)
}

func (p *Pool) submit(ctx context.Context, e edit) error {
	e.ctx, e.done = ctx, make(chan error, 1)
	select {
	case p.edits <- e:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case err := <-e.done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
