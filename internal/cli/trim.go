package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
)

const (
	// A second in which less than busyBytes were allocated is a quiet one.
	busyBytes = 1 << 20
	// quietSeconds outlasts the ten for which NATS caches what it has written.
	quietSeconds = 12
	// worthTrimming is how much must have been allocated since the last trim.
	worthTrimming = 4 << 20
)

// trimWhenIdle gives the memory of a burst back to the system once the burst is
// over. An idle Go program collects only every two minutes, and even then keeps
// room to grow.
func trimWhenIdle(ctx context.Context) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var l lull
	for backoff.Sleep(ctx, time.Second) == nil {
		if metrics.Read(allocated); l.due(allocated[0].Value.Uint64()) {
			runtime.GC() // A pooled buffer survives one collection.
			debug.FreeOSMemory()
		}
	}
}

// A lull tells from a running total of allocated bytes when to trim.
type lull struct {
	total, trimmedAt uint64
	quiet            int
}

// due takes the total once a second.
func (l *lull) due(total uint64) bool {
	if l.quiet++; total-l.total >= busyBytes {
		l.quiet = 0
	}
	l.total = total
	if l.quiet < quietSeconds || total-l.trimmedAt < worthTrimming {
		return false
	}
	l.trimmedAt = total
	return true
}
