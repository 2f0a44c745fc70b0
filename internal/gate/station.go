package gate

import (
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// StationServer is the name of the MCP server that the platform offers, which has the reminder tools.
const StationServer = manifest.StationServer

// NamesStation reports whether the rule is about a tool of the server named [StationServer].
func (r Rule) NamesStation() bool {
	return r.Tool == "mcp__"+StationServer || strings.HasPrefix(r.Tool, "mcp__"+StationServer+"__")
}

// OwnStationServer returns the workspace's server named [StationServer], which replaces the platform's.
func (w *Workspace) OwnStationServer() (_ Server, found bool) {
	if i := slices.IndexFunc(w.Servers, func(s Server) bool { return s.Name == StationServer }); i >= 0 {
		return w.Servers[i], true
	}
	return Server{}, false
}

// ListedTools returns the `tools` list of an agent's file, and its place. Claude hides every other tool
// from the agent. The list is empty if the agent has no file, or the file has no such list.
func (w *Workspace) ListedTools(agent string) (Rules, Place) {
	const key = "tools"
	d, _ := w.definition(agent)
	return newRules(Allow, listedRule.FindAllString(d.Get(key), -1), d.Place(key)), d.Place(key)
}
