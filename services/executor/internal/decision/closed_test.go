package decision

import (
	"encoding/json"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
)

func TestACommandMayNameOnlyItsOwnAttachmentsInTheCache(t *testing.T) {
	t.Parallel()
	closed := ClosedFiles{CacheDir: "/State/cache", AttachmentsDir: "/State/cache/files/own"}
	for command, want := range map[string]bool{
		`tool /State/cache/files/own`:                    false,
		`tool "/State/cache/files/own/a..b.pdf" ../out`:  false,
		`tool /State/cache/files/other/a.pdf`:            true,
		`tool /State/cache/files/own/../other/a.pdf`:     true,
		`tool "/State/cache/files/own"/./'..'/other/a`:   true,
		`tool /State/cache/files/own/a /State/cache/x/a`: true,
		"tool openstation.\\\nyaml":                      true,
		`tool /State/cache/files/own/..`:                 true,
	} {
		input, err := json.Marshal(map[string]string{"command": command})
		if err != nil {
			t.Fatal(err)
		}
		testkit.Equal(t, closed.namedIn(claude.Call{Tool: "Bash", Input: input}), want, command)
	}
}
