package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/report"
	"github.com/openstation-dev/openstation/internal/store"
)

// usageInterval is how often the console reads the usage that is new.
const usageInterval = 30 * time.Second

// followUsage keeps the totals of this month and the last one current until ctx ends. A page then has little to
// read, and the totals lose the name of a forgotten person although nobody opens one.
func (c *console) followUsage(ctx context.Context) {
	for ctx.Err() == nil {
		connected, cancel := c.whileConnected(ctx, requestTimeout)
		now := time.Now().UTC()
		// A page that needs the totals reports the errors.
		_, _ = c.stores.Usage.Month(connected, now)
		_, _ = c.stores.Usage.EarlierMonth(connected, now.AddDate(0, 0, -now.Day()))
		cancel()
		_ = backoff.Sleep(ctx, usageInterval)
	}
}

// usageView is the data of the Usage screen.
type usageView struct {
	*report.Usage
	Admin bool
	// Name is the month for a reader. Earlier and Later are the adjacent months, and Later is empty for this month.
	Name, Earlier, Later string
	Today                report.Spend
	Chart                dayChart
	Budgets              []budgetBar
	Breakdowns           []usageBreakdown
}

// PerTurn returns the mean cost of a turn.
func (v usageView) PerTurn() float64 { return v.CostUSD / float64(max(v.Turns, 1)) }

func (c *console) usagePage(r *request) (page, error) {
	now := time.Now().UTC()
	thisMonth := now.Format(report.MonthLayout)
	asked := cmp.Or(r.URL.Query().Get("month"), thisMonth)
	month, err := time.Parse(report.MonthLayout, asked)
	if err != nil || month.After(now) {
		return page{}, fail(http.StatusBadRequest, "The month must be written like "+thisMonth+", and cannot be a later one.")
	}
	read := c.stores.Usage.EarlierMonth
	if asked == thisMonth {
		read = c.stores.Usage.Month
	}
	accounts, err := read(r.Context(), month)
	if err != nil {
		return page{}, err
	}
	maps.DeleteFunc(accounts, func(a store.Account, _ store.Spend) bool { return !r.viewer.Sees(a.Person) })

	view := usageView{
		Usage: report.SumUsage(r.manifest.Name, month, accounts), Admin: r.viewer.Admin,
		Name: month.Format("January 2006"), Earlier: month.AddDate(0, -1, 0).Format(report.MonthLayout),
	}
	var dailyBudget *float64
	if asked == thisMonth {
		view.Budgets = budgetBars(r, accounts, now)
		if !r.viewer.Admin {
			dailyBudget = r.manifest.People[r.viewer.Person].Budget.DailyUSD
		}
	} else {
		view.Later = month.AddDate(0, 1, 0).Format(report.MonthLayout)
	}
	if i := slices.IndexFunc(view.Days, func(d report.Share) bool { return d.Name == now.Format(time.DateOnly) }); i >= 0 {
		view.Today = view.Days[i].Spend
	}
	view.Chart = newDayChart(month, view.Days, dailyBudget)
	view.Breakdowns = []usageBreakdown{newUsageBreakdown("Agent", "By agent", view.Agents)}
	if r.viewer.Admin {
		view.Breakdowns = append(view.Breakdowns, newUsageBreakdown("Person", "By person", view.People))
	}
	if len(view.Jobs) > 0 {
		view.Breakdowns = append(view.Breakdowns, newUsageBreakdown("Job", "By job", view.Jobs))
	}
	return page{template: "usage", title: "Usage", section: "/usage", data: view}, nil
}

// A budgetBar shows how much of one budget is spent.
type budgetBar struct {
	admission.Allowance
	Percent float64
	Tone    string
}

// Limit returns the budget in dollars.
func (b budgetBar) Limit() float64 { return *b.CapUSD }

// budgetBars returns the budgets that the viewer may see, the fullest first. What an agent has spent includes
// other people's turns, so only admins see an agent's budget.
func budgetBars(r *request, accounts map[store.Account]store.Spend, now time.Time) (bars []budgetBar) {
	for _, a := range admission.AllAllowances(r.manifest, accounts, now) {
		if a.CapUSD == nil || !r.viewer.Admin && (!a.Personal || !r.viewer.Sees(a.Owner)) {
			continue
		}
		bar := budgetBar{Allowance: a, Percent: 100, Tone: "bad"}
		if !a.HasUsed(1) {
			bar.Percent, bar.Tone = percentOf(a.Spent.CostUSD, *a.CapUSD), "info"
			if a.HasUsed(0.8) {
				bar.Tone = "warn"
			}
		}
		bars = append(bars, bar)
	}
	slices.SortFunc(bars, func(a, b budgetBar) int {
		return cmp.Or(cmp.Compare(b.Percent, a.Percent), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Period(), b.Period()))
	})
	return bars
}
