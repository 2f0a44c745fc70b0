package claude_test

import (
	"os"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
)

func TestTheIdleTurnFileIsPutBackUnchangedAfterATurn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(person string) { servicetest.Must(t, claude.WriteTurnFile(dir, claude.TurnInfo{Person: person})) }
	write("")
	empty, err := os.ReadFile(claude.TurnFile(dir))
	servicetest.Must(t, err)
	reader, err := os.Open(claude.TurnFile(dir))
	servicetest.Must(t, err)
	defer reader.Close()
	opened, err := reader.Stat()
	servicetest.Must(t, err)

	write("ada")
	write("")
	now, err := os.Stat(claude.TurnFile(dir))
	servicetest.Must(t, err)
	testkit.Equal(t, os.SameFile(now, opened), true, "whether the file was put back")
	entries, err := os.ReadDir(dir)
	servicetest.Must(t, err)
	testkit.Equal(t, len(entries), 1, "the files that are left after the turn")

	write("ada")
	servicetest.Must(t, os.WriteFile(claude.TurnFile(dir)+".idle", []byte(`{"person":"bob"}`), 0o600))
	write("")
	content, err := os.ReadFile(claude.TurnFile(dir))
	servicetest.Must(t, err)
	testkit.Equal(t, string(content), string(empty), "after a change to the kept file")
}
