package bench

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// BenchmarkStop times a /stop against a tool that ignores SIGTERM, up to the
// later of the two replies. The tool must be gone by then.
func BenchmarkStop(b *testing.B) {
	const rounds = 5
	s := newStation(b, defaultCap, "")
	s.Setenv("ANTHROPIC_BASE_URL", s.Model.URL)
	s.Script(scripted.Otherwise(scripted.Bash("sh tools/work.sh")))
	s.Write("tools/work.sh", "trap '' INT TERM; echo $$ > pid; while :; do sleep 1; done")
	s.Write(".claude/settings.json", `{"permissions": {"allow": ["Bash(sh tools/work.sh)"]}}`)
	s.process = s.Serve()

	var taken samples
	for range rounds {
		person := telegram.Person(s.newChat().id, "Ada")
		s.Write("pid", "")
		s.telegram.Say(telegram.DM(person), person, "work")
		var pid int
		servicetest.Eventually(b, "the tool to start", func() bool {
			_, err := fmt.Sscanf(s.Read("pid"), "%d\n", &pid)
			return err == nil
		})
		began := time.Now()
		s.telegram.Say(telegram.DM(person), person, "/stop")
		last, err := s.telegram.Reply(b.Context(), person.ID, 1)
		servicetest.Must(b, err)
		// It fails if there is no such process.
		state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
		state = bytes.TrimSpace(state)
		if len(state) > 0 && state[0] != 'Z' {
			b.Fatalf("the tool has outlived the reply %q", last.Text)
		}
		taken = append(taken, milliseconds(last.At.Sub(began)))
	}
	results.heading("/stop of a running tool, real claude (ms)")
	results.figure("all", taken, atMost(2000))
	results.figure("the slowest", samples{slices.Max(taken)}, atMost(2000))
}
