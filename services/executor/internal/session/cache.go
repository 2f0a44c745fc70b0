package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/workspace"
)

const (
	sweepInterval = 5 * time.Minute
	// markInterval is how often the attachments' folders of warm and spare processes are marked as used.
	markInterval = time.Minute
	// Attachments stay on disk within these bounds. A later turn fetches them from the store again.
	maxAttachmentAge   = 7 * 24 * time.Hour
	maxAttachmentBytes = 2 << 30
)

// A Cache is the executor's folder on disk. The store has everything that a
// session needs, so the folder may be deleted.
//
//	instances/<instance>.lock    held for as long as that executor lives
//	instances/<instance>/<id>/   one session's settings, turn file, config and transcript
//	files/<claude's session>/    attachments, shared so that their paths last
type Cache struct {
	root string
	own  string
	lock *flock.Flock
	// sweepRequested wakes RunSweeps before its interval is over.
	sweepRequested chan struct{}
}

// OpenCache creates an executor instance's folder under root, which must be
// outside the workspace.
func OpenCache(root, workspaceRoot, instance string) (*Cache, error) {
	root, err := filepath.Abs(root)
	if err == nil {
		err = os.MkdirAll(filepath.Join(root, "instances"), 0o700)
	}
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, fmt.Errorf("create the executor's cache: %w", err)
	}
	if workspace.Contains(workspaceRoot, root) {
		return nil, fmt.Errorf("the executor's cache %s is inside the workspace, where agents could read it", root)
	}
	c := &Cache{root: root, own: filepath.Join(root, "instances", instance), sweepRequested: make(chan struct{}, 1)}
	c.lock = flock.New(c.own + ".lock")
	// The lock is taken before the folder is made, so a sweep may delete any folder that is not locked.
	if err := errors.Join(c.lock.Lock(), os.Mkdir(c.own, 0o700)); err != nil {
		c.Close()
		return nil, fmt.Errorf("create the executor's cache: %w", err)
	}
	return c, nil
}

// CheckDisk fails if the disk that holds the executor's sessions is full.
func (c *Cache) CheckDisk() error { return bus.CheckDisk(c.own) }

// Root returns the cache's absolute path, without symlinks.
func (c *Cache) Root() string { return c.root }

// Close deletes this instance's folder.
func (c *Cache) Close() { removeInstance(c.own, c.lock) }

// removeInstance leaves whatever it cannot remove to a later sweep.
func removeInstance(dir string, lock *flock.Flock) {
	if removeAll(dir) == nil {
		_ = os.Remove(lock.Path())
	}
	_ = lock.Close()
}

// newSessionDir names a folder that does not exist yet.
func (c *Cache) newSessionDir() string { return filepath.Join(c.own, id.Random()[:12]) }

func (c *Cache) filesDir(claudeID string) string { return filepath.Join(c.root, "files", claudeID) }

// RunSweeps regularly deletes old attachments and the folders of dead executors, until ctx ends.
func (c *Cache) RunSweeps(ctx context.Context) {
	for {
		c.sweepInstances()
		c.sweepFiles(maxAttachmentBytes)
		select {
		case <-time.After(sweepInterval):
		case <-c.sweepRequested:
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cache) requestSweep() {
	select {
	case c.sweepRequested <- struct{}{}:
	default:
	}
}

// holdFiles marks a folder of attachments as just used, and keeps every executor's sweeps away from
// it until the lock is closed. It ignores errors, because the next turn fetches what a sweep removes.
func holdFiles(dir string) *flock.Flock {
	_ = os.MkdirAll(dir, 0o700)
	markUsed(dir)
	lock := folderLock(dir)
	_ = lock.RLock()
	return lock
}

// markUsed keeps every executor's sweeps from deleting a folder of attachments for the next sweepInterval.
// They may still delete its files. It does nothing if the folder is missing.
func markUsed(dir string) { _ = os.Chtimes(dir, time.Time{}, time.Now()) }

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// sweepInstances removes the folders of executors that died.
func (c *Cache) sweepInstances() {
	for _, dir := range subfolders(filepath.Join(c.root, "instances")) {
		lock := flock.New(dir + ".lock")
		abandoned, _ := lock.TryLock()
		if abandoned {
			removeInstance(dir, lock)
		}
	}
}

// sweepFiles removes old attachments, and the least recently used of the rest until they fit.
func (c *Cache) sweepFiles(room int64) {
	type folder struct {
		path    string
		written time.Time
	}
	var folders []folder
	for _, dir := range subfolders(filepath.Join(c.root, "files")) {
		if info, err := os.Stat(dir); err == nil {
			folders = append(folders, folder{dir, info.ModTime()})
		}
	}
	slices.SortFunc(folders, func(a, b folder) int { return cmp.Compare(b.written.UnixNano(), a.written.UnixNano()) })
	for _, f := range folders {
		age, size := time.Since(f.written), sizeOf(f.path)
		unwanted := age > maxAttachmentAge || size > max(room, 0) || size == 0 && age > sweepInterval
		// A folder that was just used may belong to a running process, which needs it to exist.
		if !unwanted || !evictFiles(f.path, age <= sweepInterval) {
			room -= size
		}
	}
}

// evictFiles deletes a folder's attachments. It returns false if a turn holds them.
func evictFiles(dir string, keepFolder bool) bool {
	lock := folderLock(dir)
	defer lock.Close()
	// An error means that this file system cannot lock a folder, which must not leave the cache unbounded.
	if free, err := lock.TryLock(); !free && err == nil {
		return false
	}
	entries, _ := os.ReadDir(dir) // Whatever remains is left to the next sweep.
	for _, entry := range entries {
		_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
	}
	if !keepFolder {
		_ = os.Remove(dir)
	}
	return true
}

func subfolders(dir string) []string {
	entries, _ := os.ReadDir(dir) // A missing folder has no subfolders.
	var paths []string
	for _, entry := range entries {
		if entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// sizeOf adds up the files under dir, and skips those that it cannot read.
func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
