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
	b.Run("Stores", compareStoresCPU)
}

// compareCPU runs both builds for each number of conversations. The rounds of all the stations alternate.
func compareCPU(b *testing.B, label, executor string, sizes []int) {
	var measures []func() float64
	for _, size := range sizes {
		for _, s := range []*station{serveRelease(b, executor), serveFakeClaude(b, executor)} {
			idle := s.startChats(size)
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

// compareStoresCPU shows how much of the target NATS alone uses for a turn's writes and reads.
func compareStoresCPU(b *testing.B) {
	const executor, conversations, rounds = "max_warm: 500", 50, 5
	ours := serveFakeClaude(b, executor)
	replay := newReplay(ours, ours.startChats(conversations))
	release := serveRelease(b, executor)
	idle := release.startChats(conversations)
	taken := interleave(rounds,
		func() float64 { return release.cpuPerTurn(idle, cpuTurns) }, replay.writeCPU, replay.readCPU)

	results.heading("Lower bound: CPU time of NATS alone for a turn, against a whole turn of the release (ms)")
	results.compare(fmt.Sprintf("%.1f synced writes", float64(len(replay.writes))/cpuTurns), taken[1], taken[0], target{})
	results.compare(fmt.Sprintf("%.1f reads", float64(len(replay.reads))/cpuTurns), taken[2], taken[0], target{})
}

// startChats takes a first turn in that many new chats. It returns them as a queue, so that the chat that has
// waited longest writes next.
func (s *station) startChats(n int) (idle chan *chat) {
	idle = make(chan *chat, n)
	for _, c := range s.newChats(n) {
		idle <- c
	}
	s.cpuPerTurn(idle, n)
	return idle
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
