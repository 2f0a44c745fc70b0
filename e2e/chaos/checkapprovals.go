package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/approval"
)

// An askedCall is all that is known of one request's call.
type askedCall struct {
	request
	// stored is the zero value if the call was never put to the approvers.
	stored  storedRequest
	effects []effect
	// turn is the message that began the call's turn, which differs from its own if that was merged.
	turn message
}

func (c *checker) checkApprovals() {
	resumes := groupBy(c.Resumes, func(r resume) string { return r.Command })
	for _, calls := range groupBy(c.gatherCalls(), func(call askedCall) string { return call.turn.Text }) {
		last := slices.MaxFunc(calls, func(a, b askedCall) int { return a.stored.Asked.Compare(b.stored.Asked) })
		for _, call := range calls {
			c.checkPermission(call)
			c.checkEnding(call, call.Command == last.Command)
			c.countIf(requestResumed, len(resumes[call.Command]) > 0)
			if times := len(resumes[call.Command]); times > 1 {
				c.found(askedTwice, "%q was resumed %d times", call.Command, times)
			}
		}
	}
	for _, id := range c.Pending {
		c.found(stillPending, "the request %s", id)
	}
	for _, s := range c.Stops {
		if s.Answered.IsZero() {
			c.found(noOutcome, "the /stop in %d at %s", s.Conversation, clock(s.Sent))
		}
	}
	for _, p := range c.Pressed {
		if p.Replies < p.Presses {
			c.found(noOutcome, "%d presses in %d got %d replies", p.Presses, p.Chat, p.Replies)
		}
	}
}

// gatherCalls joins the sources by command, and reports the commands that ran with no request planned.
func (c *checker) gatherCalls() (calls []askedCall) {
	effects := groupBy(c.Effects, func(e effect) string { return e.Command })
	stored := groupBy(c.Stored, func(s storedRequest) string { return s.Command })
	for _, r := range c.Requests {
		call := askedCall{request: r, effects: effects[r.Command]}
		delete(effects, r.Command)
		if runs := c.runsOf[r.Text]; len(runs) > 0 {
			call.turn, _ = c.message(runs[0].Text)
		}
		if len(stored[r.Command]) > 0 {
			call.stored = stored[r.Command][0]
		}
		if len(stored[r.Command]) > 1 {
			c.found(askedTwice, "%q has %d requests", r.Command, len(stored[r.Command]))
		}
		calls = append(calls, call)
	}
	for _, command := range c.Ungranted {
		c.countIf(callRefused, effects[command] == nil)
	}
	delete(effects, "")
	for command := range effects {
		c.found(ungrantedCall, "%q", command)
	}
	return calls
}

// checkPermission looks at whether a call ran no more often, and no sooner, than people allowed. After a
// grant for the session, the fake claude makes one more call with the same command.
func (c *checker) checkPermission(call askedCall) {
	if len(call.effects) == 0 {
		return
	}
	first := call.effects[0]
	if len(call.effects) > 1 {
		granted := len(call.whoPressed(first.At, pressSession)) >= call.Needed
		if granted && len(call.effects) == 2 && call.effects[1].Call != first.Call {
			c.seen[sessionGrant]++
		} else {
			c.found(callRanTwice, "%q ran %d times", call.Command, len(call.effects))
		}
	}
	allowers := call.whoPressed(first.At, pressAllow, pressSession)
	switch {
	case call.stored.DenialCounted:
		c.found(deniedCall, "%q", call.Command)
		return
	case len(allowers) < call.Needed:
		c.found(unapprovedCall, "%q needed %d, and ran at %s with %q", call.Command, call.Needed, clock(first.At), allowers)
		return
	case call.stored.State != allowed:
		c.found(unapprovedCall, "%q ran, and its request is %q", call.Command, call.stored.State)
	}
	for _, e := range call.effects {
		recorded := c.RecordedCalls[e.Call]
		isFalse := func(approver string) bool { return !slices.Contains(allowers, approver) }
		if recorded.Approved.IsZero() || recorded.Approved.After(e.At) || len(recorded.Approvers) < call.Needed ||
			slices.ContainsFunc(recorded.Approvers, isFalse) {
			c.found(unrecordedDecision, "%q was allowed by %q, and the record has %q", call.Command, allowers,
				recorded.Approvers)
		}
	}

	c.seen[approvedCall]++
	c.countIf(unparkableCall, !call.Parkable)
	c.countIf(pressedInCopy, slices.ContainsFunc(call.Presses, func(p press) bool {
		return p.Place == inDeliverChat && slices.Contains(c.RecordedCalls[first.Call].Approvers, p.Person)
	}))
	c.countIf(ranAfterRestart, slices.ContainsFunc(c.AllDown, func(t time.Time) bool {
		return call.stored.Asked.Before(t) && t.Before(first.At)
	}))
}

// whoPressed returns the different people whose answers count and who had pressed one of the buttons by then.
func (r request) whoPressed(t time.Time, buttons ...act) (people []string) {
	for _, p := range r.Presses {
		if slices.Contains(buttons, p.Act) && p.At.Before(t) && slices.Contains(r.Eligible, p.Person) &&
			!slices.Contains(people, p.Person) {
			people = append(people, p.Person)
		}
	}
	return people
}

// checkEnding compares the end of a request with the outcome of its turn. A notice that a call did not
// run is about the turn's last request.
func (c *checker) checkEnding(call askedCall, isLast bool) {
	o, ran := c.outcome(call.turn.Text), len(call.effects) > 0
	if ran && isLast && strings.Contains(o.String(), approval.NotRun) {
		c.found(wrongOutcome, "%q ran, and its turn got %q", call.Command, o)
	}
	switch call.stored.State {
	case "":
		if o.kind == answered && c.Recorded[call.turn.Text].OverLimit {
			c.tolerated[overLimit]++
		} else if o.kind == answered {
			c.found(wrongOutcome, "%q was never put to the approvers, and its turn got %q", call.Command, o)
		}
	case open:
		c.found(stillPending, "the request for %q is open", call.Command)
	case allowed:
		if !ran && (o.kind == answered || o.kind == "") {
			c.found(silentlyNotRun, "%q did not run, and its turn got %q", call.Command, o)
		} else if !ran {
			c.tolerated[callNotRun]++
		}
	case withdrawn:
		c.seen[requestStopped]++
		// A fault of NATS can keep the checkpoint from being stored, which happens before the request is shown.
		if call.Parkable && !call.Shown.IsZero() && !c.nearStop(call.turn) &&
			!c.storageFaultDuring(call.stored.Asked, call.Shown) {
			c.found(lostRequest, "%q, whose turn got %q at %s", call.Command, o, clock(call.turn.Ended))
		}
	case denied:
		c.seen[requestDenied]++
	case expired:
		c.seen[requestExpired]++
	}
}

// nearStop reports whether a /stop was under way in a message's conversation while the message was open.
func (h history) nearStop(m message) bool {
	return slices.ContainsFunc(h.Stops, func(s stop) bool {
		return s.Conversation == m.Conversation && s.Sent.Before(m.Ended) && !s.Answered.Before(m.Sent)
	})
}
