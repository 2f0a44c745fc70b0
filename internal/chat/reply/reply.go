// Package reply takes the send-buttons and send-files blocks out of an agent's
// reply, and decides which of the buttons and files they name may be sent.
package reply

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/chat/command"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// OnlyButtons is the text of a reply that has nothing but buttons.
const OnlyButtons = "Choose an option:"

// emptyBlocks is the text of a reply that has nothing but empty blocks.
const emptyBlocks = "The reply was empty."

// A Parsed is an agent's answer with its blocks taken out.
type Parsed struct {
	// Text is the closing text, as Markdown. It is blank only if the answer was,
	// or if there is something else to show or to report.
	Text string
	// Earlier is what the agent wrote before the closing text.
	Earlier []*pb.Passage
	Buttons []*pb.Button
	// Files are the paths as the agent wrote them. OpenFiles checks them.
	Files []string
	// Refused lists the buttons that were left out.
	Refused []Refusal
}

// A Refusal says why a button, named by its id, or a file, named by its path as
// written, was left out.
type Refusal struct {
	Name, Reason string
	// Label is the refused button's label.
	Label string
}

// Parse separates an answer from its blocks, which may be in any passage. The last passage is the
// closing text.
func Parse(passages ...string) Parsed { return ParseWith(command.Set{}, passages...) }

// ParseWith is like [Parse], but a button's id may read as a command that the workspace does not have.
func ParseWith(commands command.Set, passages ...string) Parsed {
	var r Parsed
	var buttons, texts []string
	sawBlock := false
	for _, passage := range passages {
		var s scanner
		for line := range strings.Lines(passage) {
			s.scan(line)
		}
		s.endUnclosed()
		if s.sawBlock() {
			passage, sawBlock = s.text(), true
		}
		texts, buttons, r.Files = append(texts, passage), append(buttons, s.buttons...), append(r.Files, s.files...)
	}
	if len(texts) == 0 {
		return r
	}
	r.Buttons, r.Refused = parseButtons(buttons, commands)
	r.Text = texts[len(texts)-1]
	r.Earlier = earlierPassages(texts[:len(texts)-1], r.Text)
	switch {
	case r.Text != "" || !sawBlock:
	case len(r.Buttons) > 0:
		r.Text = OnlyButtons
	case len(r.Files)+len(r.Refused)+len(r.Earlier) == 0:
		r.Text = emptyBlocks
	}
	return r
}

// Visible returns the part of an unfinished reply that may be shown. It leaves out any text that
// is a block or could become one. As partial grows, each result therefore starts with the previous
// result.
func Visible(partial string) string {
	var s scanner
	for line := range strings.Lines(partial) {
		if strings.HasSuffix(line, "\n") {
			s.scan(line)
		} else {
			s.scanUnfinished(line)
		}
	}
	return s.text()
}

// Describe puts refusals on one line for the log, as in
// "refused 1 button(s): /new (starts with /)". The kind is "button" or "file".
func Describe(kind string, refusals []Refusal) string {
	items, more := summarize(refusals, 20, func(r Refusal) string {
		return fmt.Sprintf("%s (%s)", printable(r.Name), printable(r.Reason))
	})
	if more > 0 {
		items = append(items, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("refused %d %s(s): %s", len(refusals), kind, strings.Join(items, ", "))
}

// summarize formats the first limit refusals and counts the others.
func summarize(refusals []Refusal, limit int, format func(Refusal) string) (items []string, more int) {
	for _, r := range refusals[:min(limit, len(refusals))] {
		items = append(items, format(r))
	}
	return items, len(refusals) - len(items)
}

// printable truncates s, and escapes the characters that could start a false log line or control a
// terminal.
func printable(s string) string {
	if s == "" {
		return `""`
	}
	var b strings.Builder
	for _, r := range truncate(s, 200) {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// truncate cuts s to at most limit characters, the last of them an ellipsis.
func truncate(s string, limit int) string {
	runes := []rune(s)
	if len(runes) <= limit {
		return s
	}
	return string(runes[:limit-1]) + "…"
}
