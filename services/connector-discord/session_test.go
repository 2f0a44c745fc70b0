package discord

import (
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestADayOfCrashesUsesLessThanHalfOfTheIdentifies(t *testing.T) {
	t.Parallel()
	for _, uptime := range []time.Duration{0, time.Second, time.Minute} {
		var count identifyCount
		start, identifies := time.Unix(1_800_000_000, 0), 0
		for now := start; now.Sub(start) < 24*time.Hour; now = now.Add(uptime) {
			now = now.Add(count.wait(now))
			count.add(now)
			identifies++
		}
		if identifies < 480 || identifies > 485 {
			t.Errorf("a process that lasts %s identifies %d times a day", uptime, identifies)
		}
	}
}

func TestAnIdentifyWaitsOnlyAfterRecentOnes(t *testing.T) {
	t.Parallel()
	var count identifyCount
	now := time.Unix(1_800_000_000, 0)
	testkit.Equal(t, count.wait(now), 0, "the first wait")
	count.add(now)
	testkit.Equal(t, count.wait(now), identifyGap, "the second wait")
	testkit.Equal(t, count.wait(now.Add(time.Minute)), 0, "the wait after a minute")
	testkit.Equal(t, count.wait(now.Add(-24*time.Hour)), identifyInterval, "the wait after the clock was set back")
}
