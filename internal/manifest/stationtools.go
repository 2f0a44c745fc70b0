package manifest

import (
	"slices"
	"strings"
)

// StationServer is the name of the MCP server that has the reminder tools.
const StationServer = "station"

// NamesStationTools reports whether a rule under an agent's `allow` or `ask`, or in its role's `allow`, names the
// reminder tools. Only the gate shows whether an agent has them, because Claude's own files have rules too.
func (m *Manifest) NamesStationTools() bool {
	namesThem := func(rule string) bool { return strings.HasPrefix(rule+"__", "mcp__"+StationServer+"__") }
	for _, agent := range m.Agents {
		if slices.ContainsFunc(slices.Concat(agent.Allow, agent.Ask, m.Roles[agent.Role].Allow), namesThem) {
			return true
		}
	}
	return false
}
