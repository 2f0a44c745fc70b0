package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/openstation-dev/openstation/internal/record"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
)

const (
	// refusalNoRecord is what the model is told.
	refusalNoRecord = "This call did not run, because OpenStation could not write it to its record."
	sayUnrecorded   = "Claude Code ran a tool before I could record the call, so I stopped, and " + workMayBeDone + "."
)

var errHookSkipped = errors.New("claude ran a tool without calling the PreToolUse hook that records it")

// runIfRecorded lets a held call go on to the gate once the record has it, and refuses the call otherwise.
// A turn that has ended or lost its lease gives no answer, which also keeps the call from running.
func (t *claudeTurn) runIfRecorded(ctx context.Context, p *claude.Process, call claude.BeforeCall, held *recordedCall) {
	err := held.write.Wait(ctx)
	switch {
	case ctx.Err() != nil || t.lease.Err() != nil:
	case err != nil:
		t.log.Error("refused a tool call that could not be recorded", "tool", t.loggable(call.Tool), "error", err)
		p.Refuse(call, refusalNoRecord)
	default:
		t.recorded.release(held)
		p.Proceed(call)
	}
}

// A callRecorder writes a turn's tool calls to the record. It is safe for concurrent use.
//
// Claude reports most calls twice, in either order: in the model's message, and through the hook that
// runs before the call. The first report is recorded, and the hook is answered once that is stored.
type callRecorder struct {
	assignment *assignment

	mu    sync.Mutex
	open  map[string]*recordedCall // by claude's id
	count map[string]int           // how many calls have had each of claude's ids
	all   []*recordedCall
	// denied holds claude's ids of the calls that an approver has denied.
	denied []string
}

type recordedCall struct {
	// id is claude's, with a suffix if the model has used that id before in this turn.
	id    string
	write *record.Write

	announced, held, released, asked, returned bool
	decision                                   pb.Decision
}

func newCallRecorder(a *assignment) *callRecorder {
	return &callRecorder{assignment: a, open: map[string]*recordedCall{}, count: map[string]int{}}
}

// announce records a call that is in the model's message.
func (r *callRecorder) announce(call claude.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.open[call.ID]
	if c == nil || c.announced {
		c = r.add(call)
	}
	c.announced = true
}

// hold records a call that waits for the hook's answer.
func (r *callRecorder) hold(call claude.Call) *recordedCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.open[call.ID]
	if c == nil || c.held {
		c = r.add(call)
	}
	c.held = true
	return c
}

// release notes that a held call goes on to the gate.
func (r *callRecorder) release(c *recordedCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.released = true
}

// restore records the call at which a parked turn continues, under the id that it had then.
func (r *callRecorder) restore(call claude.Call, recordedID string) *recordedCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count[call.ID]++
	c := r.addAs(call, recordedID)
	c.announced, c.held, c.asked = true, true, true
	return c
}

// idOf returns the id that the record has for a call that has not returned.
func (r *callRecorder) idOf(call claude.Call) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.open[call.ID]; c != nil {
		return c.id
	}
	return call.ID
}

// countOpen returns how many calls have not returned.
func (r *callRecorder) countOpen() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.open)
}

func (r *callRecorder) add(call claude.Call) *recordedCall {
	if r.count[call.ID]++; r.count[call.ID] > 1 {
		return r.addAs(call, fmt.Sprintf("%s#%d", call.ID, r.count[call.ID]))
	}
	return r.addAs(call, call.ID)
}

func (r *callRecorder) addAs(call claude.Call, recordedID string) *recordedCall {
	c := &recordedCall{id: recordedID}
	event := record.About(r.assignment.turn)
	event.Kind = &pb.Event_Called{Called: &pb.Called{
		Call: c.id, Tool: call.Tool, Input: call.Input, Subagent: call.Nested,
	}}
	c.write = r.assignment.recorder.Record(event)
	r.open[call.ID], r.all = c, append(r.all, c)
	return c
}

// asked records that a call was put to the approvers.
func (r *callRecorder) asked(call claude.Call, request *pb.ApprovalRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.open[call.ID]; c != nil {
		c.asked = true
		event := record.About(r.assignment.turn)
		event.Kind = &pb.Event_Asked{Asked: &pb.Asked{
			Call: c.id, Request: request.Id, Approvers: request.Approvers, Needed: request.Needed, Expires: request.Expires,
		}}
		r.assignment.recorder.Record(event)
	}
}

// Decided implements decision.Recorder.
func (r *callRecorder) Decided(ctx context.Context, call claude.Call, decided *pb.Decided) error {
	r.mu.Lock()
	c := r.open[call.ID]
	r.mu.Unlock()
	if c == nil {
		return errors.New("the call has already ended")
	}
	event := record.About(r.assignment.turn)
	decided.Call, event.Kind = c.id, &pb.Event_Decided{Decided: decided}
	if err := r.assignment.recorder.Record(event).Wait(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c.decision = decided.Decision
	if decided.Decision == pb.Decision_DECISION_DENY && decided.Approver != "" {
		r.denied = append(r.denied, call.ID)
	}
	return nil
}

func (r *callRecorder) wasDeniedByApprover(call claude.Call) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.denied, call.ID)
}

// end records a call's result. It fails if the call ran although it was never released.
func (r *callRecorder) end(end claude.Returned) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.open[end.ID]
	if c == nil {
		return nil
	}
	delete(r.open, end.ID)
	skipped := !c.released && !end.Refused && !end.Failed
	ran := skipped || c.released && !end.Refused
	r.recordReturn(c, ran, &pb.Returned{Result: end.Text, ResultSize: int64(len(end.Text)), Failed: end.Failed})
	if skipped {
		return fail(sayUnrecorded, errHookSkipped)
	}
	return nil
}

// endAll records the calls that have no result as unfinished.
func (r *callRecorder) endAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.all {
		if !c.returned {
			r.recordReturn(c, c.released, &pb.Returned{Unfinished: true})
		}
	}
	clear(r.open)
	r.all = nil
}

// recordReturn adds the verdict to a call's end and sends it. MayHaveRun is false if claude is
// known not to have run the call.
func (r *callRecorder) recordReturn(c *recordedCall, mayHaveRun bool, returned *pb.Returned) {
	c.returned = true
	approved := c.decision == pb.Decision_DECISION_ALLOW_ONCE || c.decision == pb.Decision_DECISION_ALLOW_SESSION
	switch {
	case approved && mayHaveRun:
		returned.Verdict = pb.CallVerdict_CALL_VERDICT_APPROVED
	case c.asked && !approved:
		returned.Verdict = pb.CallVerdict_CALL_VERDICT_DENIED
	case !mayHaveRun || c.decision == pb.Decision_DECISION_DENY:
		returned.Verdict = pb.CallVerdict_CALL_VERDICT_REFUSED
	default:
		returned.Verdict = pb.CallVerdict_CALL_VERDICT_ALLOWED
	}
	event := record.About(r.assignment.turn)
	returned.Call, event.Kind = c.id, &pb.Event_Returned{Returned: returned}
	r.assignment.recorder.Record(event)
}
