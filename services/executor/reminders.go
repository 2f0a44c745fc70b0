package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record"
	"github.com/openstation-dev/openstation/internal/reminder"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/stationtools"
)

const (
	// toolTimeout is how long one of the platform's tools waits for the store.
	toolTimeout = 30 * time.Second
	// schedulerChecks is how often a tool looks for a scheduler. A standby takes over within that time.
	schedulerChecks = 4

	sayToolFailed = "The reminders could not be read or stored, so the call may or may not have taken effect. " +
		"It is safe to repeat it."
)

// toolServer returns the platform's MCP server if the agent has it, and otherwise nil.
func (pl *planner) toolServer(gates *gate.Workspace, agent string) *claude.ToolServer {
	return stationtools.Server(gates, agent, pl.options.Allow, pl.options.MCPServers)
}

// agentTools tells the bridge whether an agent has the reminder tools.
func (pl *planner) agentTools(agent *pb.AgentRef) *pb.AgentTools {
	m := pl.env.Manifest.Current()
	_, known := m.Agents[agent.Name]
	return &pb.AgentTools{Reminders: known && pl.toolServer(gate.Load(pl.env.Root, m), agent.Name) != nil}
}

// runTool answers a call of one of the platform's tools.
func (t *claudeTurn) runTool(ctx context.Context, p *claude.Process, call claude.ToolRequest) {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	caller := stationtools.Caller{
		Turn: t.turn, Manifest: t.runner.manifest(), Reminders: t.assignment.store.Reminders,
		SchedulerRuns: t.schedulerRuns, Hide: t.runner.hide, Now: time.Now(),
	}
	result, err := caller.Call(ctx, call.Tool, call.Arguments)
	if refusal, ok := errors.AsType[reminder.Refusal](err); ok {
		result = string(refusal)
	} else if err != nil {
		t.log.Error("a reminder tool failed", "tool", t.loggable(call.Tool), "error", err)
		result = sayToolFailed
	}
	p.AnswerTool(call, result, err != nil)
}

// schedulerRuns reports whether a scheduler holds the leader's lease.
func (t *claudeTurn) schedulerRuns(ctx context.Context) (bool, error) {
	lease := id.Conversation(store.LeaderKey(manifest.ConnectorScheduler))
	for checks := 1; ; checks++ {
		holder, err := t.assignment.store.Leases.Holder(ctx, lease)
		if holder != "" || err != nil || checks == schedulerChecks {
			return holder != "", err
		}
		if err := backoff.Sleep(ctx, t.runner.bus.Timing.StandbyPoll); err != nil {
			return false, err
		}
	}
}

// reminderNote tells the model why a reminder's task has started. It is "" for any other turn.
func reminderNote(turn *pb.Turn) string {
	run := turn.Envelope.GetJob().GetReminder()
	if run == nil {
		return ""
	}
	audience := "a group conversation"
	if run.Origin.GetDirect() {
		audience = "their direct conversation with you"
	}
	return fmt.Sprintf("The next block is a task that %s scheduled earlier, as reminder %s. It was due on %s, and it is "+
		"now %s. Do the task now. Your reply goes to %s, and nobody is there to answer a question.",
		run.Person, id.Short(run.Id), reminder.FormatTime(reminder.InZone(run.Due.AsTime(), run.Timezone)),
		reminder.FormatTime(reminder.InZone(time.Now(), run.Timezone)), audience)
}

// usageJob returns the job that a turn's cost is listed under. All reminders share one line, because
// there can be any number of them.
func usageJob(turn *pb.Turn) string {
	if turn.Envelope.GetJob().GetReminder() != nil {
		return "reminders"
	}
	return record.About(turn).Job
}
