package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	// afterStartUp and afterLoad are how long serve rests before it counts as idle.
	afterStartUp, afterLoad = 5 * time.Second, 15 * time.Second
	// earlyTurns and allTurns are the two points after use at which the memory is read.
	earlyTurns, allTurns = 1000, 4000
)

// A footprint is what serve holds, without its children.
type footprint struct {
	// Both are in MiB. Resident includes the pages of the binary, and private does not.
	resident, private samples
	goroutines, files samples
}

// memory returns a field of serve's /proc/PID/status, in MiB.
func (s *station) memory(field string) samples {
	s.b.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid)) // Only Linux has it.
	match := regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		s.b.Skipf("only Linux reports a process's %s", field)
	}
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64) // It is all digits.
	return samples{kibibytes / (1 << 10)}
}

func (s *station) footprint() footprint {
	s.b.Helper()
	// The memory is read first, because answering a request for metrics uses some.
	f := footprint{resident: s.memory("VmRSS"), private: s.memory("RssAnon")}
	f.goroutines, f.files = samples{s.metric("go_goroutines")}, samples{s.metric("process_open_fds")}
	return f
}

// serveInstalled runs serve from a copy of its binary that tar has unpacked, as from a release archive. How
// many of a binary's pages Linux maps depends on how the file was written, by up to 8 MiB.
func (s *station) serveInstalled() {
	s.b.Helper()
	from, name := filepath.Split(s.Openstation)
	to := s.b.TempDir()
	unpack := exec.Command("sh", "-c", `tar -cf - -C "$1" "$2" | tar -xf - -C "$3"`, "sh", from, name, to)
	servicetest.Must(s.b, unpack.Run())
	s.Openstation = filepath.Join(to, name)
	s.UseFakeClaude()
	s.process = s.Serve()
}

// BenchmarkMemory compares serve with that of the last release, both with the default settings.
func BenchmarkMemory(b *testing.B) {
	const conversations = 8 // This many stay warm by default.
	ours, released := newStation(b, defaultCap, ""), newStation(b, defaultCap, "")
	ours.Openstation = harness.Binary(b, "openstation")
	released.useRelease()
	ours.serveInstalled()
	released.serveInstalled()
	ourChats, releasedChats := ours.newChats(conversations), released.newChats(conversations)

	report := func(when string, f, release footprint, resident, private target) {
		results.beside("resident, "+when, f.resident, release.resident, resident)
		results.beside("private, "+when, f.private, release.private, private)
	}
	idle := func(when string, rest time.Duration) footprint {
		time.Sleep(rest)
		f := ours.footprint()
		report(when, f, released.footprint(), atMost(40), atMost(10))
		return f
	}
	// The builds take short rounds in alternation, so that both have rested equally long afterwards.
	use := func(turns int) (busy, releaseBusy footprint) {
		const round = 250
		for range turns / round {
			rate(releasedChats, round, "hello")
			releaseBusy = released.footprint()
			rate(ourChats, round, "hello")
			busy = ours.footprint()
		}
		return busy, releaseBusy
	}

	results.heading("Memory of serve, default settings, against the release (MiB)")
	idle("fresh", afterStartUp)
	use(earlyTurns)
	first := idle(fmt.Sprint(afterLoad, " after ", earlyTurns, " turns"), afterLoad)
	busy, releaseBusy := use(allTurns - earlyTurns)
	last := idle(fmt.Sprint(afterLoad, " after ", allTurns, " turns"), afterLoad)
	report("at full load", busy, releaseBusy, target{}, target{})

	flat := atMost(1.05)
	results.heading(fmt.Sprintf("Idle after %d turns, against %d", allTurns, earlyTurns))
	results.compare("resident memory (MiB)", last.resident, first.resident, flat)
	results.compare("goroutines", last.goroutines, first.goroutines, flat)
	results.compare("open files", last.files, first.files, flat)
}
