package query

import (
	"slices"

	"github.com/openstation-dev/openstation/internal/store"
)

// A View is the part of the record that someone may see. Its methods return nothing else, so a caller need not
// filter their results. What a view lacks looks exactly like what the record lacks.
type View struct {
	reader Reader
	all    bool
	person string
}

// ViewAll returns the view of an admin or the operator.
func (r Reader) ViewAll() View { return View{reader: r, all: true} }

// ViewOf returns the view of a person who is no admin. It has the turns that the person started, and the calls
// that they were asked to approve. It never has someone else's turn, even in a group where both wrote.
func (r Reader) ViewOf(person string) View { return View{reader: r, person: person} }

// has reports whether the view has a person's turns.
func (v View) has(person string) bool { return v.all || person != "" && person == v.person }

// rowFilter is has for the index. The index has only hashes, so the events must be checked too.
func (v View) rowFilter() func(store.Row) bool {
	key := store.NameKey(v.person)
	return func(row store.Row) bool { return v.all || key != 0 && row.Person == key }
}

// restrict returns what the view may show of a turn that it has. It lists the fields that stay, so that a new
// field is hidden unless it is added here.
func (v View) restrict(t *Turn) *Turn {
	if v.all {
		return t
	}
	kept := &Turn{
		ID: t.ID, Conversation: t.Conversation, Connector: t.Connector, Chat: t.Chat, Person: t.Person,
		Sender: t.Sender, Agent: t.Agent, Job: t.Job, Heard: t.Heard, began: t.began,
		Merged: v.restrictLinks(t.Merged), StoppedBy: v.restrictLinks(t.StoppedBy),
	}
	if m := t.Message; m != nil {
		kept.Message = &Message{
			Time: m.Time, SenderName: m.SenderName, Direct: m.Direct, Text: m.Text, TextOmitted: m.TextOmitted,
			Quote: m.Quote, Attachments: m.Attachments, Command: m.Command, Edits: m.Edits, Pressed: m.Pressed,
		}
	}
	if t.Handler != nil {
		kept.Handler = &Handler{Time: t.Handler.Time, Number: t.Handler.Number}
	}
	if t.Start != nil {
		kept.Start = &Start{Time: t.Start.Time}
	}
	for _, resume := range t.Resumes {
		kept.Resumes = append(kept.Resumes, Start{Time: resume.Time})
	}
	for _, call := range t.Calls {
		kept.Calls = append(kept.Calls, v.restrictCall(call))
	}
	if r := t.Reply; r != nil {
		kept.Reply = &Reply{
			Time: r.Time, Outcome: r.Outcome, Text: r.Text, TextOmitted: r.TextOmitted, Buttons: r.Buttons,
			Files: r.Files, CostUSD: r.CostUSD, CostEstimated: r.CostEstimated, MergedInto: r.MergedInto,
			Earlier: slices.DeleteFunc(r.Earlier, func(p Passage) bool { return p.Narration }),
		}
	}
	for _, d := range t.Deliveries {
		delivery := Delivery{Time: d.Time, Connector: d.Connector, Parts: d.Parts}
		if d.Error != "" {
			delivery.Error = "an admin can see why"
		}
		kept.Deliveries = append(kept.Deliveries, delivery)
	}
	return kept
}

// restrictLinks leaves only the time of a link to someone else's turn.
func (v View) restrictLinks(links []Link) (kept []Link) {
	for _, link := range links {
		if !v.has(link.Person) {
			link = Link{Time: link.Time}
		}
		kept = append(kept, link)
	}
	return kept
}

func (v View) wasAsked(call TimedCall) bool {
	return call.Request != nil && v.person != "" && slices.Contains(call.Request.Approvers, v.person)
}

// restrictCall removes a call's result, and its input unless the person was asked to approve it.
func (v View) restrictCall(c TimedCall) TimedCall {
	if v.all {
		return c
	}
	kept := TimedCall{Time: c.Time, AskedAt: c.AskedAt, Call: Call{
		ID: c.ID, Tool: c.Tool, Verdict: c.Verdict, Approver: c.Approver, CoApprovers: c.CoApprovers,
		Request: c.Request, Waiting: c.Waiting, Subagent: c.Subagent, Failed: c.Failed, Unfinished: c.Unfinished,
	}}
	if d := c.Decision; d != nil {
		kept.Decision = &Decision{Time: d.Time, Allowed: d.Allowed, ForSession: d.ForSession}
	}
	if c.Result != nil {
		kept.Result = &Result{Time: c.Result.Time}
	}
	if v.wasAsked(c) { // A reason can repeat the input, so it has the same readers.
		kept.Input, kept.InputIncomplete, kept.Reason, kept.Decision = c.Input, c.InputIncomplete, c.Reason, c.Decision
	}
	return kept
}
