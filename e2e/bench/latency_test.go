package bench

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/sandboxtest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// Claude works on for a while after it has answered, and after it has started.
// These pauses keep that work out of the next sample.
const (
	afterTurn  = 60 * time.Millisecond
	afterStart = 500 * time.Millisecond
)

func BenchmarkFollowUp(b *testing.B) {
	// Each side uses several processes, because their speeds differ.
	const conversations, turns = 4, 25
	s, launch := serveClaude(b)
	relay := newRelay(newStation(b, defaultCap, ""))
	var bare, least, ours samples
	for range conversations {
		p, behindRelay := launch.start(), launch.start()
		relayed, c := relay.chatWith(behindRelay), s.newChat()
		p.time("hello")
		relayed.time("hello")
		c.time("hello")
		s.awaitSpare()
		taken := interleave(turns,
			func() float64 { time.Sleep(afterTurn); return p.time("hello") },
			func() float64 { time.Sleep(afterTurn); return relayed.time("hello") },
			func() float64 { time.Sleep(afterTurn); return c.time("hello") })
		bare, least, ours = append(bare, taken[0]...), append(least, taken[1]...), append(ours, taken[2]...)
		p.stop()
		behindRelay.stop()
	}
	s.mustHaveStarted("warm", conversations*turns)
	testkit.Equal(b, strings.Count(s.Run("conversations", "--json").Stdout, "\n"), conversations, "in the record")

	results.heading("Follow-up turn, real claude, default settings, with the record (ms)")
	results.baseline("a bare running claude with the same flags", bare)
	results.compare("OpenStation, against that", ours, bare, atMost(1.2))
	results.compare("lower bound: only Telegram and the five synced writes, against that", least, bare, target{})
}

func BenchmarkFirstTurn(b *testing.B) {
	sandboxtest.NeedLandlock(b)
	const rounds = 9
	s, launch := serveClaude(b)
	sandboxed := newStation(b, defaultCap, "sandbox: required")
	sandboxed.process = sandboxed.Serve()
	// A spare that is starting would slow the measure that follows its station's turn.
	firstTurn := func(s *station) func() float64 {
		s.awaitSpare()
		return func() float64 { defer s.awaitSpare(); return s.newChat().time("hello") }
	}
	taken := interleave(rounds, s.timePlainClaude, launch.timeFirstTurn, firstTurn(s), firstTurn(sandboxed))
	s.mustHaveStarted("spare", rounds)
	sandboxed.mustHaveStarted("spare", rounds)

	results.heading("First turn, real claude (ms)")
	results.compare("default settings, against a cold claude -p", taken[2], taken[0], atMost(0.3))
	results.compare("with the sandbox, against a cold claude -p", taken[3], taken[0], atMost(0.3))
	results.compare("with the sandbox, against a cold claude with the same flags", taken[3], taken[1], target{})
}

func (s *station) awaitSpare() {
	s.b.Helper()
	servicetest.Eventually(s.b, "a spare", func() bool { return s.metric("openstation_spare_processes") > 0 })
	time.Sleep(afterStart)
}

// timePlainClaude returns the milliseconds that a script would wait for
// claude -p in the workspace.
func (s *station) timePlainClaude() float64 {
	s.b.Helper()
	cmd := exec.CommandContext(s.b.Context(), claudetest.Binary(s.b), "-p")
	cmd.Dir, cmd.Env, cmd.Stdin = s.Dir, slices.Clone(s.Env), strings.NewReader("hello")
	began := time.Now()
	reply, err := cmd.Output()
	took := time.Since(began)
	servicetest.Must(s.b, errors.Join(err, checkEcho("hello", strings.TrimSpace(string(reply)))))
	return milliseconds(took)
}
