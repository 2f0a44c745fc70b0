package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A checker finds the problems that involve more than one part of a manifest.
type checker struct {
	m                     *Manifest
	problems              Problems
	roles, agents, people []string
}

func crossCheck(m *Manifest) Problems {
	c := checker{
		m:      m,
		roles:  slices.Sorted(maps.Keys(m.Roles)),
		agents: slices.Sorted(maps.Keys(m.Agents)),
		people: slices.Sorted(maps.Keys(m.People)),
	}
	c.checkAgents()
	c.checkGroups()
	c.checkAdmins()
	c.checkIDs()
	c.checkTokens()
	c.checkRoutes()
	for name, schedule := range m.Schedules {
		c.checkJob(schedule.Job, "schedules", name)
	}
	for name, trigger := range m.Triggers {
		c.checkJob(trigger.Job, "triggers", name)
	}
	if limits := m.Limits; limits.Reserved >= limits.Concurrency {
		message := fmt.Sprintf("limits.reserved is %d of %d permits, which leaves none for background turns",
			limits.Reserved, limits.Concurrency)
		c.report(message, "make `reserved` less than `concurrency`", "limits", "reserved")
	}
	return c.problems
}

func (c *checker) report(message, fix string, path ...string) {
	c.problems = append(c.problems, c.m.Problem(message, fix, path...))
}

// refer checks that name is among the sorted names declared under section.
func (c *checker) refer(kind, name string, declared []string, section string, path ...string) {
	if _, found := slices.BinarySearch(declared, name); found || name == "" {
		return
	}
	// Suggestions are limited because a message waits while the manifest is
	// reloaded, and searching for thousands of similar names would delay it.
	const mostSuggestions = 50
	fix := fmt.Sprintf("add %q under `%s`", name, section)
	if len(c.problems) < mostSuggestions {
		if nearest, ok := Nearest(name, declared); ok {
			fix = fmt.Sprintf("did you mean %q?", nearest)
		}
	}
	c.report(fmt.Sprintf("unknown %s %q", kind, name), fix, path...)
}

// referToPerson checks that name is under people. It never suggests a similar
// name, because that would hand a removed person's rights to somebody else.
func (c *checker) referToPerson(kind, name, removal string, path ...string) {
	if _, listed := c.m.People[name]; !listed && name != "" {
		c.report(fmt.Sprintf("unknown %s %q", kind, name), fmt.Sprintf("%s, or add %q under `people`", removal, name),
			path...)
	}
}

func (c *checker) checkAgents() {
	folded := map[string]string{}
	for _, name := range c.agents {
		agent := c.m.Agents[name]
		if twin, taken := folded[strings.ToLower(name)]; taken {
			c.report(fmt.Sprintf("agents %q and %q would share a gate where file names ignore case", twin, name),
				"rename one", "agents", name)
		}
		folded[strings.ToLower(name)] = name
		c.checkApproval(name)
		c.refer("role", agent.Role, c.roles, "roles", "agents", name, "role")
		for _, approver := range agent.WrittenApprovers {
			if approver != Operator {
				c.referToPeople("approver", approver, "remove the name from `approvers`", "agents", name, "approvers",
					approver)
			}
		}
	}
}

func (c *checker) checkIDs() {
	for _, connector := range ConnectorNames() {
		owners := map[string]string{}
		for _, name := range c.people {
			for _, id := range c.m.People[name].IDs[connector] {
				if owner, taken := owners[id]; taken && owner != name {
					c.report(fmt.Sprintf("%s id %q belongs to both %s and %s", connector, id, owner, name),
						"list it under one person", "people", name, connector, id)
				}
				owners[id] = name
			}
		}
	}
}

func (c *checker) checkTokens() {
	tokens := c.m.Connectors.tokens()
	owners := map[Template]string{}
	for _, name := range slices.Sorted(maps.Keys(tokens)) {
		path := []string{"connectors", ConnectorHTTP, "tokens", name}
		if c.isGroup(name) {
			c.report(fmt.Sprintf("the group %q cannot have a token", name), "give each person their own", path...)
			continue
		}
		c.referToPerson("person", name, "remove the token", path...)
		token := tokens[name]
		if owner, taken := owners[token]; taken && token != "" {
			c.report(fmt.Sprintf("%s and %s have the same token", owner, name), "give each person their own", path...)
		}
		owners[token] = name
	}
}

func (c *checker) checkRoutes() {
	if len(c.m.Routes) == 0 && len(c.m.Agents) > 1 && len(c.m.People) > 0 {
		c.report("there are several agents and no routes, so nobody under `people` would reach one",
			fmt.Sprintf("add `routes: [{agent: %s}]`, which sends everyone there", c.m.firstAgent), "agents")
	}
	connectors := slices.Concat(RoutedNames(), c.m.ignored.connectors)
	for i, route := range c.m.Routes {
		index := strconv.Itoa(i)
		for _, agent := range route.Agents {
			path := []string{"routes", index, "agents", agent}
			if !c.m.hasKey(path...) {
				path = []string{"routes", index, "agent"}
			}
			c.refer("agent", agent, c.agents, "agents", path...)
		}
		for _, person := range route.WrittenPeople {
			if person == Operator {
				c.report("routes do not apply to the operator", "choose the operator's agent with --agent", "routes",
					index, "people", person)
				continue
			}
			c.referToPeople("person", person, "remove the name (or the whole route, if it names nobody else)",
				"routes", index, "people", person)
		}
		for _, connector := range route.Connectors {
			if !slices.Contains(connectors, connector) {
				c.report(fmt.Sprintf("unknown connector %q", connector), didYouMean(connector, connectors), "routes",
					index, "connector", connector)
			}
		}
	}
}

func (c *checker) checkJob(job Job, section, name string) {
	c.refer("agent", job.Agent, c.agents, "agents", section, name, "agent")
	c.checkDelivery("a reply", job.Deliver, section, name)
	if job.Resume && job.Deliver == nil {
		c.report(fmt.Sprintf("%s.%s has `resume` but no `deliver`, so there is no post to reply to", section, name),
			"add `deliver` with a connector and a chat, or remove `resume`", section, name, "resume")
	}
}

// checkDelivery checks the `deliver` key under a path. What names the thing that is delivered.
func (c *checker) checkDelivery(what string, to *Destination, under ...string) {
	if to == nil || to.Connector == "" {
		return
	}
	connector := to.Connector
	if slices.Contains(c.m.ignored.connectors, connector) {
		return // Only the release that knows the connector can check the delivery.
	}
	path := slices.Concat(under, []string{"deliver", "connector"})
	targets := slices.DeleteFunc(ConnectorNames(), func(name string) bool { return !SpecOf(name).CanDeliver })
	switch {
	case !slices.Contains(targets, connector):
		c.report(fmt.Sprintf("%s cannot be delivered to %q", what, connector), didYouMean(connector, targets), path...)
	case c.m.Connectors[connector] == nil:
		c.report(fmt.Sprintf("%s cannot be delivered to %s, which is not configured", what, connector),
			fmt.Sprintf("add `%s` under `connectors`", connector), path...)
	}
}
