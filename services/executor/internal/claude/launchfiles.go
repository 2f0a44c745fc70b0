package claude

import (
	"os"

	"github.com/openstation-dev/openstation/internal/filecmp"
)

// writeIfChanged leaves a file alone if it already has the content. A session's next process usually needs
// the same files as its last, and ext4 writes a file that is overwritten to disk at once.
func writeIfChanged(path string, content []byte) error {
	if hasContent(path, content) {
		return nil
	}
	return os.WriteFile(path, content, 0o600)
}

// hasContent reports whether a path is a regular file with exactly that content.
func hasContent(path string, content []byte) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == int64(len(content)) && filecmp.Equal(path, content)
}
