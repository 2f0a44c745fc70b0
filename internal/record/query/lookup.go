package query

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/store"
)

// collect returns the events that keep accepts, from the blocks that wanted accepts.
func (r Reader) collect(
	ctx context.Context, blocks []store.Block, wanted func(store.Block) bool, keep func(store.StoredEvent) bool,
) (events []store.StoredEvent, err error) {
	err = r.readBlocks(ctx, store.AnyKind, blocks, wanted, func(event store.StoredEvent) error {
		if keep(event) {
			events = append(events, event)
		}
		return nil
	})
	return events, err
}

// Turn returns the turn whose id starts with prefix. The error is ErrNotFound or an AmbiguousError unless
// there is exactly one.
func (r Reader) Turn(ctx context.Context, prefix Prefix) (*Turn, error) {
	return r.ViewAll().Turn(ctx, prefix)
}

// Turn is Reader.Turn among the turns that the view has. Other turns do not make a prefix ambiguous.
func (v View) Turn(ctx context.Context, prefix Prefix) (*Turn, error) {
	grouped, err := v.reader.eventsOfTurns(ctx, prefix)
	if err != nil {
		return nil, err
	}
	var found *Turn
	matches := map[string]time.Time{}
	for turn, events := range grouped {
		if t := assemble(turn, events); v.has(t.Person) {
			found, matches[turn] = t, t.began
		}
	}
	switch {
	case found == nil:
		return nil, ErrNotFound
	case len(matches) > 1:
		return nil, &AmbiguousError{matches}
	case v.all:
		found.Answers, err = v.reader.answeredCall(ctx, found.Message)
	}
	return v.restrict(found), err
}

// eventsOfTurns returns, by turn, the events of the turns whose ids start with the prefixes, and the events
// that refer to those turns.
func (r Reader) eventsOfTurns(ctx context.Context, prefixes ...Prefix) (map[string][]store.StoredEvent, error) {
	if len(prefixes) == 0 {
		return nil, nil
	}
	var starts []string
	for _, prefix := range prefixes {
		starts = append(starts, string(prefix))
	}
	wanted := func(turn string) bool {
		return slices.ContainsFunc(prefixes, func(p Prefix) bool { return p.starts(turn) })
	}
	parts, err := r.events.BlocksOfTurns(ctx, starts...)
	if err != nil {
		return nil, err
	}
	events, err := readEach(ctx, parts, func(ctx context.Context, part store.Block) ([]store.StoredEvent, error) {
		return r.collect(ctx, []store.Block{part}, everyBlock,
			func(e store.StoredEvent) bool { return wanted(e.Turn) || wanted(linkedTurn(e)) })
	})
	grouped := byTurn(slices.Concat(events...))
	maps.DeleteFunc(grouped, func(turn string, events []store.StoredEvent) bool {
		return !wanted(turn) || !slices.ContainsFunc(events, func(e store.StoredEvent) bool { return e.Turn == turn })
	})
	return grouped, err
}

// byTurn lists each event under its own turn, and under the turn that it refers to.
func byTurn(events []store.StoredEvent) map[string][]store.StoredEvent {
	turns := map[string][]store.StoredEvent{}
	for _, event := range events {
		turns[event.Turn] = append(turns[event.Turn], event)
		if linked := linkedTurn(event); linked != "" && linked != event.Turn {
			turns[linked] = append(turns[linked], event)
		}
	}
	return turns
}
