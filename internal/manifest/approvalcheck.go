package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// checkApproval reports only what the removal of a person cannot cause. See [Manifest.UnsatisfiableApprovals].
func (c *checker) checkApproval(name string) {
	agent := c.m.Agents[name]
	for _, key := range []string{"ask", "approval"} {
		if c.m.hasKey("agents", name, key) && agent.WrittenApprovers == nil {
			c.report(fmt.Sprintf("agent %s has `%s` but no `approvers`, so nobody could be asked", name, key),
				fmt.Sprintf("add `approvers` with the people or groups to ask, or remove `%s`", key), "agents", name, key)
		}
	}
	c.checkDelivery("a request", agent.Approval.Deliver, "agents", name, "approval")
}

func (m *Manifest) hasKey(path ...string) bool {
	_, written := m.positions.lines[pathKey(path)]
	return written
}

// ConfiguresApproval reports whether an agent has an `ask` or an `approval` key.
func (m *Manifest) ConfiguresApproval(agent string) bool {
	return m.hasKey("agents", agent, "ask") || m.hasKey("agents", agent, "approval")
}

// UnsatisfiableApprovals returns a problem for each agent whose requests could never get enough answers.
//
// These problems fail `check`, but they do not make the manifest invalid. Removing an approver can cause
// them, and that edit must take effect and must not stop a service from starting.
func (m *Manifest) UnsatisfiableApprovals() (problems Problems) {
	for _, name := range m.AgentNames() {
		if problem, found := m.unsatisfiable(name); found {
			problems = append(problems, problem)
		}
	}
	return problems
}

func (m *Manifest) unsatisfiable(name string) (_ Problem, found bool) {
	if !m.ConfiguresApproval(name) {
		return Problem{}, false
	}
	agent := m.Agents[name]
	approval, count := agent.Approval, len(agent.Approvers)
	problem := func(reason, fix string, path ...string) (Problem, bool) {
		return m.Problem(fmt.Sprintf("no request of agent %s could be approved: %s", name, reason), fix,
			slices.Concat([]string{"agents", name}, path)...), true
	}
	requesters := m.requesters(name)
	// The operator can reach any agent, which must not hide a rule that fails everyone the agent is meant for.
	if len(requesters) == 0 || slices.Contains(agent.Approvers, Operator) {
		requesters = append(requesters, requester{person: Operator})
	}
	hasEnoughOthers := func(r requester) bool {
		return count > approval.Needed || !slices.Contains(agent.Approvers, r.person)
	}
	switch {
	case count == 0:
		return problem("it has no approver", "add a person to `approvers`, or remove `ask` and `approval`", "approvers")
	case approval.Needed > count:
		return problem(fmt.Sprintf("`needed` is %d, and its approvers are only %s", approval.Needed,
			listNames(agent.Approvers)), "add approvers, or lower `needed`", "approval", "needed")
	case slices.ContainsFunc(requesters, func(r requester) bool { return m.canBeApproved(agent, r) }):
		return Problem{}, false
	case !approval.Self && !slices.ContainsFunc(requesters, hasEnoughOthers):
		return problem("with `self: false`, everyone who can reach it is left with too few other approvers",
			"add another approver, or remove `self: false`", "approval", "self")
	case approval.Direct:
		return problem("too few of its approvers can get a direct message", reachFix(approval), "approval", "direct")
	case approval.Deliver != nil:
		return problem("too few of its approvers can answer in the chat under `deliver`", reachFix(approval),
			"approval", "deliver")
	}
	return problem("too few of its approvers are in the conversations that reach it", reachFix(approval),
		m.approvalKey(name))
}

func (m *Manifest) canBeApproved(agent Agent, r requester) bool {
	return len(m.answerers(agent, r)) >= agent.Approval.Needed
}

// approvalKey returns the key of an agent at which a problem with its approvals is reported.
func (m *Manifest) approvalKey(agent string) string {
	if m.hasKey("agents", agent, "approval") {
		return "approval"
	}
	return "ask"
}

// reachFix says how to bring a request to more approvers.
func reachFix(approval Approval) string {
	switch {
	case approval.Direct:
		return "give each approver an id on a configured chat or mail connector, or add approvers"
	case approval.Deliver != nil:
		return "deliver to a chat that enough approvers are in and have an id for, or add `direct: true`"
	}
	return "add `direct: true` or `deliver` under `approval`, so that requests reach approvers elsewhere"
}

// approvalWarnings reports the requesters whose requests could never get enough answers, and the approvers
// whom neither `direct` nor the console can reach.
func (m *Manifest) approvalWarnings() (warnings Problems) {
	for name, agent := range m.Agents {
		if _, failsCheck := m.unsatisfiable(name); failsCheck || !m.ConfiguresApproval(name) {
			continue
		}
		warnings = append(warnings, m.requesterWarnings(name)...)
		for _, approver := range agent.Approvers {
			_, reachable := m.DirectChat(approver)
			if agent.Approval.Direct && !reachable && approver != Operator && m.Console == nil {
				warnings = append(warnings, m.Problem(
					fmt.Sprintf("the approver %q has no id on a configured chat or mail connector, "+
						"so they get no direct message from agent %s", approver, name),
					"add their id under `people`, and its connector under `connectors`", "agents", name, "approval", "direct"))
			}
		}
	}
	return warnings
}

func (m *Manifest) requesterWarnings(name string) (warnings Problems) {
	agent := m.Agents[name]
	var lackOthers, alone, inGroups, jobs []string
	for _, r := range m.requesters(name) {
		who := cmp.Or(r.job, r.person, "an unlisted sender")
		switch {
		case m.canBeApproved(agent, r):
		case !agent.Approval.Self && slices.Contains(agent.Approvers, who) && len(agent.Approvers) == agent.Approval.Needed:
			lackOthers = append(lackOthers, who)
		case r.job != "":
			jobs = append(jobs, who)
		case r.connector == "":
			alone = append(alone, who)
		default:
			inGroups = append(inGroups, who)
		}
	}
	warn := func(who []string, why, fix string) {
		if len(who) > 0 {
			warnings = append(warnings, m.Problem(
				fmt.Sprintf("agent %s could never get approval for %s%s", name, listNames(who), why), fix,
				"agents", name, m.approvalKey(name)))
		}
	}
	const unreached = ", because the request reaches too few approvers"
	warn(lackOthers, ", because `self: false` leaves too few other approvers", "add another approver")
	warn(alone, " outside a group chat"+unreached, reachFix(agent.Approval))
	warn(inGroups, " in some group chats"+unreached, reachFix(agent.Approval))
	warn(jobs, unreached, reachFix(agent.Approval))
	return warnings
}

// listNames joins names in sorted order, each once. It shortens a long list.
func listNames(names []string) string {
	const most = 6
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}
