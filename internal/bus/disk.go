package bus

import (
	"fmt"
	"os"
	"syscall"
)

// MinFreeDisk is the free space below which a disk counts as full.
const MinFreeDisk = 1 << 20

// FreeDisk returns how many more bytes this process may write to the embedded server's disk.
// Known is false for an external server, whose disk a client cannot see.
func (s Server) FreeDisk() (bytes int64, known bool) { return freeDisk(s.StoreDir) }

func freeDisk(dir string) (bytes int64, known bool) {
	var disk syscall.Statfs_t
	if dir == "" || syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return 0, false // Some file systems report no size at all.
	}
	blocks := disk.Bavail
	if os.Geteuid() == 0 {
		blocks = disk.Bfree // Root may also use the reserved blocks.
	}
	return int64(blocks * uint64(disk.Bsize)), true
}

// CheckDisk fails if the embedded server's disk is full.
func (s Server) CheckDisk() error { return CheckDisk(s.StoreDir) }

// CheckDisk fails if the disk that holds a folder is full.
func CheckDisk(dir string) error {
	if free, known := freeDisk(dir); known && free < MinFreeDisk {
		return fmt.Errorf("the disk that holds %s is full", dir)
	}
	return nil
}
