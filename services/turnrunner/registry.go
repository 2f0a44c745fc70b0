package turnrunner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// After suspectAfter missed announcements, an executor is offered no more turns. Misses are counted
// only while this process is running and connected, so that neither a NATS outage nor a freeze here
// makes an executor look dead.
const suspectAfter = 4

var errGone = errors.New("the executor is gone")

// An executorRegistry knows the executors from their announcements.
type executorRegistry struct {
	close func()

	mu        sync.Mutex
	executors map[string]*executor
	changed   chan struct{} // closed at each announcement and answer, and each second
}

type executor struct {
	capacity *pb.Capacity // nil for one known only from a turn's record
	missed   int
	// offered counts this process's active calls to the executor. Its last announcement may not include them.
	offered  int
	alive    context.Context
	markDead context.CancelFunc
}

func openExecutorRegistry(b *bus.Bus) (*executorRegistry, error) {
	r := &executorRegistry{executors: map[string]*executor{}, changed: make(chan struct{})}
	unlisten, err := rpc.Capacity.Listen(b, func(capacity *pb.Capacity) *pb.Ack {
		r.onAnnouncement(capacity)
		return nil
	})
	if err != nil {
		return nil, err
	}
	_ = rpc.RequestCapacity.Broadcast(b, &pb.Ack{}) // It only saves waiting for the next announcement.

	ctx, cancel := context.WithCancel(context.Background())
	var clock sync.WaitGroup
	clock.Go(func() {
		for backoff.Sleep(ctx, b.Timing.AnnounceInterval) == nil {
			if b.IsConnected() {
				r.expireSilent(int(b.Timing.ExecutorExpiry / b.Timing.AnnounceInterval))
			}
		}
	})
	r.close = func() { unlisten(); cancel(); clock.Wait() }
	return r, nil
}

func (r *executorRegistry) onAnnouncement(capacity *pb.Capacity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entryLocked(capacity.Instance)
	e.capacity, e.missed = capacity, 0
	r.signalLocked()
}

func (r *executorRegistry) expireSilent(goneAfter int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for instance, e := range r.executors {
		e.missed++
		if e.missed >= goneAfter {
			e.markDead()
			delete(r.executors, instance)
		}
	}
	r.signalLocked()
}

func (r *executorRegistry) entryLocked(instance string) *executor {
	if r.executors[instance] == nil {
		e := &executor{}
		e.alive, e.markDead = context.WithCancel(context.Background())
		r.executors[instance] = e
	}
	return r.executors[instance]
}

func (r *executorRegistry) signalLocked() {
	close(r.changed)
	r.changed = make(chan struct{})
}

// A view is what the registry can offer one assignment.
type view struct {
	// candidates lists the executors to try: first any that has the session warm, then the least busy.
	candidates []string
	// anyExecutor is set if there is an executor to wait for.
	anyExecutor bool
	changed     <-chan struct{}
}

// view lists the executors that have a free slot, or all of them if evenIfFull is set. That is for inbound
// handlers, which need no slot, and for a first try: a slot may have come free since the last announcement,
// and being declined costs less than waiting for the next.
func (r *executorRegistry) view(turn *pb.Turn, evenIfFull bool) view {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := view{changed: r.changed}
	rank := map[string]float64{}
	var anyWithRoom bool
	for instance, e := range r.executors {
		if e.capacity == nil || e.missed >= suspectAfter ||
			e.capacity.Tag != turn.GetEnvelope().GetExecutorTag() {
			continue
		}
		v.anyExecutor = true
		anyWithRoom = anyWithRoom || !e.capacity.DiskFull && !e.capacity.Draining
		load := float64(max(int(e.capacity.Running), e.offered)) / float64(max(e.capacity.Slots, 1))
		if e.capacity.Draining || load >= 1 && !evenIfFull {
			continue
		}
		if slices.Contains(e.capacity.Warm, turn.Session) {
			load = -1
		}
		v.candidates, rank[instance] = append(v.candidates, instance), load
	}
	// An executor with a full disk fails most turns, and would attract more because it is never busy.
	if anyWithRoom {
		v.candidates = slices.DeleteFunc(v.candidates, func(e string) bool { return r.executors[e].capacity.DiskFull })
	}
	slices.SortFunc(v.candidates, func(a, b string) int { return cmp.Compare(rank[a], rank[b]) })
	return v
}

// An executorCall is a call that takes up one of an executor's slots.
type executorCall struct {
	registry *executorRegistry
	executor *executor // nil once the call has ended
}

// beginCall counts a call to an executor until its end.
func (r *executorRegistry) beginCall(instance string) *executorCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entryLocked(instance)
	e.offered++
	return &executorCall{r, e}
}

// end stops counting the call, and does nothing the second time. If the call has freed a slot, end wakes
// the turns that wait for one. A declined call wakes none, because it would otherwise be retried
// without a pause.
func (c *executorCall) end(freedSlot bool) {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	if c.executor == nil {
		return
	}
	c.executor.offered--
	c.executor = nil
	if freedSlot {
		c.registry.signalLocked()
	}
}

// whileAlive returns a context that also ends, with errGone, when the executor
// has been silent for too long.
func (r *executorRegistry) whileAlive(ctx context.Context, instance string) (context.Context, func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	unwatch := context.AfterFunc(r.entryLocked(instance).alive, func() { cancel(errGone) })
	return ctx, func() { unwatch(); cancel(nil) }
}
