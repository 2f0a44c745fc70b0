package stack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// diskSize is only a limit. A tmpfs takes as much memory as its files do.
const diskSize = 4 << 30

// A Disk is a tmpfs that a test can fill.
type Disk struct{ Dir string }

// MountDisk mounts a disk until the test ends. It fails if this user or this system cannot mount a tmpfs.
func MountDisk(t testing.TB) (*Disk, error) {
	dir := t.TempDir()
	if err := mountTmpfs(dir, diskSize); err != nil {
		return nil, fmt.Errorf("mount a tmpfs: %w", err)
	}
	t.Cleanup(func() { servicetest.Must(t, unmount(dir)) })
	return &Disk{Dir: dir}, nil
}

// Fill returns once a write to the disk has failed with ENOSPC. It also takes whatever becomes free,
// until the caller calls makeRoom.
func (d *Disk) Fill() (makeRoom func() error, err error) {
	if err := d.shrink(); err != nil {
		return nil, err
	}
	filler, err := os.Create(filepath.Join(d.Dir, "filler"))
	if err != nil {
		return nil, err
	}
	grow := func() (err error) {
		for block := make([]byte, 64<<10); err == nil; {
			_, err = filler.Write(block)
		}
		return err
	}
	if err := grow(); !errors.Is(err, syscall.ENOSPC) {
		return nil, errors.Join(err, filler.Close())
	}
	stop := make(chan struct{})
	var growing sync.WaitGroup
	growing.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(5 * time.Millisecond):
				_ = grow() // It always ends with ENOSPC.
			}
		}
	})
	return func() error {
		close(stop)
		growing.Wait()
		return errors.Join(resizeTmpfs(d.Dir, diskSize), filler.Close(), os.Remove(filler.Name()))
	}, nil
}

// shrink leaves only a few MiB free, so that filling the disk takes little time and memory.
func (d *Disk) shrink() error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(d.Dir, &stat); err != nil {
		return err
	}
	used := int64(stat.Blocks-stat.Bfree) * int64(stat.Bsize) //nolint:unconvert // The type differs on macOS.
	return resizeTmpfs(d.Dir, used+16<<20)
}
