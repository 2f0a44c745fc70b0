package console

import (
	"context"
	"time"

	"github.com/openstation-dev/openstation/internal/record/query"
)

const (
	// A text search reads turn after turn. Its first page must open as fast as any list. A reader who asks for
	// more is willing to wait.
	firstSearchTime, laterSearchTime = 120 * time.Millisecond, 2 * time.Second
	// referenceDigits is the length of a reference. Fewer hex digits are searched for as text.
	referenceDigits = 8
)

// turnsView is the data of the list of turns.
type turnsView struct {
	Admin  bool
	Filter turnFilter
	Menus  []filterMenu
	Turns  []shownTurn
	Links  pageLinks
	// SearchedText is set for a text search. SearchedTo is how far back it has read, or zero if it has read all.
	SearchedText bool
	SearchedTo   time.Time
}

func (c *console) turnsPage(r *request) (page, error) {
	filter, period, err := readTurnFilter(r)
	if err != nil {
		return page{}, err
	}
	q := query.TurnQuery{
		Period: period, Person: filter.Person, Agent: filter.Agent, Connector: filter.Channel, Outcome: filter.Outcome,
	}
	if q.Before, err = requestedCursor(r); err != nil {
		return page{}, err
	}
	found, searchedText, err := findTurns(r.Context(), c.recordOf(r), q, filter.Search)
	if err != nil {
		return page{}, err
	}
	view := turnsView{
		Admin: r.viewer.Admin, Filter: filter, Menus: filter.menus(r, found.Items), Turns: showTurns(found.Items),
		Links: linksAround(r, found.Next), SearchedText: searchedText,
	}
	if searchedText && !found.Next.IsZero() {
		view.SearchedTo = found.Next.Time()
	}
	return page{template: "turns", title: "Turns", section: "/turns", script: "turns.js", data: view}, nil
}

// findTurns takes search as a reference if some turn has it, and otherwise as text.
func findTurns(
	ctx context.Context, record query.View, q query.TurnQuery, search string,
) (found query.Page[*query.Turn], asText bool, err error) {
	if search == "" {
		found, err = record.Turns(ctx, q)
		return found, false, err
	}
	if prefix, err := query.ParsePrefix(search); err == nil && len(prefix) >= referenceDigits {
		byReference := q
		byReference.Reference = prefix
		if found, err := record.Turns(ctx, byReference); err != nil || len(found.Items) > 0 {
			return found, false, err
		}
	}
	mayTake := laterSearchTime
	if q.Before.IsZero() {
		mayTake = firstSearchTime
	}
	found, err = record.Search(ctx, q, search, mayTake)
	return found, true, err
}
