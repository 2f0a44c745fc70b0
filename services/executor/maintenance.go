package executor

import (
	"cmp"
	"context"
	"time"
)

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
