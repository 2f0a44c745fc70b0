package manifest

import (
	"maps"
	"slices"
)

// revoke returns the manifest that is in force after a rejected edit. It is the
// current one, without the people, ids, HTTP tokens and triggers' secrets that the
// edit no longer lists. Only a valid manifest can give that access back.
func revoke(current *Manifest, edit rejectedFile) *Manifest {
	next := *current
	if listed, readable := edit.people(); readable {
		next.People = commonPeople(current.People, listed)
		next.Agents = withListedApprovers(current.Agents, next.People)
		next.Admins = onlyListed(current.Admins, next.People)
		next.Groups = maps.Clone(current.Groups)
		for group, members := range next.Groups {
			next.Groups[group] = onlyListed(members, next.People)
		}
	}
	if listed, readable := edit.tokens(); readable {
		revoked := slices.Concat(current.revokedTokens, outdatedTokens(current.Connectors.tokens(), listed))
		next.revokedTokens = sortedSet(revoked)
	}
	if next.revokeSecrets(edit) {
		return &next
	}
	if maps.EqualFunc(next.People, current.People, sameIDs) && slices.Equal(next.revokedTokens, current.revokedTokens) {
		return current
	}
	return &next
}

// commonPeople returns the people in both lists, each with the ids in both.
func commonPeople(current, listed map[string]Person) map[string]Person {
	common := map[string]Person{}
	for name, person := range current {
		if other, found := listed[name]; found {
			ids := map[string][]string{}
			for connector, currentIDs := range person.IDs {
				ids[connector] = commonIDs(currentIDs, other.IDs[connector])
			}
			person.IDs = ids
			common[name] = person
		}
	}
	return common
}

func commonIDs(current, listed []string) []string {
	return slices.DeleteFunc(slices.Clone(current), func(id string) bool { return !slices.Contains(listed, id) })
}

func sameIDs(a, b Person) bool {
	return maps.EqualFunc(a.IDs, b.IDs, slices.Equal)
}

// withListedApprovers returns the agents without the approvers who are not among
// people. Routes need no such change, because an unlisted sender has no name
// for a route to match.
func withListedApprovers(agents map[string]Agent, people map[string]Person) map[string]Agent {
	agents = maps.Clone(agents)
	for name, agent := range agents {
		agent.Approvers = onlyListed(agent.Approvers, people)
		agents[name] = agent
	}
	return agents
}

// onlyListed returns the names that are among people, or are the operator's.
func onlyListed(names []string, people map[string]Person) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, listed := people[name]
		return !listed && name != Operator
	})
}

// tokens returns each person's HTTP token.
func (c Connectors) tokens() map[string]Template {
	if settings := c[ConnectorHTTP]; settings != nil {
		return settings.Tokens
	}
	return nil
}

// withTokens returns a copy with other HTTP tokens. It adds no HTTP connector where there is none.
func (c Connectors) withTokens(tokens map[string]Template) Connectors {
	if c[ConnectorHTTP] == nil {
		return c
	}
	settings := *c[ConnectorHTTP]
	settings.Tokens = tokens
	changed := maps.Clone(c)
	changed[ConnectorHTTP] = &settings
	return changed
}

// stillRevoked returns the people who have had a token, and have none after a valid edit.
func stillRevoked(current, edited *Manifest) []string {
	had := slices.AppendSeq(slices.Clone(current.revokedTokens), maps.Keys(current.Connectors.tokens()))
	return slices.DeleteFunc(sortedSet(had), func(person string) bool {
		_, listed := edited.Connectors.tokens()[person]
		return listed
	})
}

// outdatedTokens returns the people whose token in current is missing from listed, or differs there.
func outdatedTokens(current, listed map[string]Template) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(current)), func(person string) bool {
		return listed[person] == current[person]
	})
}

// revokeSecrets empties the secret of each trigger that a rejected edit removes, or gives another secret. Such
// a trigger takes no webhooks, but its stored runs go on. It reports whether it changed m.
func (m *Manifest) revokeSecrets(edit rejectedFile) (changed bool) {
	listed, readable := edit.triggerSecrets()
	if !readable {
		return false
	}
	m.otherSecrets = m.SecretVariables() // Agents must not get the variable of a revoked secret.
	m.Triggers = maps.Clone(m.Triggers)
	for name, trigger := range m.Triggers {
		if trigger.Secret != "" && listed[name] != trigger.Secret {
			trigger.Secret, changed = "", true
			m.Triggers[name] = trigger
		}
	}
	return changed
}

// withSecretVariablesOf returns m, or a copy that also keeps from agents the variables that a rejected edit
// names in HTTP tokens and triggers' secrets. The operator may set them before noticing the rejection.
func withSecretVariablesOf(m *Manifest, edit rejectedFile) *Manifest {
	tokens, _ := edit.tokens()
	secrets, _ := edit.triggerSecrets()
	named := variablesOf(slices.AppendSeq(slices.Collect(maps.Values(tokens)), maps.Values(secrets)))
	known := m.SecretVariables()
	all := sortedSet(slices.Concat(known, named))
	if len(all) == len(known) {
		return m
	}
	next := *m
	next.otherSecrets = all
	return &next
}
