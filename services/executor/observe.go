package executor

import (
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

// observe updates the turn's answer, progress and tool calls from an event.
func (t *claudeTurn) observe(event claude.Event, p *session.Process) {
	t.seen.answer.Add(event)
	switch event := event.(type) {
	case claude.MessageStarted:
		t.seen.modelAnswered = true
		t.seen.lastLine, t.seen.writing, t.seen.callsInMessage = "", true, 0
		t.progress.newMessage()
		t.progress.setRetrying(false)
	case claude.TextBlock:
		t.seen.modelAnswered = true
		t.seen.lastLine = event.Line
	case claude.MessageEnded:
		t.seen.writing = false
	case claude.Prompted:
		t.seen.lastLine = ""
	case claude.Wrote:
		t.progress.write(event.Text)
	case claude.Call:
		t.seen.modelAnswered = true
		t.progress.setRetrying(false)
		t.onCall(event)
		if !event.Nested {
			t.seen.lastCall = event
			t.seen.callsInMessage++
		}
	case claude.Returned:
		t.onReturn(event, p)
	case claude.Retrying:
		t.log.Warn("a request to the model failed", "error", event.Err, "retry_in", event.Delay)
		t.seen.writing = false
		t.progress.setRetrying(true)
	case claude.LimitReached:
		t.seen.usageLimit = &event
	case claude.APIFailure:
		t.seen.apiFailure, t.seen.writing = event.Code, false
	case claude.Compacted:
		t.seen.compacted = true
	}
}

// handleResult records the turn's refusals, and returns its error. An
// interrupted turn fails even if the result is a success. The failure stops the
// process, in which the interrupt could otherwise hit the next turn.
func (t *claudeTurn) handleResult(result claude.Result, interrupted error) error {
	for _, call := range result.Refused {
		t.onRefusal(call)
	}
	switch {
	case interrupted != nil:
		return interrupted
	case result.Err != nil:
		result.Err.Code = t.seen.apiFailure
		return result.Err
	case result.Text != "" && !t.seen.modelAnswered:
		// A hook blocked the message, and the text is its command line and stderr.
		return &claude.TurnError{Reason: claude.ReasonHook, Detail: result.Text}
	}
	return nil
}
