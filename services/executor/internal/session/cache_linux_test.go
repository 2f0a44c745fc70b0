package session

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// dropCapabilities makes the test obey the modes of files even as root. Its thread ends with the test.
func dropCapabilities(t *testing.T) {
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	servicetest.Must(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}

func TestReadOnlyFoldersThatAToolLeftAreDeleted(t *testing.T) {
	t.Parallel()
	dropCapabilities(t)
	c, err := OpenCache(t.TempDir(), t.TempDir(), "own")
	servicetest.Must(t, err)
	outside := t.TempDir()
	servicetest.Must(t, os.Chmod(outside, 0o500))
	fill := func() (dir string, remove func()) {
		dir, remove, err := c.ScratchDir()
		servicetest.Must(t, err)
		module := filepath.Join(dir, "home", "module")
		servicetest.Must(t, os.MkdirAll(filepath.Join(module, "closed", "inner"), 0o700))
		servicetest.Must(t, os.Symlink(outside, filepath.Join(module, "link")))
		servicetest.Must(t, os.Chmod(filepath.Join(module, "closed"), 0))
		servicetest.Must(t, os.Chmod(module, 0o555))
		return dir, remove
	}

	dir, remove := fill()
	remove()
	_, err = os.Stat(dir)
	testkit.Equal(t, os.IsNotExist(err), true, "a session's folder is gone")
	fill()
	c.Close()
	_, err = os.Stat(c.own)
	testkit.Equal(t, os.IsNotExist(err), true, "the executor's folder is gone")
	info, err := os.Stat(outside)
	servicetest.Must(t, err)
	testkit.Equal(t, info.Mode().Perm(), 0o500, "the mode of a link's target")
}
