//go:build slow

package chaos

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const gateFile = ".claude/settings." + gatedAgent + ".json"

func workspaceFiles(manifest string) map[string]string {
	files := map[string]string{"openstation.yaml": manifest}
	for i, size := range sentFiles {
		var content strings.Builder
		for line := 0; content.Len() < size; line++ {
			fmt.Fprintf(&content, "line %d of file %d\n", line, i)
		}
		files[sentFile(i)] = content.String()
	}
	return files
}

func digestOf(content []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(content)) }

// digestFiles returns the digest of each file in the workspace, by its path.
func (s *runner) digestFiles() map[string]string {
	digests, root := map[string]string{}, os.DirFS(s.workspace.Dir)
	servicetest.Must(s.t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, path)
		digests[path] = digestOf(content)
		return err
	}))
	return digests
}

// editInstructions writes the next version of CLAUDE.md. Only one goroutine at a time may call it.
func (s *runner) editInstructions() {
	content := fmt.Sprintf("This is version %d.\n", len(s.edits))
	s.workspace.Write(instructionsFile, content)
	s.edits = append(s.edits, edit{content, time.Now()})
	s.files[instructionsFile] = digestOf([]byte(content))
}
