package store

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
)

// The times in this test are those of synctest's simulated clock, so the machine's speed does not matter.
func TestSlowTransfersSoonGiveUpTheirSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := &Files{stream: &stream{bus: &bus.Bus{Transfers: bus.NewTransfers()}, reads: newInFlight()}}
		moveChunks := func(count int, pause time.Duration) {
			transfer := files.newTransfer()
			defer transfer.release()
			for range count {
				if err := transfer.request(t.Context(), func(context.Context) error { return nil }); err != nil {
					t.Error(err)
				}
				time.Sleep(pause)
			}
		}
		var slow sync.WaitGroup
		defer slow.Wait()
		for range 10 {
			// Each moves about 1 MB a second, so it never stalls.
			slow.Go(func() { moveChunks(100, 130*time.Millisecond) })
		}
		synctest.Wait()

		began := time.Now()
		moveChunks(1, 0)
		if waited := time.Since(began); waited > 2*time.Second {
			t.Errorf("a small file waited %v behind ten slow ones", waited)
		}
	})
}
