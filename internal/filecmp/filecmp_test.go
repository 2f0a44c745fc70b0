package filecmp

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestEqualComparesTheWholeContent(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 1, 4095, 4096, 4097, 8192} {
		path, content := filepath.Join(t.TempDir(), "file"), bytes.Repeat([]byte("a"), size)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if !Equal(path, content) {
			t.Errorf("a file of %d bytes differs from its own content", size)
		}
		others := map[string][]byte{"longer content": slices.Concat(content, []byte("a"))}
		if size > 0 {
			others["shorter content"] = content[1:]
			others["content with another last byte"] = slices.Concat(content[1:], []byte("b"))
		}
		for name, other := range others {
			if Equal(path, other) {
				t.Errorf("a file of %d bytes equals %s", size, name)
			}
		}
	}
}

func TestAnUnreadablePathDoesNotEqualEmptyContent(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for _, path := range []string{folder, filepath.Join(folder, "missing")} {
		if Equal(path, nil) {
			t.Errorf("%s equals empty content", path)
		}
	}
}
