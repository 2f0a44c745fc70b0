package review

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/openstation-dev/openstation/internal/manifest"
)

const everyoneListed = "everyone under people"

// senders says whose messages the route at an index takes to one of its agents, or "" if it takes none.
func (w reviewer) senders(index int, agent string) string {
	route, reach := w.Manifest.Routes[index], w.Manifest.Reach(index)
	if !reach.Reached || route.NamesPeople() && len(route.People) == 0 {
		return ""
	}
	sender := everyoneListed
	if reach.Unlisted {
		sender = "ANYONE"
	} else if len(route.People) > 0 || len(reach.People) < len(w.Manifest.People) {
		sender = cmp.Or(strings.Join(reach.People, ", "), sender)
	}
	if len(route.Connectors) > 0 {
		sender += " on " + strings.Join(route.Connectors, " or ")
	}
	if len(route.Chats) > 0 {
		sender += " in " + strings.Join(route.Chats, " or ")
	}
	if route.Direct {
		sender += " by DM"
	}
	if agent != route.Agent {
		sender += ", by choosing it"
	}
	elsewhere := slices.DeleteFunc(reach.SharedWith, func(i int) bool {
		return slices.Contains(w.Manifest.Routes[i].Agents, agent)
	})
	if len(elsewhere) > 0 {
		sender += " (unless " + routeNames(elsewhere) + " matches first)"
	}
	return sender
}

// routeNames names routes by their position, counted from 1.
func routeNames(indexes []int) string {
	numbers := make([]string, len(indexes))
	for i, index := range indexes {
		numbers[i] = strconv.Itoa(index + 1)
	}
	return "route " + strings.Join(numbers, " or ")
}

func (w reviewer) routeWarnings() manifest.Problems {
	var warnings manifest.Problems
	for i, route := range w.Manifest.Routes {
		if reach := w.Manifest.Reach(i); !reach.Reached {
			warnings = append(warnings, w.Manifest.Problem(
				fmt.Sprintf("route %d, to %s, is never reached: %s matches each of its messages first", i+1,
					route.AgentsText(), routeNames(reach.TakenBy)),
				fmt.Sprintf("move it above route %d, or remove it", reach.TakenBy[0]+1), "routes", strconv.Itoa(i)))
		}
	}
	return warnings
}
