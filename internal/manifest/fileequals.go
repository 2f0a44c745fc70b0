package manifest

import (
	"bytes"
	"syscall"
)

// fileEquals reports whether a file can be read and has exactly that content. Each turn asks this many
// times, so it makes only the system calls that it needs, and allocates no buffer.
func fileEquals(path string, content []byte) bool {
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
