package discord

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestNewMessagesDoNotWaitForAnEarlierAttemptToReadTheHistory(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		backlog := newBacklogTracker()
		awaitGate := func() time.Duration {
			start := time.Now()
			<-backlog.gate()
			return time.Since(start)
		}
		backlog.request(time.Now(), true)
		err := backlog.attempt(func(time.Time) error {
			testkit.Equal(t, awaitGate(), maxBacklogWait, "the wait in the first session")
			backlog.request(time.Now(), true)
			testkit.Equal(t, awaitGate(), maxBacklogWait, "the wait in the second session")
			return nil
		})
		testkit.Equal(t, err, nil, "the attempt's error")
		testkit.Equal(t, backlog.isRead(), false, "whether the second session's history counts as read")
	})
}
