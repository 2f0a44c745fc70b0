package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
)

// A DecidedCall is a call whose approval request is no longer open.
type DecidedCall struct {
	TimedCall
	// Turn is empty if the view has only the call, and not its turn.
	Turn id.Turn
	// Person, Agent and Job say who made the request.
	Person, Agent, Job string
}

// Decisions returns a page of past approval requests, the one that was asked last first. A person's view has
// the requests that they could answer, and those of their own turns. Open requests are left out, so a page
// can have fewer items than the limit, which is PageSize if it is zero.
func (v View) Decisions(ctx context.Context, before Cursor, limit int) (page Page[DecidedCall], err error) {
	found := newest[store.Mark]{limit: cmp.Or(limit, PageSize), before: before, place: markCursor}
	person := store.NameKey(v.person)
	err = v.reader.events.EachRequest(ctx, func(mark store.Mark) {
		if v.all || person != 0 && slices.Contains(mark.People, person) {
			found.add(mark)
		}
	})
	if err != nil {
		return page, err
	}
	marks := found.page()
	var prefixes []Prefix
	for _, mark := range marks.Items {
		prefixes = append(prefixes, Prefix(store.IDPrefix(mark.Turn)))
	}
	grouped, err := v.reader.eventsOfTurns(ctx, prefixes...)
	if err != nil {
		return page, err
	}
	// A call is listed under its first Asked event only, so a repeated event adds nothing.
	calls := map[Cursor]DecidedCall{}
	for turn, events := range grouped {
		t := assemble(turn, events)
		for _, call := range t.Calls {
			if call.Request == nil || call.Waiting || !v.has(t.Person) && !v.wasAsked(call) {
				continue
			}
			decided := DecidedCall{TimedCall: v.restrictCall(call), Person: t.Person, Agent: t.Agent, Job: t.Job}
			if v.has(t.Person) {
				decided.Turn = t.ID
			}
			calls[Cursor{call.AskedAt.UnixNano(), store.NameKey(call.Request.ID)}] = decided
		}
	}
	for _, mark := range marks.Items {
		if call, ok := calls[markCursor(mark)]; ok {
			page.Items = append(page.Items, call)
			delete(calls, markCursor(mark))
		}
	}
	page.Next = marks.Next
	return page, nil
}
