package console

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/report"
)

// The charts give every position in percent, so that they fill any width while their text keeps its size.

// percentOf returns a share in percent, with two decimals.
func percentOf(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(part/whole*1e4) / 100
}

// A dayChart has a column for each day of a month.
type dayChart struct {
	Columns []dayColumn
	Grid    []chartLine
	// Budget is the line of the viewer's daily budget, if they have one.
	Budget *chartLine
}

type dayColumn struct {
	Date time.Time
	report.Spend
	X, Width, Middle, Y, Height float64
	Labelled                    bool
}

type chartLine struct{ Y, Dollars float64 }

func newDayChart(month time.Time, days []report.Share, budget *float64) (chart dayChart) {
	var highest float64
	spent := map[string]report.Spend{}
	for _, day := range days {
		spent[day.Name], highest = day.Spend, max(highest, day.CostUSD)
	}
	if budget != nil {
		highest = max(highest, *budget)
	}
	step := gridStep(highest)
	lines := max(1, math.Ceil(highest/step))
	top := lines * step
	lineAt := func(dollars float64) chartLine { return chartLine{percentOf(top-dollars, top), dollars} }
	for i := range int(lines) + 1 {
		chart.Grid = append(chart.Grid, lineAt(float64(i)*step))
	}
	if budget != nil {
		chart.Budget = new(lineAt(*budget))
	}
	length := month.AddDate(0, 1, -1).Day()
	across := func(days float64) float64 { return percentOf(days, float64(length)) }
	for i := range length {
		date, left := month.AddDate(0, 0, i), float64(i)
		column := dayColumn{
			Date: date, Spend: spent[date.Format(time.DateOnly)], Labelled: i == 0 || date.Day()%5 == 0,
			X: across(left + 0.15), Width: across(0.7), Middle: across(left + 0.5),
		}
		column.Height = visiblePercent(column.CostUSD, top)
		column.Y = percentOf(100-column.Height, 100)
		chart.Columns = append(chart.Columns, column)
	}
	return chart
}

// gridStep returns a round amount that divides highest into at most four parts.
func gridStep(highest float64) float64 {
	for power := 0.01; ; power *= 10 {
		for _, step := range []float64{power, 2 * power, 5 * power} {
			if 4*step >= highest {
				return step
			}
		}
	}
}

// visiblePercent is percentOf, but a cost above zero always gets a bar that can be seen.
func visiblePercent(cost, whole float64) float64 {
	if cost <= 0 {
		return 0
	}
	return max(percentOf(cost, whole), 1)
}

// A usageBreakdown is a table with a bar for each agent, person or job.
type usageBreakdown struct {
	Column, Title string
	// Top has the highest costs, and Rest the others.
	Top, Rest []usageBar
}

type usageBar struct {
	report.Share
	Percent float64
}

// newUsageBreakdown takes shares that start with the highest cost.
func newUsageBreakdown(column, title string, shares []report.Share) usageBreakdown {
	const shownAtOnce = 10
	var bars []usageBar
	for _, share := range shares {
		share.Name = cmp.Or(share.Name, "Jobs and unlisted senders")
		bars = append(bars, usageBar{share, visiblePercent(share.CostUSD, shares[0].CostUSD)})
	}
	top := min(shownAtOnce, len(bars))
	return usageBreakdown{Column: column, Title: title, Top: slices.Clip(bars[:top]), Rest: bars[top:]}
}
