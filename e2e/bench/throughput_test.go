package bench

import (
	"fmt"
	"testing"

	"github.com/openstation-dev/openstation/e2e/stack"
)

func BenchmarkConversations(b *testing.B) {
	few, many := fewAndMany(b, "max_warm: 500", 2, 1000)
	results.heading(fmt.Sprintf("Fake claude, cap %d, max_warm 500 (turns/s)", raisedCap))
	results.compare("500 conversations, against 50", many, few, atLeast(0.8))
	results.figure("500 conversations", many, atLeast(200))

	few, many = fewAndMany(b, "", 1, 1000)
	results.heading(fmt.Sprintf("Fake claude, cap %d, default max_warm (turns/s)", raisedCap))
	results.compare("500 conversations, against 50", many, few, atLeast(0.8))
}

// fewAndMany measures the rates of two stations, with 50 and 500 conversations
// that all write at once.
func fewAndMany(b *testing.B, executor string, rounds, turns int) (few, many samples) {
	b.Helper()
	var measures []func() float64
	for _, conversations := range []int{50, 500} {
		s := serveFakeClaude(b, executor)
		defer s.process.Stop()
		chats := s.newChats(conversations)
		rate(chats, conversations, "hello")
		measures = append(measures, func() float64 { return rate(chats, turns, "hello") })
	}
	taken := interleave(rounds, measures...)
	return taken[0], taken[1]
}

func BenchmarkExecutors(b *testing.B) {
	const slots, rounds = 8, 1
	var short, long []func() float64
	for _, executors := range []int{1, 4} {
		concurrency := slots * executors
		s := newStation(b, concurrency, fmt.Sprintf("slots: %d, max_warm: %d", slots, 2*slots))
		s.UseFakeClaude()
		services := []stack.Kind{stack.Telegram, stack.Bridge, stack.Turnrunner}
		for range executors {
			services = append(services, stack.Executor)
		}
		stack.New(b, s.Workspace, 1, services...)
		chats := s.newChats(2 * concurrency) // so that a turn always waits for each slot
		rate(chats, len(chats), "hello")
		// A round starts with every chat writing at once, so it must be long enough to outweigh that.
		short = append(short, func() float64 { return rate(chats, 24*concurrency, "wait:500") })
		long = append(long, func() float64 { return rate(chats, 3*concurrency, "wait:2000") })
	}

	results.heading(fmt.Sprintf("Turns that wait, %d slots an executor (turns/s)", slots))
	report := func(length string, taken []samples) {
		results.compare("4 executors against 1, turns of "+length, taken[1], taken[0], atLeast(3.6))
	}
	report("0.5 s", interleave(rounds, short...))
	report("2 s", interleave(rounds, long...))
}
