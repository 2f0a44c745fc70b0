// Package recordtext prints what the record holds for a person to read. Times are in UTC.
package recordtext

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
)

// An entry is something that happened at one time. Its texts are not escaped yet.
type entry struct {
	time    time.Time
	summary string
	// quoted is a message, a reply, an input or a result.
	quoted string
	// notes follow the quoted text, each on a line of its own.
	notes []string
}

// printEntries prints entries in the order of their times, with a heading for each day. Each line of a quoted
// text gets a mark, so that the text cannot pose as an entry.
func printEntries(w io.Writer, header []string, entries []entry, timeLayout string) error {
	var text strings.Builder
	for _, line := range header {
		fmt.Fprintln(&text, escape.Line(line))
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.time.Compare(b.time) })
	indent, day := strings.Repeat(" ", len(timeLayout)+2), ""
	for _, e := range entries {
		if date := e.time.Format(time.DateOnly); date != day {
			day = date
			fmt.Fprintf(&text, "\n%s (UTC)\n", day)
		}
		fmt.Fprintf(&text, "%s  %s\n", e.time.Format(timeLayout), escape.Line(e.summary))
		if e.quoted != "" {
			for _, line := range escape.Lines(e.quoted) {
				fmt.Fprintln(&text, strings.TrimRight(indent+"│ "+line, " "))
			}
		}
		for _, note := range e.notes {
			fmt.Fprintln(&text, indent+escape.Line(note))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// textOmitted is the note for a text that was never stored, or was erased.
const textOmitted = "The record does not hold the text."

// erased stands in for a value that `openstation forget` has removed.
const erased = "(erased)"

func messageEntry(t *query.Turn, summary string) entry {
	m := t.Message
	e := entry{time: m.Time, summary: summary, quoted: m.Text}
	// The bridge's write can be stored after the executor's, although the message came first.
	if t.Start != nil && t.Start.Time.Before(e.time) {
		e.time = t.Start.Time
	}
	if m.TextOmitted {
		e.notes = append(e.notes, textOmitted)
	}
	if m.Quote != nil {
		e.notes = append(e.notes, fmt.Sprintf("Quotes %s: %s", cmp.Or(m.Quote.Author, "a message"), m.Quote.Text))
	}
	if m.Edits != "" {
		e.notes = append(e.notes, "Replaces the text of "+ref(m.Edits)+".")
	}
	e.notes = append(e.notes, fileNotes(m.Attachments)...)
	return e
}

// replyEntry includes the narration, which people were not shown, only on request.
func replyEntry(r *query.Reply, summary string, narration bool) entry {
	var passages []string
	for _, passage := range r.Earlier {
		if !passage.Narration {
			passages = append(passages, passage.Text)
		} else if narration {
			passages = append(passages, "(not shown) "+passage.Text)
		}
	}
	e := entry{time: r.Time, summary: summary, quoted: strings.Join(append(passages, r.Text), "\n\n")}
	if r.TextOmitted {
		e.notes = append(e.notes, textOmitted)
	}
	for _, button := range r.Buttons {
		e.notes = append(e.notes, fmt.Sprintf("Button: %s (%s)", button.Label, button.ID))
	}
	e.notes = append(e.notes, fileNotes(r.Files)...)
	return e
}

func fileNotes(files []query.File) (notes []string) {
	for _, file := range files {
		name := cmp.Or(file.Name, "(no name)")
		notes = append(notes, fmt.Sprintf("File: %s (%s, %s)", name, file.MediaType, Count(file.Size, "byte")))
	}
	return notes
}

// Author names who started a turn: a person, a job, or else the channel's id for an unlisted sender.
func Author(person, job, connector, sender string) string {
	if sender != "" {
		sender = connector + ":" + sender
	}
	return cmp.Or(person, job, sender, "(nobody)")
}

func place(connector, chat string) string {
	if chat == "" {
		return connector
	}
	return connector + ", chat " + chat
}

func toolName(call query.Call) string {
	if call.Subagent {
		return call.Tool + " (subagent)"
	}
	return call.Tool
}

// input returns a call's whole input on one line.
func input(call query.Call) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, call.Input) // Package query returns only valid JSON.
	switch {
	case compact.String() == "null":
		return erased
	case call.InputIncomplete:
		return "(incomplete) " + compact.String()
	}
	return compact.String()
}

// maxShortInput is how many bytes of an input a list of calls shows.
const maxShortInput = 160

// shortInput cuts a long input between two characters, and says how much is missing.
func shortInput(call query.Call) string {
	whole := input(call)
	if len(whole) <= maxShortInput {
		return whole
	}
	start := strings.ToValidUTF8(whole[:maxShortInput], "")
	return fmt.Sprintf("%s… (%s)", start, Count(len(whole)-len(start), "more byte"))
}

// Count returns a number with its noun, such as "1 turn" or "2 turns".
func Count[N int | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func ref(turn id.Turn) string { return "ref " + id.Short(turn) }
