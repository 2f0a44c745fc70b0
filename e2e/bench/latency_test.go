package bench

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/openstation-dev/openstation/internal/claude"
	"github.com/openstation-dev/openstation/internal/claudetest"
	"github.com/openstation-dev/openstation/internal/environ"
	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/proctree"
	"github.com/openstation-dev/openstation/internal/servicetest"
)

// Claude works on for a while after it has answered, and after it has started.
// These pauses keep that work out of the next sample.
const (
	afterTurn  = 60 * time.Millisecond
	afterStart = 500 * time.Millisecond
)

func BenchmarkFollowUp(b *testing.B) {
	// Several processes a side, since each has a speed of its own.
	const conversations, turns = 4, 25
	s := serveClaude(b)
	var bare, ours samples
	for range conversations {
		p, c := s.startBare(), s.newChat()
		p.time("hello")
		c.time("hello")
		s.awaitSpare()
		taken := interleave(turns,
			func() float64 { time.Sleep(afterTurn); return p.time("hello") },
			func() float64 { time.Sleep(afterTurn); return c.time("hello") })
		bare, ours = append(bare, taken[0]...), append(ours, taken[1]...)
		p.Close()
	}
	s.mustHaveStarted("warm", conversations*turns)

	results.heading("Follow-up turn, real claude (ms)")
	results.baseline("bare running claude, same flags", bare)
	results.compare("OpenStation", ours, bare, atMost(1.25))
}

func BenchmarkFirstTurn(b *testing.B) {
	const rounds = 20
	s := serveClaude(b)
	taken := interleave(rounds,
		func() float64 { s.awaitSpare(); return s.timePlainClaude() },
		func() float64 { s.awaitSpare(); return s.newChat().time("hello") })
	s.mustHaveStarted("spare", rounds)

	results.heading("First turn, real claude (ms)")
	results.baseline("cold claude -p", taken[0])
	results.compare("OpenStation", taken[1], taken[0], atMost(0.5))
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

// A bareClaude is launched as the executor would, and then driven over its
// pipes with nothing in between.
type bareClaude struct {
	*claude.Process
	b     *testing.B
	turns int
}

func (s *station) startBare() *bareClaude {
	b := s.b
	b.Helper()
	m, err := manifest.Load(s.Dir)
	servicetest.Must(b, err)
	policy, err := gate.Compile(s.Dir, m, agent, gate.Extra{})
	servicetest.Must(b, err)
	env, err := environ.Child(environ.FromList(s.Env), s.Dir, m, nil)
	servicetest.Must(b, err)
	keeper, err := proctree.NewKeeper()
	servicetest.Must(b, err)
	b.Cleanup(func() { _ = keeper.Close() })

	dir := b.TempDir()
	p, err := claude.Start(keeper,
		&claude.Plan{Binary: claudetest.Binary(b), Workspace: s.Dir, Env: env, Policy: policy},
		claude.Session{ID: uuid.NewString(), Dir: filepath.Join(dir, "session"), Files: filepath.Join(dir, "files")})
	servicetest.Must(b, err)
	b.Cleanup(p.Close)
	servicetest.Must(b, p.Ready(b.Context()))
	return &bareClaude{Process: p, b: b}
}

// time takes a turn, and returns its milliseconds.
func (p *bareClaude) time(words string) float64 {
	p.b.Helper()
	text := numbered(words, p.turns)
	p.turns++
	began := time.Now()
	for event := range p.Send([]claude.Block{claude.Text(text)}) {
		if result, ended := event.(claude.Result); ended {
			took := time.Since(began)
			if result.Err != nil {
				p.b.Fatal(result.Err)
			}
			servicetest.Must(p.b, checkEcho(text, result.Text))
			return milliseconds(took)
		}
	}
	_, cause := p.Death()
	p.b.Fatal(cause)
	return 0
}
