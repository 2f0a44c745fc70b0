package session

import (
	"errors"
	"io/fs"
	"os"
)

// removeDir deletes a session's folder. It ignores errors, because whatever
// remains is deleted with the executor's own folder.
func removeDir(dir string) { _ = removeAll(dir) }

// removeAll deletes a folder even if a tool has left read-only folders in it, as Go's module cache does.
func removeAll(dir string) error {
	err := os.RemoveAll(dir)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	root, err := os.OpenRoot(dir) // A tool may have left links in the folder.
	if err != nil {
		return err
	}
	defer root.Close()
	// RemoveAll reports any folder that the walk could not open or change.
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
