package bench

import (
	"fmt"
	"slices"
	"testing"
)

// The fake claude answers at once, so the whole of a turn's time is overhead.
const overheadRounds = 100

func BenchmarkTranscript(b *testing.B) {
	const perTurn = 50_000
	var measures []func() float64
	for _, size := range []int{1e6, 10e6} {
		c := serveFakeClaude(b, "").newChat()
		for range size / perTurn {
			c.time(fmt.Sprint("pad:", perTurn))
		}
		measures = append(measures, func() float64 { return c.time("hello") })
	}
	taken := interleave(overheadRounds, measures...)

	results.heading("Overhead of a turn, by transcript (ms)")
	results.compare("10 MB, against 1 MB", taken[1], taken[0], atMost(1.2))
}

func BenchmarkSessions(b *testing.B) {
	var followUps, returns []func() float64
	for _, sessions := range []int{300, 3_000} {
		s := serveFakeClaude(b, "")
		stored := s.newChats(sessions)
		for chats := range slices.Chunk(stored, 250) {
			rate(chats, len(chats), "pad:4000")
		}
		c := s.newChat()
		c.time("hello")
		followUps = append(followUps, func() float64 { return c.time("hello") })
		returns = append(returns, func() float64 {
			oldest := stored[0]
			stored = stored[1:]
			return oldest.time("hello")
		})
	}

	taken := interleave(overheadRounds, followUps...)
	results.heading("Overhead of a turn, by stored sessions (ms)")
	results.compare("3,000, against 300", taken[1], taken[0], atMost(1.2))

	taken = interleave(overheadRounds, returns...)
	results.compare("the same, resuming the oldest", taken[1], taken[0], atMost(1.2))
}
