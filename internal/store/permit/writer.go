package permit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// write runs until ctx ends. It commits all the waiting edits in one write, and refreshes its copy of
// the pool at intervals.
func (p *Pool) write(ctx context.Context) {
	refresh := time.NewTicker(p.bus.Timing.PoolRefresh)
	defer refresh.Stop()
	skipped := idleRefreshes // The first refresh is not skipped.
	var pace pacer
	for {
		var batch []edit
		select {
		case <-ctx.Done():
			return
		case e := <-p.edits:
			batch = p.gather(ctx, e)
		case <-p.wake:
		case <-refresh.C:
			skipped++
			if len(p.known.Record.GetTickets()) == 0 && skipped < idleRefreshes {
				continue
			}
			skipped = 0
		}
		began := time.Now()
		results, err := p.commit(ctx, batch)
		if err != nil && ctx.Err() == nil && len(batch) > 0 {
			p.bus.Log.Error("could not update the permit pool", "error", err)
		}
		for i, e := range batch {
			if err != nil {
				results[i] = err
			}
			e.done <- results[i]
		}
		if pause := pace.after(began, time.Now(), p.bus.Timing.PoolRefresh); pause > 0 {
			_ = backoff.Sleep(ctx, pause) // The next round sees the end of ctx.
		}
	}
}

// gather returns the first edit together with those that are waiting. While it has only renewals, it waits
// a short time for more.
func (p *Pool) gather(ctx context.Context, first edit) []edit {
	batch := []edit{first}
	if first.canWait {
		batch = p.gatherRenewals(ctx, batch)
	}
	for {
		select {
		case e := <-p.edits:
			batch = append(batch, e)
		default:
			return batch
		}
	}
}

func (p *Pool) gatherRenewals(ctx context.Context, batch []edit) []edit {
	for due := time.After(p.bus.Timing.RenewInterval / 10); batch[len(batch)-1].canWait; {
		select {
		case e := <-p.edits:
			batch = append(batch, e)
		case <-due:
			return batch
		case <-ctx.Done():
			return batch
		}
	}
	return batch
}

// commit applies a batch to the pool. It starts from the cached copy, because a successful conditional
// write proves that the copy was current. If the batch changes nothing, there is no such proof, so
// commit reads the pool and applies the batch again.
func (p *Pool) commit(ctx context.Context, batch []edit) (results []error, err error) {
	results = make([]error, len(batch))
	for fresh := len(batch) == 0; ; fresh = true {
		if fresh {
			if p.known, err = p.bucket.Get(ctx, key); err != nil {
				return results, err
			}
		}
		before := cmp.Or(p.known.Record, &pb.Pool{})
		pool, limits := proto.CloneOf(before), p.limits()
		for i, e := range batch {
			results[i] = context.Cause(e.ctx)
			if results[i] == nil {
				results[i] = e.apply(pool, limits)
			}
		}
		if fresh {
			p.expiry.evict(pool, time.Now())
		}
		promote(pool, limits)

		if proto.Equal(pool, before) {
			if !fresh {
				continue
			}
		} else {
			revision, err := p.bucket.Put(ctx, key, pool, p.known.Revision)
			if errors.Is(err, store.ErrConflict) {
				continue
			} else if err != nil {
				return results, err
			}
			p.known.Record, p.known.Revision = pool, revision
			if promoted(before, pool) {
				// If the broadcast is lost, the other processes see the change at their next refresh.
				_ = rpc.PoolChanged.Broadcast(p.bus, &pb.Ack{})
			}
		}
		p.publish(pool)
		return results, nil
	}
}

// promoted reports whether a turn that waited before holds a permit after.
func promoted(before, after *pb.Pool) bool {
	return slices.ContainsFunc(after.Tickets, func(ticket *pb.Ticket) bool {
		if !ticket.Running {
			return false
		}
		earlier := find(before, id.Turn(ticket.Turn))
		return earlier != nil && !earlier.Running
	})
}

// publish makes pool the latest copy, and wakes only the calls of Await whose wait is over.
func (p *Pool) publish(pool *pb.Pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = pool
	if len(p.waiters) == 0 {
		return
	}
	tickets := make(map[id.Turn]*pb.Ticket, len(pool.Tickets))
	for _, ticket := range pool.Tickets {
		tickets[id.Turn(ticket.Turn)] = ticket
	}
	for waiter, turn := range p.waiters {
		p.answerLocked(waiter, tickets[turn])
	}
}
