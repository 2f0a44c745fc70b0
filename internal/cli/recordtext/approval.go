package recordtext

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/record/query"
)

// Verdict describes how a call ended, or what it waits for, in a few words.
func Verdict(call query.Call) string {
	text := string(call.Verdict)
	switch {
	case call.Waiting:
		return "waiting for " + WhoWasAsked(call.Request)
	case call.Approver != "" && call.Verdict == query.Refused:
		text += " after approval by " + deciders(call) // The gate was changed while the call waited.
	case call.Approver != "":
		text += " by " + deciders(call)
	case call.Verdict == query.Approved:
		text += " earlier"
	case call.Verdict == query.Denied && call.Reason != "":
		return text + " (" + call.Reason + ")"
	}
	if call.Unfinished {
		text += ", unfinished"
	} else if call.Failed && (call.Verdict == query.Allowed || call.Verdict == query.Approved) {
		text += ", failed"
	}
	return text
}

// deciders names everyone who allowed a call, or the one who denied it.
func deciders(call query.Call) string {
	return joinNames(append(slices.Clone(call.CoApprovers), call.Approver), "and")
}

// WhoWasAsked names a request's approvers, and says how many of them had to allow the call.
func WhoWasAsked(r *query.Request) string {
	switch needed := int(r.Needed); {
	case needed <= 1:
		return joinNames(r.Approvers, "or")
	case needed == len(r.Approvers):
		return joinNames(r.Approvers, "and")
	default:
		return fmt.Sprintf("any %d of %s", needed, joinNames(r.Approvers, "and"))
	}
}

func joinNames(names []string, conjunction string) string {
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}

func requestNotes(r *query.Request) []string {
	if r == nil {
		return nil
	}
	return []string{fmt.Sprintf("Request %s to %s, open until %s", r.ID, WhoWasAsked(r), r.Expires.Format(time.DateTime))}
}

func decision(number int, call query.TimedCall) string {
	who, d := deciders(call.Call), call.Decision
	switch {
	case who == "" && d.Allowed:
		return fmt.Sprintf("Call %d was already allowed for the session", number)
	case who == "":
		return fmt.Sprintf("Call %d was not allowed: %s", number, cmp.Or(d.Reason, "no approver answered"))
	case !d.Allowed:
		return fmt.Sprintf("%s denied call %d", who, number)
	case d.ForSession && call.AskedAt.IsZero():
		return fmt.Sprintf("%s had already allowed call %d for the session", who, number)
	case d.ForSession:
		return fmt.Sprintf("%s allowed call %d for the session", who, number)
	}
	return fmt.Sprintf("%s allowed call %d once", who, number)
}
