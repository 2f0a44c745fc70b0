package stack

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A Journal is the fake claude's own account of what it ran.
type Journal struct {
	t    testing.TB
	path string
}

// A Run is one message's time in a fake claude.
type Run struct {
	Text string
	// Turn is OpenStation's id for the turn. It is empty for a resumed run.
	Turn string
	// Taken holds the texts of the further messages that were merged into the run.
	Taken []string
	// Steered counts those of them that came after a tool call.
	Steered int
	// Answer is empty if the run gave none.
	Answer string
	// Given is the zero value unless the journal is detailed.
	Given Given
	// Calls are the tool calls that ran.
	Calls []Call
	// Waits are the run's waits for permission to make a call.
	Waits []Wait
	// Resumed is set if the run goes on from a call at which an earlier run was parked. It begins with a wait.
	Resumed bool
	// Executor is the pid of the fake claude's parent.
	Executor int
	// End is zero for a run that is under way, or was killed.
	Start, End time.Time
}

// Given is what a fake claude had been given when a run started, besides the message.
type Given struct {
	// History has the [Digest] of each earlier message and answer.
	History []string
	// Instructions is CLAUDE.md as the process read it when it started.
	Instructions string
	// Prompts lists the flags and requests that replaced or extended the system prompt.
	Prompts []string
	// Context has the blocks that the executor put before the message.
	Context []string
}

// Digest returns the short form in which [Given.History] has a text.
func Digest(text string) string {
	return fmt.Sprintf("%.14s#%08x", text, crc32.ChecksumIEEE([]byte(text)))
}

// A Call is a tool call that ran. Only a Bash call has a command.
type Call struct {
	ID, Command string
	// Reminder is the text of the reminder that the call was to set, and Result is the tool's answer to that.
	Reminder, Result string
	At               time.Time
}

// A Wait is the time in which a command waited for permission. End is zero if no answer came.
type Wait struct {
	Command    string
	Start, End time.Time
}

// UseJournal has the executors started from now on run the fake claude, and keep a journal.
func UseJournal(t testing.TB, w *harness.Workspace) Journal {
	j := Journal{t: t, path: filepath.Join(t.TempDir(), "journal")}
	w.UseFakeClaude()
	w.Setenv("FAKE_CLAUDE_JOURNAL", j.path)
	return j
}

// UseDetailedJournal is UseJournal with [Run.Given].
func UseDetailedJournal(t testing.TB, w *harness.Workspace) Journal {
	w.Setenv("FAKE_CLAUDE_JOURNAL_DETAILS", "1")
	return UseJournal(t, w)
}

// Watch returns a function that reports whether a message has reached a fake claude since this call. That
// function does not read the earlier part of the journal.
func (j Journal) Watch(text string) (reached func() bool) {
	var from int64
	if info, err := os.Stat(j.path); err == nil {
		from = info.Size()
	}
	return func() bool {
		file, err := os.Open(j.path)
		if err != nil {
			return false
		}
		defer file.Close()
		added, _ := io.ReadAll(io.NewSectionReader(file, from, 1<<40)) // After an error the caller asks again.
		return bytes.Contains(added, fmt.Appendf(nil, `"text":%q`, text))
	}
}

// Runs lists the runs so far, in the order in which they started.
func (j Journal) Runs() (runs []Run) {
	j.t.Helper()
	content, err := os.ReadFile(j.path)
	if !errors.Is(err, fs.ErrNotExist) {
		servicetest.Must(j.t, err)
	}
	latest := map[int]int{} // by pid, an index in runs
	for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
		var entry struct {
			Event, Text, Command, Turn, Reminder, Answer string
			Given                                        Given
			NS                                           int64
			PID, PPID                                    int
		}
		servicetest.Must(j.t, json.Unmarshal(line, &entry))
		at := time.Unix(0, entry.NS)
		if resumed := entry.Event == "resume"; resumed || entry.Event == "start" {
			latest[entry.PID] = len(runs)
			runs = append(runs, Run{
				Text: entry.Text, Turn: entry.Turn, Executor: entry.PPID, Start: at, Resumed: resumed, Given: entry.Given,
			})
		}
		switch run := &runs[latest[entry.PID]]; entry.Event {
		case "take":
			run.Taken = append(run.Taken, entry.Text)
			if len(run.Calls) > 0 {
				run.Steered++
			}
		case "tool":
			run.Calls = append(run.Calls, Call{ID: entry.Text, Command: entry.Command, Reminder: entry.Reminder, At: at})
		case "result":
			run.Calls[len(run.Calls)-1].Result = entry.Text
		case "ask", "resume":
			run.Waits = append(run.Waits, Wait{Command: entry.Command, Start: at})
		case "answer":
			run.Waits[len(run.Waits)-1].End = at
		case "end":
			run.End, run.Answer = at, entry.Answer
		}
	}
	return runs
}
