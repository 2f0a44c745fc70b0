package manifest

import (
	"maps"
	"slices"
	"strings"
)

// RouteReach says which senders can reach a route, given that earlier routes match first.
type RouteReach struct {
	// Reached is false if earlier routes take every message that the route matches.
	Reached bool
	// People are the listed people who can reach the route, sorted.
	People []string
	// Unlisted is set if a sender who is not listed can reach the route.
	Unlisted bool
	// TakenBy holds the indexes of the earlier routes that take some of its messages.
	TakenBy []int
	// SharedWith is TakenBy without the routes that take only the messages of people who never reach this route.
	// If Unlisted is set, it equals TakenBy.
	SharedWith []int
}

// Reach returns the senders who can reach the route at an index of m.Routes.
func (m *Manifest) Reach(index int) RouteReach {
	var reach RouteReach
	origins := m.origins(index)
	takenFrom := map[int][]string{} // the people whose messages each earlier route takes
	for _, o := range origins {
		spec := SpecOf(o.Connector)
		if first := slices.IndexFunc(m.Routes[:index], func(r Route) bool { return r.matches(spec, o) }); first >= 0 {
			takenFrom[first] = append(takenFrom[first], o.Person)
		} else if o.Person == "" {
			reach.Unlisted = true
		} else {
			reach.People = append(reach.People, o.Person)
		}
	}
	reach.Reached = len(reach.People) > 0 || reach.Unlisted || len(origins) == 0
	reach.People = sortedSet(reach.People)
	reach.TakenBy = slices.Sorted(maps.Keys(takenFrom))
	canReach := func(person string) bool { return reach.Unlisted || slices.Contains(reach.People, person) }
	for _, earlier := range reach.TakenBy {
		if slices.ContainsFunc(takenFrom[earlier], canReach) {
			reach.SharedWith = append(reach.SharedWith, earlier)
		}
	}
	return reach
}

// origins returns one origin for each kind of message that a route matches. The
// chat "" stands for every chat that no route names.
func (m *Manifest) origins(index int) []Origin {
	route := m.Routes[index]
	people, chats := route.People, []string{""}
	for _, r := range m.Routes[:index+1] {
		chats = append(chats, r.Chats...)
	}
	if !route.NamesPeople() {
		people = slices.Collect(maps.Keys(m.People))
		if route.Anyone {
			people = append(people, "")
		}
	}
	var origins []Origin
	for _, person := range people {
		for _, connector := range m.connectorsOf(person, route) {
			spec := SpecOf(connector)
			for _, chat := range chats {
				o := Origin{Connector: connector, Chats: []string{chat}, Person: person}
				if group, _, isTopic := strings.Cut(chat, ":"); isTopic {
					o.Chats = append(o.Chats, group)
				}
				for _, direct := range []bool{false, true} {
					o.Direct = direct
					if route.matches(spec, o) {
						origins = append(origins, o)
					}
				}
			}
		}
	}
	return origins
}

// connectorsOf returns the connectors over which a person could use the route. A
// person with no id yet, like an unlisted sender, could come over any.
func (m *Manifest) connectorsOf(person string, route Route) []string {
	if len(route.Connectors) > 0 {
		return route.Connectors
	}
	var withID, withToken []string
	for _, spec := range ConnectorSpecs() {
		if len(m.People[person].IDs[spec.Name]) > 0 {
			withID = append(withID, spec.Name)
		}
		if spec.senderIsPerson && m.Connectors[spec.Name] != nil {
			withToken = append(withToken, spec.Name)
		}
	}
	if len(withID) == 0 {
		withID, withToken = ConnectorNames(), nil
	}
	if m.Console != nil && person != "" {
		withToken = append(withToken, ConnectorConsole)
	}
	return append(withID, withToken...)
}
