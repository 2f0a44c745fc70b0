package executor

import (
	"cmp"
	"context"
	"time"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// The least time between two announcements of capacity is announcePause, plus pausePerWarm for each warm
// session. An announcement lists those sessions, so its cost grows with their number.
const (
	announcePause = 5 * time.Millisecond
	pausePerWarm  = 500 * time.Microsecond
)

func (e *executor) capacity() *pb.Capacity {
	running, draining := e.slots.load()
	capacity := &pb.Capacity{
		Instance: e.env.Instance, Tag: e.tag,
		Slots: int32(e.slots.limit), Running: int32(running), Draining: draining,
		Spares: int32(e.sessions.Spares()), FailedMcpServers: e.mcp.failedServers(), DiskFull: e.diskFull.Load(),
	}
	for _, warm := range e.sessions.Warm() {
		capacity.Warm = append(capacity.Warm, string(warm))
	}
	return capacity
}

// announceCapacity broadcasts the capacity after each change, and regularly as a heartbeat.
func (e *executor) announceCapacity(ctx context.Context) {
	heartbeat := time.NewTicker(e.env.Bus.Timing.AnnounceInterval)
	defer heartbeat.Stop()
	for {
		capacity := e.capacity()
		_ = rpc.Capacity.Broadcast(e.env.Bus, capacity) // The next broadcast replaces a lost one.
		time.Sleep(min(announcePause+time.Duration(len(capacity.Warm))*pausePerWarm, e.env.Bus.Timing.AnnounceInterval/10))
		select {
		case <-e.changed:
		case <-heartbeat.C:
		case <-ctx.Done():
			return
		}
	}
}

// runMaintenance evicts idle sessions every second, and reports the executor as
// ready only while it has a supported claude and room on its disk.
func (e *executor) runMaintenance(ctx context.Context) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var previous error
	for {
		_, err := e.planner.locator.Locate(ctx, e.env.Environ)
		diskErr := e.cache.CheckDisk()
		if full := diskErr != nil; e.diskFull.Swap(full) != full {
			e.changed.raise()
		}
		if err = cmp.Or(err, diskErr); err == nil {
			e.env.Health.Ready()
		} else {
			if previous == nil {
				e.env.Log.Error("no turn can run", "error", err)
			}
			e.env.Health.Unready(err.Error())
		}
		previous = err
		e.sessions.EvictIdle()
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// A signal wakes a goroutine. Several raises before it wakes count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
