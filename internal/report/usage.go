package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/store"
)

// MonthLayout is how a month is written, for package time.
const MonthLayout = "2006-01"

// barWidth is the length of the longest bar in a table.
const barWidth = 24

// Usage is what a workspace's turns cost in one UTC month.
type Usage struct {
	Workspace string `json:"workspace"`
	Month     string `json:"month"`
	Spend
	// Days are in date order. The other lists start with the highest cost.
	Days   []Share `json:"days"`
	Agents []Share `json:"agents"`
	// People has an empty name for schedules, triggers and unlisted senders.
	People []Share `json:"people"`
	// Jobs has names such as "schedule digest". It lacks the turns that the first release stored.
	Jobs []Share `json:"jobs"`
	// PeopleByAgent is in the order of People, and has each person's highest cost first.
	PeopleByAgent []PersonShare `json:"people_by_agent"`
}

// Spend is a number of turns and their cost.
type Spend struct {
	Turns   int     `json:"turns"`
	CostUSD float64 `json:"cost_usd"`
	// EstimatedUSD is the part of the cost that claude has not reported.
	EstimatedUSD float64 `json:"estimated_usd,omitempty"`
}

// A Share is the spend of one day, agent, person or job.
type Share struct {
	Name string `json:"name"`
	Spend
}

// A PersonShare is what one person has spent with one agent.
type PersonShare struct {
	Person string `json:"person"`
	Agent  string `json:"agent"`
	Spend
}

// ReadUsage adds up the month that holds t.
func ReadUsage(ctx context.Context, b *bus.Bus, t time.Time) (*Usage, error) {
	stores, err := store.Open(ctx, b)
	if err != nil {
		return nil, err
	}
	ledger, err := stores.Usage.Month(ctx, t)
	if err != nil {
		return nil, err
	}
	return SumUsage(b.Namespace, t, ledger), nil
}

// SumUsage adds up accounts of the month that holds t.
func SumUsage(workspace string, t time.Time, ledger map[store.Account]store.Spend) *Usage {
	var total store.Spend
	// ofPerson has one account for each of a person's agents.
	ofPerson := map[string]map[store.Account]store.Spend{}
	for account, spend := range ledger {
		total = total.Plus(spend)
		if ofPerson[account.Person] == nil {
			ofPerson[account.Person] = map[store.Account]store.Spend{}
		}
		withAgent := store.Account{Agent: account.Agent}
		ofPerson[account.Person][withAgent] = ofPerson[account.Person][withAgent].Plus(spend)
	}
	agent := func(a store.Account) string { return a.Agent }
	u := &Usage{
		Workspace: workspace, Month: t.UTC().Format(MonthLayout), Spend: rounded(total),
		Days:          shares(ledger, func(a store.Account) string { return a.Day }),
		Agents:        byCost(shares(ledger, agent)),
		People:        byCost(shares(ledger, func(a store.Account) string { return a.Person })),
		Jobs:          byCost(shares(ledger, func(a store.Account) string { return a.Job })),
		PeopleByAgent: []PersonShare{},
	}
	u.Jobs = slices.DeleteFunc(u.Jobs, func(job Share) bool { return job.Name == "" })
	for _, person := range u.People {
		for _, share := range byCost(shares(ofPerson[person.Name], agent)) {
			u.PeopleByAgent = append(u.PeopleByAgent, PersonShare{person.Name, share.Name, share.Spend})
		}
	}
	return u
}

// byCost sorts shares so that the highest cost comes first.
func byCost(shares []Share) []Share {
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(b.CostUSD, a.CostUSD) })
	return shares
}

// shares groups the usage records, and sorts the groups by name.
func shares(ledger map[store.Account]store.Spend, name func(store.Account) string) []Share {
	sums := map[string]store.Spend{}
	for account, spend := range ledger {
		sums[name(account)] = sums[name(account)].Plus(spend)
	}
	all := []Share{}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		all = append(all, Share{Name: name, Spend: rounded(sums[name])})
	}
	return all
}

// rounded removes the rounding error that comes from adding floats in varying order.
func rounded(s store.Spend) Spend {
	round := func(usd float64) float64 { return max(0, math.Round(usd*1e8)/1e8) }
	return Spend{Turns: s.Turns, CostUSD: round(s.CostUSD), EstimatedUSD: round(s.EstimatedUSD)}
}

// Print writes the usage for a person to read.
func (u *Usage) Print(w io.Writer) error {
	if u.Turns == 0 {
		_, err := fmt.Fprintf(w, "%s ran no turns in %s.\n", u.Workspace, u.Month)
		return err
	}
	const nobody = "(nobody)"
	const pairTitle = "PERSON / AGENT"
	var pairs []Share
	for _, share := range u.PeopleByAgent {
		pairs = append(pairs, Share{cmp.Or(share.Person, nobody) + " / " + share.Agent, share.Spend})
	}
	width := len(pairTitle)
	for _, share := range slices.Concat(pairs, u.Jobs) {
		width = max(width, len([]rune(share.Name)))
	}
	var text strings.Builder
	row := func(name, turns, cost, bar string) {
		fmt.Fprintln(&text, strings.TrimRight(fmt.Sprintf("%-*s  %6s  %9s  %s", width, name, turns, cost, bar), " "))
	}
	table := func(title string, shares []Share) {
		if len(shares) == 0 {
			return
		}
		dearest := slices.MaxFunc(shares, func(a, b Share) int { return cmp.Compare(a.CostUSD, b.CostUSD) })
		fmt.Fprintln(&text)
		row(title, "TURNS", "COST", "")
		for _, share := range shares {
			row(cmp.Or(share.Name, nobody), fmt.Sprint(share.Turns), share.cost(), bar(share.CostUSD, dearest.CostUSD))
		}
	}
	fmt.Fprintf(&text, "%s in %s (UTC)\n", u.Workspace, u.Month)
	table("DAY", u.Days)
	table("AGENT", u.Agents)
	table("PERSON", u.People)
	table(pairTitle, pairs)
	table("JOB", u.Jobs)
	fmt.Fprintln(&text)
	row("TOTAL", fmt.Sprint(u.Turns), u.cost(), "")
	if u.EstimatedUSD > 0 {
		fmt.Fprintf(&text, "\n~ includes an estimate, for model calls whose cost claude has not reported: %s in all.\n",
			dollars(u.EstimatedUSD))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// cost writes the cost, with a mark if some of it is an estimate.
func (s Spend) cost() string {
	if s.EstimatedUSD > 0 {
		return "~" + dollars(s.CostUSD)
	}
	return dollars(s.CostUSD)
}

func dollars(amount float64) string {
	if 0 < amount && amount < 0.005 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", amount)
}

// bar draws a cost as a fraction of the highest cost. A cost above zero always gets a visible bar.
func bar(part, most float64) string {
	if part <= 0 {
		return ""
	}
	return strings.Repeat("█", max(1, int(math.Round(part/most*barWidth))))
}
