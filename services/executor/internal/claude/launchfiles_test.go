package claude

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	"github.com/openstation-dev/openstation/internal/workspace"
)

func TestALaunchWritesOnlyTheFilesThatDiffer(t *testing.T) {
	t.Parallel()
	session := Session{Dir: t.TempDir(), Files: t.TempDir()}
	settings, turnFile := filepath.Join(session.Dir, "settings.json"), TurnFile(session.Dir)
	launch := func(grant string) {
		plan := &Plan{
			Env:    workspace.NewEnv([]string{envAPIKey + "=dummy"}),
			Policy: &gate.Policy{Settings: []byte(`{"permissions":{"allow":["` + grant + `"]}}`)},
		}
		_, err := plan.command(session, Login{}, plan.helperKeys(Login{}, session))
		servicetest.Must(t, err)
	}
	read := func(path string) string {
		content, err := os.ReadFile(path)
		servicetest.Must(t, err)
		return string(content)
	}
	launch("Edit")
	idle, longAgo := read(turnFile), time.Unix(1_000_000, 0)
	for _, path := range []string{settings, turnFile} {
		servicetest.Must(t, os.Chtimes(path, longAgo, longAgo))
	}

	launch("Edit")
	for _, path := range []string{settings, turnFile} {
		info, err := os.Stat(path)
		servicetest.Must(t, err)
		testkit.Equal(t, info.ModTime().Unix(), longAgo.Unix(), path)
	}

	// Both grants have the same length, so only the content shows the change.
	servicetest.Must(t, WriteTurnFile(session.Dir, TurnInfo{Person: "ada"}))
	launch("Read")
	testkit.Equal(t, read(turnFile), idle)
	if got := read(settings); !strings.Contains(got, `"allow":["Read"]`) {
		t.Errorf("the settings lack the new grant: %s", got)
	}
}
