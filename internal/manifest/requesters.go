package manifest

import (
	"maps"
	"slices"
)

// A requester is someone or something whose turn can make an approval request, in one kind of conversation.
type requester struct {
	person string // "" for an unlisted sender or a job
	job    string // such as "schedule digest"
	// connector is where other people can be in the conversation. It is "" if nobody else can.
	connector string
}

// requesters returns the senders and the jobs that can reach an agent. It leaves out the operator.
func (m *Manifest) requesters(agent string) (all []requester) {
	routed := *m
	if len(m.Routes) == 0 && len(m.Agents) == 1 {
		routed.Routes = []Route{{Agent: agent, Agents: []string{agent}}}
	}
	seen := map[requester]bool{}
	for i, route := range routed.Routes {
		if !slices.Contains(route.Agents, agent) {
			continue
		}
		for _, o := range routed.origins(i) {
			r := requester{person: o.Person}
			if !o.Direct && SpecOf(o.Connector).hasGroupChats {
				r.connector = o.Connector
			}
			if !seen[r] && routed.RouteNumber(o) == i+1 && m.isPlausible(o, route) {
				seen[r], all = true, append(all, r)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Schedules)) {
		if m.Schedules[name].Agent == agent {
			all = append(all, requester{job: "schedule " + name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Triggers)) {
		if m.Triggers[name].Agent == agent {
			all = append(all, requester{job: "trigger " + name})
		}
	}
	return all
}

// isPlausible reports whether an origin's chat can be of the origin's kind. A chat that a route names is
// taken to be a group, unless it is a person's id or the route admits only direct messages.
func (m *Manifest) isPlausible(o Origin, route Route) bool {
	chat, spec := o.Chats[0], SpecOf(o.Connector)
	if chat == "" || route.Direct {
		return true
	}
	if owner, isOwned := m.Identify(o.Connector, chat); isOwned {
		return o.Direct && owner == o.Person
	}
	return o.Direct != spec.hasGroupChats
}

// answerers returns the approvers of an agent who can get a requester's request and whose answer counts.
func (m *Manifest) answerers(agent Agent, r requester) []string {
	approvers := agent.Approvers
	if r.person == Operator && !slices.Contains(approvers, Operator) {
		approvers = append(slices.Clone(approvers), Operator)
	}
	return slices.DeleteFunc(slices.Clone(approvers), func(approver string) bool {
		if approver == r.person {
			return !agent.Approval.Self
		}
		inConversation := approver != Operator && slices.Contains(m.connectorsOf(approver, Route{}), r.connector)
		inConsole := approver != Operator && m.Console != nil
		return !inConversation && !inConsole && !m.getsCopy(agent.Approval, approver)
	})
}

// getsCopy reports whether `direct` or `deliver` can bring a request to a person.
func (m *Manifest) getsCopy(approval Approval, person string) bool {
	if _, reachable := m.DirectChat(person); approval.Direct && reachable {
		return true
	}
	to := approval.Deliver
	if to == nil {
		return false
	}
	if owner, isOwned := m.Identify(to.Connector, to.Chat); isOwned {
		return owner == person
	}
	return len(m.People[person].IDs[to.Connector]) > 0
}
