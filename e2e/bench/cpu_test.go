package bench

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	// writersAtOnce is the same for any number of conversations, so that only that number differs between rows.
	writersAtOnce       = 50
	cpuRounds, cpuTurns = 3, 200
)

// BenchmarkCPU compares the CPU time that serve spends on a turn with that of the last release.
// With -short it leaves out the 5,000 conversations, which take most of the time.
func BenchmarkCPU(b *testing.B) {
	b.Run("Default", func(b *testing.B) {
		sizes := []int{50, 500, 5000}
		if testing.Short() {
			sizes = sizes[:2]
		}
		compareCPU(b, "default max_warm", "", sizes)
	})
	b.Run("Warm", func(b *testing.B) { compareCPU(b, "max_warm 500", "max_warm: 500", []int{50, 500}) })
}

// compareCPU runs both builds for each number of conversations. The rounds of all the stations alternate.
func compareCPU(b *testing.B, label, executor string, sizes []int) {
	var measures []func() float64
	for _, size := range sizes {
		for _, s := range []*station{serveRelease(b, executor), serveFakeClaude(b, executor)} {
			// The chat that has waited longest writes next.
			idle := make(chan *chat, size)
			for _, c := range s.newChats(size) {
				idle <- c
			}
			s.cpuPerTurn(idle, size) // This starts each conversation.
			measures = append(measures, func() float64 { return s.cpuPerTurn(idle, cpuTurns) })
		}
	}
	taken := interleave(cpuRounds, measures...)

	results.heading(fmt.Sprintf("CPU time of serve for a turn, cap %d, %s (ms)", raisedCap, label))
	for i, size := range sizes {
		results.compare(fmt.Sprint(size, " conversations, against the release"), taken[2*i+1], taken[2*i], atMost(0.7))
	}
	most := len(sizes) - 1
	results.compare(fmt.Sprint(sizes[most], " conversations, against ", sizes[0]), taken[2*most+1], taken[1], atMost(1.2))
}

// cpuPerTurn takes turns in the idle chats. It returns the milliseconds of user and system time that serve
// spent on each turn, without its child processes.
func (s *station) cpuPerTurn(idle chan *chat, turns int) float64 {
	s.b.Helper()
	const cpuSeconds = "process_cpu_seconds_total"
	before := s.metric(cpuSeconds)
	all, ctx := errgroup.WithContext(s.b.Context())
	all.SetLimit(writersAtOnce)
	for range turns {
		c := <-idle
		all.Go(func() error {
			defer func() { idle <- c }()
			_, err := c.turn(ctx, "hello")
			return err
		})
	}
	servicetest.Must(s.b, all.Wait())
	return (s.metric(cpuSeconds) - before) * 1000 / float64(turns)
}
