package review

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Print writes the report for a person to read.
func (r Report) Print(w io.Writer) {
	fmt.Fprintf(w, "Workspace %s: the manifest and %s are valid.\n", r.Workspace, count(len(r.Agents), "gate"))
	for _, agent := range r.Agents {
		agent.print(w, r.Sandbox.Agents[agent.Name])
	}

	fmt.Fprintf(w, "\nEvery agent\n")
	shared := table{{"never edits", strings.Join(r.Locked, ", ")},
		{"never reads", "outside the workspace, except its attachments and any folder listed above"}}
	shared.add("also runs", r.RunsWithoutGrant)
	shared.print(w)
	r.Sandbox.print(w)

	if len(r.Warnings) == 0 {
		fmt.Fprintf(w, "\nNo warnings.\n")
		return
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(w, "\n%s: warning: %s\n  fix: %s\n", printable(warning.Place()), printable(warning.Message),
			printable(warning.Fix))
	}
	fmt.Fprintf(w, "\n%s.\n", count(len(r.Warnings), "warning"))
}

func (a AgentReport) print(w io.Writer, scripts []string) {
	fmt.Fprintf(w, "\nAgent %s", a.Name)
	if a.Role != "" {
		fmt.Fprintf(w, " (role %s)", printable(a.Role))
	}
	fmt.Fprintln(w)

	rows := table{{"answers", strings.Join(a.ReachedBy, "; ")}}
	rows.add("may", a.May)
	rows.add("must ask to", a.Asks)
	rows.add("may not", a.MayNot)
	rows.addTexts("but", a.ReadDenyGaps)
	rows.addTexts("the rest", []string{a.Otherwise()})
	rows.addTexts("approval", a.Approval)
	rows.addTexts("its scripts", scripts)
	rows.print(w)
}

// Otherwise says what happens to a call that no rule covers, in a phrase that begins with a verb.
func (a AgentReport) Otherwise() string {
	switch {
	case len(a.Approvers) == 0 || a.HasAskList:
		return "is refused and logged"
	case len(a.Approval) > 0:
		return "needs approval"
	}
	return "is put to " + strings.Join(a.Approvers, " or ")
}

func (s Sandbox) print(w io.Writer) {
	for _, purpose := range slices.Sorted(maps.Keys(s.Programs)) {
		fmt.Fprintf(w, "\n%s\n", printable(strings.ToUpper(purpose[:1])+purpose[1:]))
		var rows table
		rows.addTexts("its scripts", s.Programs[purpose])
		rows.print(w)
	}
	if s.Summary != "" {
		fmt.Fprintf(w, "\nThe sandbox is %s.\n", s.Summary)
		var rows table
		rows.addTexts("but", s.MachineGaps)
		rows.print(w)
	}
}

// A table holds rows. Each row has a label, followed by one text or by the three fields of an
// Entry.
type table [][]string

func (t *table) add(label string, entries []Entry) {
	for _, e := range entries {
		*t = append(*t, []string{label, e.Subject, e.Meaning, e.Source})
		label = ""
	}
}

func (t *table) addTexts(label string, texts []string) {
	for _, text := range texts {
		*t = append(*t, []string{label, text})
		label = ""
	}
}

// print aligns the columns. A long rule shifts only its own row.
func (t table) print(w io.Writer) {
	const widest = 44
	widths := [3]int{len("must ask to")}
	for _, row := range t {
		for i, cell := range row[:len(row)-1] {
			if width := utf8.RuneCountInString(printable(cell)); width <= widest {
				widths[i] = max(widths[i], width)
			}
		}
	}
	for _, row := range t {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprintf(w, "  %-*s", widths[i], printable(cell))
		}
		fmt.Fprintf(w, "  %s\n", printable(row[last]))
	}
}

// printable quotes a text that could otherwise move the cursor, and so hide a
// line of the review.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
