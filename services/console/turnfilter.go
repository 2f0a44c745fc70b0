package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record/query"
)

// A turnFilter holds the parameters of the list of turns and of the audit's export, as the URL has them.
type turnFilter struct {
	Search, Person, Agent, Channel, Outcome string
	// From and To are the first and the last day, in Zone. An empty Zone is UTC.
	From, To, Zone string
}

func readTurnFilter(r *request) (turnFilter, query.Period, error) {
	get := r.URL.Query().Get
	f := turnFilter{
		Search: strings.TrimSpace(get("q")), Person: get("person"), Agent: get("agent"), Channel: get("channel"),
		Outcome: get("outcome"), From: get("from"), To: get("to"), Zone: get("zone"),
	}
	if f.Outcome != "" && !slices.Contains(query.Outcomes(), f.Outcome) {
		return f, query.Period{}, fail(http.StatusBadRequest,
			"The outcome must be one of "+strings.Join(query.Outcomes(), ", ")+".")
	}
	period, err := f.period()
	return f, period, err
}

func (f turnFilter) period() (period query.Period, err error) {
	zone, err := time.LoadLocation(f.Zone)
	if err != nil || f.Zone == "Local" {
		return period, fail(http.StatusBadRequest, "The zone must be the name of a time zone, such as Europe/Berlin.")
	}
	startOfDay := func(date string, daysLater int) time.Time {
		if date == "" {
			return time.Time{}
		}
		day, parseErr := time.Parse(time.DateOnly, date)
		if parseErr != nil {
			err = fail(http.StatusBadRequest, "A date must be written like 2027-03-02.")
		}
		start := time.Date(day.Year(), day.Month(), day.Day()+daysLater, 0, 0, 0, 0, zone)
		if start.Hour() == 23 { // Summer time starts at midnight on that day.
			return start.Add(time.Hour)
		}
		return start
	}
	period = query.Period{Since: startOfDay(f.From, 0), Until: startOfDay(f.To, 1)}
	return period, err
}

// IsSet reports whether the filter leaves out any turn.
func (f turnFilter) IsSet() bool { return f != turnFilter{Zone: f.Zone} }

// IsReversed reports whether the last day comes before the first.
func (f turnFilter) IsReversed() bool { return f.To != "" && f.To < f.From }

// ZoneName names the zone of the dates.
func (f turnFilter) ZoneName() string { return cmp.Or(f.Zone, "UTC") }

// ExportPath returns the address of the audit, with the filters that apply to tool calls.
func (f turnFilter) ExportPath(format string) string {
	values := url.Values{
		"person": {f.Person}, "agent": {f.Agent}, "channel": {f.Channel}, "from": {f.From}, "to": {f.To}, "zone": {f.Zone},
	}
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	return strings.TrimSuffix("/audit."+format+"?"+values.Encode(), "?")
}

// A filterMenu is the data of the template "filter-menu".
type filterMenu struct {
	Label, Name string
	Options     []filterOption
}

type filterOption struct {
	Value, Label string
	Selected     bool
}

// newFilterMenu also offers the selected value, because the record keeps names that the manifest no longer has.
func newFilterMenu(label, name, selected string, values []string) filterMenu {
	if selected != "" && !slices.Contains(values, selected) {
		values = append(slices.Clip(values), selected)
	}
	menu := filterMenu{Label: label, Name: name}
	for _, value := range values {
		menu.Options = append(menu.Options, filterOption{value, value, value == selected})
	}
	return menu
}

func personMenu(m *manifest.Manifest, selected string) filterMenu {
	return newFilterMenu("Person", "person", selected, append(slices.Sorted(maps.Keys(m.People)), manifest.Operator))
}

func channelMenu(selected string) filterMenu {
	return newFilterMenu("Channel", "channel", selected, slices.Sorted(slices.Values(manifest.CallerNames())))
}

// menus returns the filters that a viewer is offered. A member's menu of agents has only those of the turns on
// the page, so that it names no agent which they do not know.
func (f turnFilter) menus(r *request, turns []*query.Turn) (menus []filterMenu) {
	agents := r.manifest.AgentNames()
	if r.viewer.Admin {
		menus = append(menus, personMenu(r.manifest, f.Person))
	} else {
		agents = slices.DeleteFunc(slices.Clone(agents), func(agent string) bool {
			return !slices.ContainsFunc(turns, func(t *query.Turn) bool { return t.Agent == agent })
		})
	}
	outcomes := newFilterMenu("Outcome", "outcome", f.Outcome, query.Outcomes())
	for i, option := range outcomes.Options {
		outcomes.Options[i].Label = outcomeLabel(option.Value)
	}
	return append(menus, newFilterMenu("Agent", "agent", f.Agent, agents), channelMenu(f.Channel), outcomes)
}
