package store

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestCallersShareOnlyAReadThatBeganAfterTheirCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		shared := newSharedRead(func(context.Context) (*pb.Note, error) {
			reads++
			time.Sleep(time.Second)
			return &pb.Note{Value: strconv.Itoa(reads)}, nil
		})
		var callers sync.WaitGroup
		expect := func(read string) {
			callers.Go(func() {
				if note, err := shared.Get(t.Context()); err != nil || note.Value != read {
					t.Errorf("got %v and %v, want the result of read %s", note, err, read)
				}
			})
			synctest.Wait()
		}
		expect("1")
		for range 10 {
			expect("2") // The first read is under way, and may have missed a write.
		}
		callers.Wait()
		expect("3")
		callers.Wait()
	})
}
