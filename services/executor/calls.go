package executor

import (
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

const (
	// maxCalls is the number of tool calls that an outcome lists.
	maxCalls = 200
	// maxTarget is the length in bytes of a call's target in that list.
	maxTarget = 256
)

// A callLog records a turn's tool calls.
type callLog struct {
	hide    func(text string) string
	byID    map[string]*toolCall
	summary []*pb.ToolCall
}

type toolCall struct {
	call  claude.Call
	entry *pb.ToolCall
}

// entry returns a call's entry in the summary, and adds one if the call is new.
func (l *callLog) entry(call claude.Call) *pb.ToolCall {
	if known := l.byID[call.ID]; known != nil {
		return known.entry
	}
	if l.byID == nil {
		l.byID = map[string]*toolCall{}
	}
	entry := &pb.ToolCall{Tool: clip(call.Tool, maxTarget), Target: clip(l.hide(call.Target()), maxTarget)}
	if len(l.summary) < maxCalls {
		l.summary = append(l.summary, entry)
	}
	l.byID[call.ID] = &toolCall{call, entry}
	return entry
}

func (t *claudeTurn) onCall(call claude.Call) {
	entry := t.calls.entry(call)
	if !call.Nested {
		t.progress.useTool(call.ID, entry)
	}
}

func (t *claudeTurn) onReturn(end claude.Returned, p *session.Process) {
	t.progress.dropTool(end.ID)
	known := t.calls.byID[end.ID]
	if known == nil {
		return
	}
	if end.Refused {
		// No grant would help a call whose MCP server is down, so that is not a refusal.
		if server := p.UnavailableServer(known.call.Tool); server != "" {
			t.log.Warn("tool call failed because its MCP server is not connected",
				"tool", t.loggable(known.call.Tool), "server", server)
		} else {
			t.onRefusal(known.call)
		}
	}
	known.call.Input = nil // The input can be a whole file, and is no longer needed.
}

// onRefusal logs a refused call once, with the rule that would allow it. It suggests no rule for a call that an
// approver has denied, because that rule would skip the approver.
func (t *claudeTurn) onRefusal(call claude.Call) {
	entry := t.calls.entry(call)
	if entry.Refused {
		return
	}
	entry.Refused = true
	t.runner.metrics.refused.WithLabelValues(t.turn.Agent).Inc()
	var rule string
	if !t.recorded.wasDeniedByApprover(call) {
		rule = t.plan.Policy.Suggest(call.Tool, call.Input)
	}
	t.log.Warn("tool call refused", "tool", entry.Tool, "call", t.loggable(call.Target()), "allow_with", t.loggable(rule))
}

func (t *claudeTurn) loggable(text string) string { return loggable(t.runner.hide, text) }
