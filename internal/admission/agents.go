package admission

import (
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// routedAgent returns the agent that a message asks for, or the route's default if it asks for none.
// It returns "" if the origin's route does not reach that agent.
func routedAgent(m *manifest.Manifest, origin manifest.Origin, wanted string) string {
	switch agents := m.RouteAgents(origin); {
	case wanted == "" && len(agents) > 0:
		return agents[0]
	case slices.Contains(agents, wanted):
		return wanted
	}
	return ""
}

// Reachable returns the agents of the route that took a turn's message, the default first. It returns
// none for a job, and none for the operator unless they are viewing the console as a person.
func Reachable(m *manifest.Manifest, turn *pb.Turn) []string {
	e := turn.Envelope
	if turn.Background || turn.Person == manifest.Operator && e.ViewingAs == "" || e.GetSender().GetId() == "" {
		return nil
	}
	return m.RouteAgents(originOf(turn))
}

// Choose sends a turn to one of its Reachable agents. The envelope carries the choice, so that every
// later Resolve checks the sender's access to that agent, whatever the conversation chooses meanwhile.
func Choose(turn *pb.Turn, agent string) {
	turn.Envelope.Agent, turn.Agent, turn.Gate = agent, agent, manifest.GatePath(agent)
}

// NotReachable says that the sender's route lacks an agent. The text is the same whether or not the
// agent exists, so that it does not reveal the manifest's other agents.
func NotReachable(agent string) string {
	const longest = 48
	if name := []rune(agent); len(name) > longest {
		agent = string(name[:longest]) + "…"
	}
	return "You have no access to an agent named " + markdown.Escape(strings.Join(strings.Fields(agent), " ")) + " here."
}
