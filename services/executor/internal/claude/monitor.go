package claude

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
)

const (
	defaultMonitorInterval = 15 * time.Second
	// connectingInterval applies while an MCP server is still connecting.
	connectingInterval = time.Second
)

// An Observer is told what a process finds out while it runs. Each function
// may be nil, and none may block.
type Observer struct {
	// Secret receives each credential of the process's login.
	Secret func(value string)
	// MCPServers receives all of the process's servers whenever one changes state.
	MCPServers func([]MCPServer)
	// Refused receives what the sandbox refuses, until OnSandboxRefusal replaces it.
	Refused func(sandbox.Refusal)
}

// monitor checks a process in the background until it ends, so that no turn
// waits for these checks. It ends the process if a managed policy that arrived
// after the launch overrides the gate.
func (p *Process) monitor() {
	ctx := context.Background() // A query ends when the process does.
	settingsDue := time.NewTicker(cmp.Or(p.plan.MonitorInterval, defaultMonitorInterval))
	defer settingsDue.Stop()
	for {
		p.refreshMCP(ctx)
		var connecting <-chan time.Time
		if len(p.mcp.named(MCPServer.Connecting)) > 0 {
			connecting = time.After(connectingInterval)
		}
		select {
		case <-connecting:
		case <-p.turnEnded:
		case <-settingsDue.C:
			answer, err := p.query(ctx, query{Subtype: "get_settings"})
			if err == nil && errors.Is(checkSettings(answer, p.plan.Policy.Settings), ErrPolicy) {
				p.Close()
			}
		case <-p.tree.Done():
			return
		}
	}
}

// observe updates what the process knows about itself from a line of output.
func (p *Process) observe(out *output, line []byte) {
	p.helperKeys.collect() // The line may hold a new key.
	p.sandbox.observe(out, line)
	switch out.Type {
	case "control_response":
		p.queries.deliver(parseQueryReply(line))
	case "system":
		p.mcp.updateFromInit(line)
	case "result":
		select {
		case p.turnEnded <- struct{}{}:
		default:
		}
	}
}
