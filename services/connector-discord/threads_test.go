package discord

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestTheHistoryHasNoMessageForTheBotFromWhileItHadLeft(t *testing.T) {
	t.Parallel()
	for _, own := range []bool{false, true} {
		var known thread
		known.join(10)
		testkit.Equal(t, known.follows(5, own), own, "a message from before the first mention")
		known.leave(20)
		testkit.Equal(t, known.follows(15, own), true, "a message from before /leave")
		known.join(30)
		known.leave(40)
		followed := []bool{known.follows(25, own), known.follows(35, own), known.follows(45, own)}
		testkit.Equal(t, followed, []bool{false, true, false}, "the messages around a second /leave")
	}
}
