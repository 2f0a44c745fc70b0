package claude

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// reconnectTimeout is how long a turn waits for MCP servers that had failed.
const reconnectTimeout = 5 * time.Second

var errReconnectTimeout = errors.New("an MCP server did not reconnect in time")

// An MCPServer is the state of one server in one process.
type MCPServer struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	// Error may be empty for a server that failed, and may hold a secret.
	Error string `json:"error"`
}

// Failed reports whether claude has stopped trying to connect to the server.
func (s MCPServer) Failed() bool { return s.Status == "failed" || s.Status == "needs-auth" }

// Connecting reports whether claude is still trying to connect to the server.
func (s MCPServer) Connecting() bool { return s.Status == "pending" }

func (s MCPServer) unavailable() bool { return s.Failed() || s.Connecting() }

// mcpState holds the server states that a process last reported.
type mcpState struct {
	report func([]MCPServer) // may be nil
	// onFailure is called when the states change and a server has failed.
	onFailure func()

	mu      sync.Mutex
	known   bool
	servers []MCPServer
}

func (m *mcpState) update(servers []MCPServer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known && slices.Equal(m.servers, servers) {
		return
	}
	m.known, m.servers = true, servers
	if m.report != nil {
		m.report(servers)
	}
	if slices.ContainsFunc(servers, MCPServer.Failed) {
		m.onFailure()
	}
}

// updateFromInit reads the list in the line that begins each turn.
func (m *mcpState) updateFromInit(line []byte) {
	var out struct {
		Subtype string      `json:"subtype"`
		Servers []MCPServer `json:"mcp_servers"`
	}
	if json.Unmarshal(line, &out) == nil && out.Subtype == "init" {
		m.update(out.Servers)
	}
}

func (m *mcpState) hasNoServers() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.known && len(m.servers) == 0
}

func (m *mcpState) named(matches func(MCPServer) bool) (names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, server := range m.servers {
		if matches(server) {
			names = append(names, server.Name)
		}
	}
	return names
}

// refreshMCP asks claude for its servers' states. Without an answer the states
// stay as they are until the next turn begins.
func (p *Process) refreshMCP(ctx context.Context) {
	if p.mcp.hasNoServers() {
		return
	}
	var status struct {
		Servers []MCPServer `json:"mcpServers"`
	}
	answer, err := p.query(ctx, query{Subtype: "mcp_status"})
	if err != nil {
		return
	}
	if err := json.Unmarshal(answer, &status); err == nil {
		p.mcp.update(status.Servers)
	}
}

// ReconnectMCP retries the servers that have failed, which claude does not do by
// itself. Call it before Send. It returns at once if every server is connected.
// After an error the process must be replaced, because claude reads no message
// until a server that hangs has timed out.
func (p *Process) ReconnectMCP(ctx context.Context) error {
	if len(p.mcp.named(MCPServer.unavailable)) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, reconnectTimeout, errReconnectTimeout)
	defer cancel()
	p.refreshMCP(ctx)
	var reconnecting sync.WaitGroup
	for _, name := range p.mcp.named(MCPServer.Failed) {
		// The turn's first line of output says whether it worked.
		reconnecting.Go(func() { _, _ = p.query(ctx, query{Subtype: "mcp_reconnect", Server: name}) })
	}
	reconnecting.Wait()
	return context.Cause(ctx)
}

// notInToolName matches what claude replaces when it names a server's tools.
var notInToolName = lazy.Compile(`[^a-zA-Z0-9_-]`)

// UnavailableServer returns the name of the MCP server that a tool belongs to
// if that server is not connected, and "" otherwise.
func (p *Process) UnavailableServer(tool string) string {
	for _, name := range p.mcp.named(MCPServer.unavailable) {
		if strings.HasPrefix(tool, "mcp__"+notInToolName.ReplaceAllString(name, "_")+"__") {
			return name
		}
	}
	return ""
}
