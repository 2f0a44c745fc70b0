package executor

import (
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
