// Package approval holds what the services share about an approval request: who may answer it, when it is
// decided, how it reads, and how to wait for it.
//
// An executor makes a request and stores it. The bridge sends its copies and counts the answers. The
// executor, or the turnrunner if the turn is parked, waits until the request is closed.
package approval

import (
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Refusal says why an answer was not counted. Its text is for the person who answered.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The reasons for which an answer is not counted.
const (
	ErrClosed      Refusal = "That request is no longer open."
	ErrNotApprover Refusal = "Only an approver can answer that request."
	ErrElsewhere   Refusal = "Only an approver, in the conversation where it was asked, can answer that request."
	ErrOwnRequest  Refusal = "You made that request, so another approver has to answer it."
	ErrRepeated    Refusal = "You have already allowed that request, and it needs another approver."
	ErrOnlyOnce    Refusal = "That call can only be allowed once, and not for the session."
)

// IsOpen reports whether a request has been neither decided nor withdrawn. It is false for nil.
func IsOpen(r *pb.ApprovalRequest) bool { return r.GetState() == pb.ApprovalState_APPROVAL_STATE_OPEN }

// Eligible returns the people whose answers count for a turn's calls. The operator is one of them only in
// the operator's own turn, and not while viewing the console as someone else.
func Eligible(m *manifest.Manifest, turn *pb.Turn) []string {
	agent := m.Agents[turn.Agent]
	people := slices.DeleteFunc(slices.Clone(agent.Approvers), func(person string) bool {
		return person == manifest.Operator || person == turn.Person && !agent.Approval.Self
	})
	isOperators := turn.Person == manifest.Operator && turn.Envelope.GetViewingAs() == ""
	if isOperators && agent.Approval.Self && len(agent.Approvers) > 0 {
		people = append(people, manifest.Operator)
	}
	return people
}

// Needed returns how many different approvers must allow a request's call.
func Needed(m *manifest.Manifest, r *pb.ApprovalRequest) int {
	return max(int(r.Needed), m.Agents[r.Turn.Agent].Approval.Needed)
}

// mayAnswer returns nil if a person's answer counts under the present manifest.
func mayAnswer(m *manifest.Manifest, r *pb.ApprovalRequest, person string) error {
	agent := m.Agents[r.Turn.Agent]
	own := person != "" && person == r.Turn.Person
	ownCounts := r.Self && agent.Approval.Self
	switch {
	case own && !ownCounts && (person == manifest.Operator || slices.Contains(agent.Approvers, person)):
		return ErrOwnRequest
	case slices.Contains(Eligible(m, r.Turn), person):
		return nil
	}
	return ErrNotApprover
}

// Allowers returns the people who have allowed a request's call and whose answers still count.
func Allowers(m *manifest.Manifest, r *pb.ApprovalRequest) (people []string) {
	for _, answer := range r.Answers {
		if answer.Decision != pb.Decision_DECISION_DENY && mayAnswer(m, r, answer.Person) == nil {
			people = append(people, answer.Person)
		}
	}
	return people
}

// ForSession reports whether everyone who answered chose to allow the call for the session.
func ForSession(r *pb.ApprovalRequest) bool {
	once := func(a *pb.Answer) bool { return a.Decision != pb.Decision_DECISION_ALLOW_SESSION }
	return len(r.Answers) > 0 && !slices.ContainsFunc(r.Answers, once)
}

// count adds an answer that was sent in a conversation, and closes the request if that decides it. It
// returns a Refusal, and changes nothing, if the answer does not count.
func count(m *manifest.Manifest, r *pb.ApprovalRequest, answer *pb.Answer, from id.Conversation, now time.Time) error {
	if !IsOpen(r) || !now.Before(r.Expires.AsTime()) {
		return ErrClosed
	}
	if err := mayAnswer(m, r, answer.Person); err != nil {
		return err
	}
	allows := answer.Decision != pb.Decision_DECISION_DENY
	mayRemember := r.Remember && m.Agents[r.Turn.Agent].Approval.Remember
	switch {
	case !answersFrom(m, r, answer.Person, from):
		return ErrElsewhere
	case allows && slices.Contains(Allowers(m, r), answer.Person):
		return ErrRepeated
	case answer.Decision == pb.Decision_DECISION_ALLOW_SESSION && !mayRemember:
		return ErrOnlyOnce
	}
	// An answer that has stopped counting is dropped, so that the decision does not name its approver.
	r.Answers = slices.DeleteFunc(r.Answers, func(old *pb.Answer) bool { return mayAnswer(m, r, old.Person) != nil })
	r.Answers = append(r.Answers, answer)
	missing := Needed(m, r) - len(Allowers(m, r))
	switch {
	case !allows:
		r.State = pb.ApprovalState_APPROVAL_STATE_DENIED
	case missing <= 0:
		r.State = pb.ApprovalState_APPROVAL_STATE_ALLOWED
	default:
		answer.Missing = int32(missing)
	}
	return nil
}
