package recordtext

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record"
	"github.com/openstation-dev/openstation/internal/record/query"
)

// Timeline prints everything that happened to one message.
func Timeline(w io.Writer, t *query.Turn) error {
	var entries []entry
	if t.Message != nil {
		e := messageEntry(t, received(t.Message))
		if a := t.Answers; a != nil {
			e.notes = append(e.notes, fmt.Sprintf("Request %s is for a call in %s.", a.Request, ref(a.Turn)))
		}
		entries = append(entries, e)
	}
	if h := t.Handler; h != nil {
		summary := fmt.Sprint("Given to inbound handler ", h.Number)
		if h.Number == 0 {
			summary = "Ran the schedule's when program"
		}
		entries = append(entries, entry{time: h.Time, summary: summary, quoted: strings.Join(h.Command, " ")})
	}
	if t.Start != nil {
		entries = append(entries, startEntry(t))
	}
	entries = append(entries, heardEntries(t, "")...)
	for _, resume := range t.Resumes {
		entries = append(entries, entry{time: resume.Time, summary: "Resumed", notes: startNotes(resume)})
	}
	for i, call := range t.Calls {
		entries = append(entries, callEntries(i+1, call)...)
	}
	for _, stop := range t.StoppedBy {
		summary := fmt.Sprintf("Told to stop by %s (%s)", cmp.Or(stop.Person, "an unlisted sender"), ref(stop.Turn))
		entries = append(entries, entry{time: stop.Time, summary: summary})
	}
	if t.Reply != nil {
		entries = append(entries, outcomeEntry(t))
	}
	for _, delivery := range t.Deliveries {
		entries = append(entries, deliveryEntry(delivery))
	}
	if err := printEntries(w, timelineHeader(t), entries, "15:04:05.000"); err != nil || t.Reply != nil {
		return err
	}
	state := "The turn may still be waiting or running."
	if slices.ContainsFunc(t.Calls, func(call query.TimedCall) bool { return call.Waiting }) {
		state = "The turn waits for approval, and `openstation approvals` has the answers so far."
	}
	_, err := fmt.Fprintln(w, "\nThe record has no outcome yet.", state)
	return err
}

func timelineHeader(t *query.Turn) []string {
	from := Author(t.Person, t.Job, t.Connector, t.Sender)
	if t.Person != "" && t.Sender != "" && t.Sender != t.Person {
		from += ", id " + t.Sender
	}
	var route int32
	if m := t.Message; m != nil {
		route = m.Route
		if m.SenderName != "" && m.SenderName != t.Person {
			from += fmt.Sprintf(", display name %q", m.SenderName)
		}
	}
	if t.Start != nil {
		route = t.Start.Route
	}
	agent := cmp.Or(t.Agent, "(none)")
	if route > 0 {
		agent += fmt.Sprint(", by route ", route)
	}
	conversation := place(t.Connector, t.Chat)
	if t.Conversation != "" {
		conversation = id.Short(t.Conversation) + " on " + conversation
	}
	return []string{
		"Turn          " + string(t.ID),
		"From          " + from,
		"Conversation  " + conversation,
		"Agent         " + agent,
	}
}

func received(m *query.Message) string {
	switch {
	case m.Command == record.ApprovalCommand:
		return "Received the answer to an approval request"
	case m.Command != "":
		return "Received the command " + m.Command
	case m.Pressed:
		return "Received the press of a button"
	}
	return "Received"
}

func startEntry(t *query.Turn) entry {
	s := t.Start
	e := entry{time: s.Time, summary: "Started", notes: startNotes(*s)}
	if t.Message != nil {
		e.summary += " after waiting " + between(t.Message.Time, s.Time)
	}
	return e
}

func startNotes(s query.Start) []string {
	notes := []string{fmt.Sprintf("Session %s on executor %s", cmp.Or(id.Short(s.Session), erased), s.Executor)}
	if s.Gate != "" {
		notes = append(notes, fmt.Sprintf("Gate %s, SHA-256 %s", s.Gate, s.GateHash))
	}
	return notes
}

// callEntries names the call by its number, because the steps of calls that run at once are interleaved.
func callEntries(number int, call query.TimedCall) []entry {
	summary := fmt.Sprintf("Call %d: %s, %s", number, toolName(call.Call), Verdict(call.Call))
	entries := []entry{{time: call.Time, summary: summary, quoted: input(call.Call)}}
	if !call.AskedAt.IsZero() {
		summary := fmt.Sprint("Asked for approval of call ", number)
		entries = append(entries, entry{time: call.AskedAt, summary: summary, notes: requestNotes(call.Request)})
	}
	if call.Decision != nil {
		entries = append(entries, entry{time: call.Decision.Time, summary: decision(number, call)})
	}
	if r := call.Result; r != nil {
		size := Count(r.Size, "byte")
		if input(call.Call) == erased { // The result and its size were erased with the input.
			size = erased
		} else if call.Failed {
			size = "an error of " + size
		}
		summary := fmt.Sprintf("Call %d returned %s after %s", number, size, between(call.Time, r.Time))
		entries = append(entries, entry{time: r.Time, summary: summary, quoted: r.Text})
	}
	return entries
}

func outcomeEntry(t *query.Turn) entry {
	r := t.Reply
	if r.MergedInto != "" {
		return entry{time: r.Time, summary: "Merged into " + ref(r.MergedInto) + ", which has the reply and the cost"}
	}
	summary := fmt.Sprintf("Ended: %s, cost $%.4f", r.Outcome, r.CostUSD)
	if r.CostEstimated {
		summary += " (includes an estimate)"
	}
	e := replyEntry(r, summary, true)
	if r.Stops != "" {
		e.notes = append(e.notes, "The command stops "+ref(r.Stops)+".")
	}
	for _, merged := range t.Merged {
		e.notes = append(e.notes, "This also answers "+ref(merged.Turn)+".")
	}
	return e
}

func deliveryEntry(d query.Delivery) entry {
	if d.Error != "" {
		return entry{time: d.Time, summary: "Delivery failed on " + place(d.Connector, d.Chat), quoted: d.Error}
	}
	return entry{time: d.Time, summary: "Delivered on " + place(d.Connector, d.Chat) + ", in " + Count(d.Parts, "message")}
}

func between(from, to time.Time) string { return max(0, to.Sub(from)).Round(time.Millisecond).String() }
