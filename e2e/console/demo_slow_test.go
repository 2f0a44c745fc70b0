//go:build slow

package console_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func TestTheDemo(t *testing.T) {
	t.Parallel()
	var output servicetest.Buffer
	scratch := t.TempDir()
	cmd := exec.Command(testkit.Command{Package: harness.Module + "/internal/demo"}.Build(t), "examples/notes-agent")
	cmd.Dir, cmd.Stdout = harness.Checkout(t), &output
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TMPDIR=" + scratch, "OPENSTATION_CLAUDE=" + claudetest.Binary(t),
	}
	demo := harness.Start(t, cmd)
	servicetest.Eventually(t, "the link", func() bool {
		return strings.Contains(output.String(), "Ctrl-C") || demo.Exited()
	})

	ada := harness.SignIn(t, output.String())
	testkit.Contains(t, ada.Page("/audit.csv"), "rm okf/issues/welcome.md", "refused", "tools/stats.py", "digest")
	answer := regexp.MustCompile(`formaction="(/approvals/\w+)"`).FindStringSubmatch(ada.Page("/approvals"))
	if answer == nil {
		t.Fatal("no request waits for the visitor")
	}
	ada.Post(answer[1], url.Values{"answer": {"once"}})
	servicetest.Eventually(t, "the allowed call to run", func() bool {
		copies, _ := filepath.Glob(filepath.Join(scratch, "*", "notes", "okf", "issues", "welcome-copy.md"))
		return len(copies) == 1
	})

	servicetest.Must(t, demo.Signal(os.Interrupt))
	testkit.Equal(t, demo.Wait(), 0, "the exit status")
	left, err := os.ReadDir(scratch)
	servicetest.Must(t, err)
	for _, entry := range left {
		t.Errorf("the demo left %s behind", entry.Name())
	}
}
