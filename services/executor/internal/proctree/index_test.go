package proctree

import (
	"os/exec"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func TestTreesShareOnlyAListingThatBeganAfterTheyAsked(t *testing.T) {
	t.Parallel()
	start := func() (mark string, pid int) {
		mark = id.Random()
		cmd := exec.Command("sleep", "300")
		cmd.Env = []string{markVariable + "=" + mark}
		servicetest.Must(t, cmd.Start())
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		// A listing in the middle of the exec would find no mark.
		servicetest.Eventually(t, "the mark", func() bool {
			_, environment := inspect(cmd.Process.Pid)
			return markIn(environment) == mark
		})
		return mark, cmd.Process.Pid
	}
	var index processIndex
	first, firstPID := start()
	second, secondPID := start()
	asked := time.Now().Add(-time.Nanosecond)
	testkit.Equal(t, index.members(first), []int{firstPID})
	listed := index.listed

	testkit.Equal(t, index.membersAfter(asked, second), []int{secondPID})
	testkit.Equal(t, index.listed.Equal(listed), true, "whether the listing was shared")

	late, latePID := start()
	testkit.Equal(t, index.members(late), []int{latePID})
	if gap := index.listed.Sub(listed); gap < listInterval {
		t.Errorf("the next listing began after %s", gap)
	}
}
