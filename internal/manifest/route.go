package manifest

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// Configured returns the connectors that the workspace runs, the console if it has
// one, and the scheduler when it has schedules or triggers.
func (m *Manifest) Configured() []string {
	names := slices.DeleteFunc(ConnectorNames(), func(name string) bool { return m.Connectors[name] == nil })
	if m.Console != nil {
		names = append(names, ConnectorConsole)
	}
	if m.hasJobs() {
		names = append(names, ConnectorScheduler)
	}
	return names
}

func (m *Manifest) hasJobs() bool { return len(m.Schedules)+len(m.Triggers) > 0 }

// sameID compares two ids on the connector. Where ids ignore case, their lengths
// must match too, because Unicode's case folding treats a Kelvin sign as a K.
func (spec ConnectorSpec) sameID(written, seen string) bool {
	if spec.idsIgnoreCase {
		return len(written) == len(seen) && strings.EqualFold(written, seen)
	}
	return written == seen
}

// Identify returns the person whom a connector knows as senderID. On HTTP and in
// the console, the id is the person's name.
func (m *Manifest) Identify(connector, senderID string) (person string, listed bool) {
	spec := SpecOf(connector)
	if spec.senderIsPerson {
		revoked := connector == ConnectorHTTP && slices.Contains(m.revokedTokens, senderID)
		if _, listed := m.People[senderID]; listed && !revoked {
			return senderID, true
		}
	}
	for name, p := range m.People {
		if slices.ContainsFunc(p.IDs[connector], func(id string) bool { return spec.sameID(id, senderID) }) {
			return name, true
		}
	}
	return "", false
}

// SenderIDs returns the ids under which a listed person writes on a connector.
func (m *Manifest) SenderIDs(connector, person string) []string {
	if SpecOf(connector).senderIsPerson {
		return []string{person}
	}
	return m.People[person].IDs[connector]
}

// Origin is where a message came from.
type Origin struct {
	Connector string
	// Chats holds every id that the chat goes by, such as a topic's and its
	// group's. For email it holds the sender's address.
	Chats  []string
	Direct bool
	Person string // "" for an unlisted sender
}

// Route returns the default agent of the first route that matches.
func (m *Manifest) Route(o Origin) (agent string, ok bool) {
	if agents := m.RouteAgents(o); len(agents) > 0 {
		return agents[0], true
	}
	return "", false
}

// RouteAgents returns the agents of the first route that matches, the default first. With one agent and
// no routes, every listed person reaches it. The caller must not modify the result.
func (m *Manifest) RouteAgents(o Origin) []string {
	if len(m.Routes) == 0 && len(m.Agents) == 1 && o.Person != "" {
		return m.AgentNames()
	}
	if number := m.RouteNumber(o); number > 0 {
		return m.Routes[number-1].Agents
	}
	return nil
}

// OffersAgentChoice reports whether any route has more than one agent.
func (m *Manifest) OffersAgentChoice() bool {
	return slices.ContainsFunc(m.Routes, func(route Route) bool { return len(route.Agents) > 1 })
}

// AgentsText names the route's agents for a sentence: "agent notes", or "agents ops, helpdesk".
func (r Route) AgentsText() string {
	if len(r.Agents) > 1 {
		return "agents " + strings.Join(r.Agents, ", ")
	}
	return "agent " + r.Agent
}

// RouteNumber returns the number of the first route that matches, counting from 1, or zero if none does.
func (m *Manifest) RouteNumber(o Origin) int {
	spec := SpecOf(o.Connector)
	return 1 + slices.IndexFunc(m.Routes, func(route Route) bool { return route.matches(spec, o) })
}

// matches reports whether the route takes a message. The spec is that of o.Connector.
func (r Route) matches(spec ConnectorSpec, o Origin) bool {
	inChat := func(written string) bool {
		return slices.ContainsFunc(o.Chats, func(seen string) bool { return spec.sameID(written, seen) })
	}
	return (r.Anyone || o.Person != "") &&
		(!r.Direct || o.Direct) &&
		(!r.NamesPeople() || slices.Contains(r.People, o.Person)) &&
		(len(r.Connectors) == 0 || slices.Contains(r.Connectors, o.Connector)) &&
		(len(r.Chats) == 0 || slices.ContainsFunc(r.Chats, inChat))
}

// DefaultAgent returns the agent for an operator who names none: the first one
// declared.
func (m *Manifest) DefaultAgent() (string, error) {
	if names := m.AgentNames(); len(names) > 0 {
		return names[0], nil
	}
	return "", errors.New("the manifest names no agent")
}

// AgentNames returns the default agent, then the others by name.
func (m *Manifest) AgentNames() []string {
	names := slices.Sorted(maps.Keys(m.Agents))
	if i := slices.Index(names, m.firstAgent); i > 0 {
		return slices.Concat(names[i:i+1], names[:i], names[i+1:])
	}
	return names
}

// InboundHandler returns the first inbound handler with a prefix that text starts with.
func (m *Manifest) InboundHandler(text string) (InboundHandler, bool) {
	for _, handler := range m.InboundHandlers {
		if slices.ContainsFunc(handler.Prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) }) {
			return handler, true
		}
	}
	return InboundHandler{}, false
}
