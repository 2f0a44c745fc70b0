// Package filecmp checks whether a file has changed, by its content. A modification time is not enough,
// because two edits can share one.
package filecmp

import (
	"bytes"
	"syscall"
)

// Equal reports whether a file can be read and has exactly that content. Each turn calls it many
// times, so it makes only the system calls that it needs, and allocates no buffer.
func Equal(path string, content []byte) bool {
	file, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(file)
	var block [4096]byte
	for {
		n, err := syscall.Read(file, block[:])
		if err != nil || !bytes.HasPrefix(content, block[:n]) {
			return false
		}
		if n == 0 {
			return len(content) == 0
		}
		content = content[n:]
	}
}
