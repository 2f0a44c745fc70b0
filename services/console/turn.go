package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/cli/recordtext"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
)

// deliveryWait is how long after its outcome a turn's page waits for the delivery. Some turns have none.
const deliveryWait = time.Minute

// turnView is the data of one turn's page.
type turnView struct {
	shownTurn
	Admin bool
	Steps []timelineStep
}

// A timelineStep is one entry of a turn's timeline. Kind selects how the template shows it.
type timelineStep struct {
	Kind, Title, Icon, Tone string
	Time                    time.Time
	// Key stays the same while the timeline grows.
	Key string
	// Code is shown as it is, and Link is another turn.
	Code string
	Link id.Turn

	Start *query.Start
	Heard *query.Heard
	Call  *shownCall
}

func (c *console) turnPage(r *request) (page, error) {
	prefix, err := query.ParsePrefix(r.PathValue("id"))
	if err != nil {
		return page{}, errNotFound()
	}
	t, err := c.recordOf(r).Turn(r.Context(), prefix)
	if _, ambiguous := errors.AsType[*query.AmbiguousError](err); ambiguous {
		return page{}, fail(http.StatusBadRequest, "Several turns start with these digits. Give more of the turn's id.")
	} else if errors.Is(err, query.ErrNotFound) {
		return page{}, errNotFound()
	} else if err != nil {
		return page{}, err
	}
	view := turnView{shownTurn: shownTurn{t}, Admin: r.viewer.Admin, Steps: timelineOf(t)}
	return page{
		template: "turn", title: "Turn " + view.Ref(), section: "/turns", data: view, regions: []string{"turn"},
		final: t.Reply != nil && (len(t.Deliveries) > 0 || time.Since(t.Reply.Time) > deliveryWait),
	}, nil
}

// timelineOf returns a turn's steps in order. The message is always first, although the bridge's write can be
// stored after the executor's.
func timelineOf(t *query.Turn) (steps []timelineStep) {
	add := func(step timelineStep) {
		step.Key = fmt.Sprint(step.Kind, "-", step.Time.UnixNano())
		steps = append(steps, step)
	}
	if h := t.Handler; h != nil {
		title := fmt.Sprint("Given to inbound handler ", h.Number)
		if h.Number == 0 {
			title = "Ran the schedule's when program"
		}
		add(timelineStep{Time: h.Time, Title: title, Icon: "tool", Code: escape.Line(strings.Join(h.Command, " "))})
	}
	if s := t.Start; s != nil {
		title := "Started"
		if t.Message != nil {
			title += " after waiting " + formatDuration(max(0, s.Time.Sub(t.Message.Time)))
		}
		add(timelineStep{Time: s.Time, Title: title, Icon: "play", Start: s})
	}
	for _, heard := range t.Heard {
		title := fmt.Sprint("Transcript of attachment ", heard.Attachment)
		add(timelineStep{Time: heard.Time, Title: title, Icon: "file", Heard: &heard})
	}
	for _, resume := range t.Resumes {
		add(timelineStep{Time: resume.Time, Title: "Resumed", Icon: "play", Start: &resume})
	}
	for _, call := range t.Calls {
		shown := &shownCall{call}
		add(timelineStep{Time: call.Time, Title: escape.Line(call.Tool), Icon: "tool", Tone: shown.State().Tone, Call: shown})
	}
	for _, merged := range t.Merged {
		add(timelineStep{Time: merged.Time, Title: "Also answered a later message", Icon: "plus", Link: merged.Turn})
	}
	for _, stop := range t.StoppedBy {
		title := "Told to stop by " + cmp.Or(stop.Person, "someone else")
		add(timelineStep{Time: stop.Time, Title: title, Icon: "stop", Link: stop.Turn})
	}
	if r := t.Reply; r != nil && r.MergedInto != "" {
		title := "Merged into another turn, which has the reply and the cost"
		add(timelineStep{Time: r.Time, Title: title, Icon: "right", Link: r.MergedInto})
	} else if r != nil {
		end := shownTurn{t}.Outcome()
		add(timelineStep{Kind: "reply", Time: r.Time, Title: end.Label, Icon: "agents", Tone: end.Tone, Link: r.Stops})
	}
	for _, d := range t.Deliveries {
		title := fmt.Sprintf("Delivered on %s, in %s", d.Connector, recordtext.Count(d.Parts, "message"))
		step := timelineStep{Time: d.Time, Title: title, Icon: "check", Tone: "good"}
		if d.Error != "" {
			step.Title, step.Icon, step.Tone = "Delivery failed on "+d.Connector, "warning", "bad"
			step.Code = escape.Line(d.Error)
		}
		add(step)
	}
	slices.SortStableFunc(steps, func(a, b timelineStep) int { return a.Time.Compare(b.Time) })
	if m := t.Message; m != nil {
		first := timelineStep{Kind: "message", Key: "message", Time: m.Time, Title: "Received", Icon: "chat"}
		switch {
		case t.Answers != nil:
			first.Title, first.Link = "Received the answer to an approval request", t.Answers.Turn
		case m.Pressed:
			first.Title = "Received the press of a button"
		case m.Edits != "":
			first.Title, first.Link = "Received an edit of an earlier message", m.Edits
		}
		steps = slices.Insert(steps, 0, first)
	}
	return steps
}

// State is the outcome, or what the turn is doing as far as the record shows.
func (v turnView) State() stateBadge {
	switch {
	case v.Reply != nil:
		return v.Outcome()
	case slices.ContainsFunc(v.Calls, func(call query.TimedCall) bool { return call.Waiting }):
		return stateBadge{"Waiting for approval", "warn active"}
	case v.Start == nil && v.Handler == nil:
		return stateBadge{"Waiting", "info active"}
	}
	return stateBadge{"Running", "info active"}
}

// Route returns the number of the route that took the message, or zero.
func (v turnView) Route() int32 {
	if v.Start != nil {
		return v.Start.Route
	} else if v.Message != nil {
		return v.Message.Route
	}
	return 0
}

// Took is the time from the message to its outcome. The turn must have both.
func (v turnView) Took() time.Duration { return max(0, v.Reply.Time.Sub(v.Message.Time)) }

// ConversationPath returns the address of the conversation's page that ends with this turn.
func (v turnView) ConversationPath() string {
	return fmt.Sprintf("/conversations/%s?%s=%s#turn-%s",
		v.Conversation, beforeParameter, query.CursorAfter(v.Message.Time), v.ID)
}

// A shownCall gives templates a tool call, and the words that describe it.
type shownCall struct{ query.TimedCall }

// State is the call's verdict.
func (c shownCall) State() stateBadge {
	switch {
	case c.Waiting:
		return stateBadge{"Waiting for approval", "warn active"}
	case c.Verdict == query.Allowed, c.Verdict == query.Approved:
		return stateBadge{outcomeLabel(string(c.Verdict)), "good"}
	}
	return stateBadge{outcomeLabel(string(c.Verdict)), "bad"}
}

// Approval says who was asked and who decided. It is empty if the gate alone decided.
func (c shownCall) Approval() string {
	if c.Request == nil && c.Decision == nil {
		return ""
	}
	call := c.Call
	call.Unfinished, call.Failed = false, false // The page says these elsewhere.
	text := recordtext.Verdict(call)
	text = strings.ToUpper(text[:1]) + text[1:]
	if d := c.Decision; d != nil && d.ForSession {
		text += " for the session"
	}
	if c.Decision != nil && !c.AskedAt.IsZero() {
		text += ", after " + formatDuration(max(0, c.Decision.Time.Sub(c.AskedAt)))
	}
	if c.Verdict == query.Refused && c.Reason != "" {
		text += ". The agent was told: " + c.Reason // A reason's "you" is the agent, and not the reader.
	}
	if c.Request != nil && !c.Waiting {
		text += ". The request went to " + recordtext.WhoWasAsked(c.Request)
	}
	return escape.Line(strings.TrimSuffix(text, ".")) + "."
}

// IsErased reports whether forget has removed the input and the result.
func (c shownCall) IsErased() bool { return string(c.Input) == "null" }

// VisibleInput returns the input as indented JSON, in which no character is hidden.
func (c shownCall) VisibleInput() string {
	var indented bytes.Buffer
	_ = json.Indent(&indented, c.Input, "", "  ") // Package query returns only valid JSON.
	return escape.JSONExactly(indented.String())
}

// IsLong reports whether the input would push the rest of the timeline out of sight.
func (c shownCall) IsLong() bool { return len(c.Input) > 1500 }

// VisibleResult returns the recorded start of the result, in which no character is hidden.
func (c shownCall) VisibleResult() string { return strings.Join(escape.Lines(c.Result.Text), "\n") }

// ResultSize returns the length in bytes of the whole result.
func (c shownCall) ResultSize() uint64 { return uint64(max(c.Result.Size, 0)) }

// IsResultCut reports whether the record has only the start of the result.
func (c shownCall) IsResultCut() bool { return int64(len(c.Result.Text)) < c.Result.Size }

// Took is the time from the call to its result. The call must have one.
func (c shownCall) Took() time.Duration { return max(0, c.Result.Time.Sub(c.Time)) }
