package openstation

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/services/executor"
)

// A ToolSurface gives agents tools that the workspace's own files do not. It is
// an [MCPToolSurface] or a [CLIToolSurface]. A gate's deny rules still win.
type ToolSurface interface {
	addTo(*executor.Options) error
}

// An MCPToolSurface adds an MCP server and grants its tools. Set Command for a
// server on standard input and output, or URL for one over HTTP.
type MCPToolSurface struct {
	// Name is the server's name in its tools' names: mcp__<Name>__<tool>.
	Name string

	Command string
	Args    []string
	Env     map[string]string

	URL     string
	Headers map[string]string

	// Tools limits the grant to these tools. Empty grants them all.
	Tools []string
}

// A CLIToolSurface grants one command line, with any arguments after it.
type CLIToolSurface struct {
	// Command is the start of the line, such as "python3 tools/stats.py".
	Command string
}

// mcpServer is a server's entry as .mcp.json spells it.
type mcpServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

var mcpName = lazy.Compile(`^[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*$`)

func (s MCPToolSurface) addTo(o *executor.Options) (err error) {
	for _, name := range append([]string{s.Name}, s.Tools...) {
		if !mcpName.MatchString(name) {
			return fmt.Errorf("%q is no name for an MCP server or tool: use letters, digits, - and single _", name)
		}
	}
	if (s.Command == "") == (s.URL == "") {
		return fmt.Errorf("MCP server %q needs either a Command or a URL", s.Name)
	}
	if o.MCPServers[s.Name] != nil {
		return fmt.Errorf("two MCP servers are named %q", s.Name)
	}
	server := mcpServer{Type: "stdio", Command: s.Command, Args: s.Args, Env: s.Env}
	if s.URL != "" {
		server = mcpServer{Type: "http", URL: s.URL, Headers: s.Headers}
	}
	if len(s.Tools) == 0 {
		s.Tools = []string{"*"}
	}
	for _, tool := range s.Tools {
		o.Allow = append(o.Allow, "mcp__"+s.Name+"__"+tool)
	}
	o.MCPServers[s.Name], err = json.Marshal(server)
	return err
}

func (s CLIToolSurface) addTo(o *executor.Options) error {
	line := strings.TrimSpace(s.Command)
	if line == "" || strings.ContainsAny(line, "*()\n") {
		return fmt.Errorf("%q is no command to grant: give the start of its line, with no wildcard or brackets", s.Command)
	}
	o.Allow = append(o.Allow, "Bash("+line+":*)")
	return nil
}

func combine(surfaces []ToolSurface) (executor.Options, error) {
	o := executor.Options{MCPServers: map[string]json.RawMessage{}}
	for i, surface := range surfaces {
		if surface == nil {
			return o, fmt.Errorf("ToolSurfaces[%d] is nil", i)
		}
		if err := surface.addTo(&o); err != nil {
			return o, fmt.Errorf("ToolSurfaces[%d]: %w", i, err)
		}
	}
	return o, nil
}
