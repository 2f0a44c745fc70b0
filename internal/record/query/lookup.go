package query

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/store"
)

// A Prefix is an id or the start of one.
type Prefix string

// prefixShape also matches the words around an id that is copied from a notice or a log line.
var prefixShape = lazy.Compile(`^\W*(?:(?:ref|turn|conversation)\W+)?([0-9a-f]{4,32})\W*$`)

// ParsePrefix reads an id or its start as a person gives it, such as "3f9a1c07" or "(ref 3f9a1c07)".
func ParsePrefix(text string) (Prefix, error) {
	match := prefixShape.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return "", fmt.Errorf("%q is not an id: give 4 to 32 of its hex digits, such as 3f9a1c07", text)
	}
	return Prefix(match[1]), nil
}

func (p Prefix) starts(id string) bool { return strings.HasPrefix(id, string(p)) }

// ErrNotFound means that no id in the record starts with a prefix.
var ErrNotFound = errors.New("it is not in the record")

// An AmbiguousError means that several ids start with a prefix.
type AmbiguousError struct {
	// Matches has the time of each id's first event.
	Matches map[string]time.Time
}

func (e *AmbiguousError) Error() string { return fmt.Sprintf("it matches %d ids", len(e.Matches)) }

// onlyMatch returns the one id that the events have.
func onlyMatch(events []store.StoredEvent, idOf func(store.StoredEvent) string, prefix Prefix) (string, error) {
	matches := map[string]time.Time{}
	for _, event := range slices.Backward(events) {
		if prefix.starts(idOf(event)) {
			matches[idOf(event)] = timeOf(event)
		}
	}
	switch len(matches) {
	case 0:
		return "", ErrNotFound
	case 1:
		return slices.Collect(maps.Keys(matches))[0], nil
	}
	return "", &AmbiguousError{matches}
}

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

// A Transcript is what the record has of one conversation.
type Transcript struct {
	ID        id.Conversation `json:"id"`
	Connector string          `json:"connector"`
	Chat      string          `json:"chat"`
	// Turns are in the order in which their messages arrived.
	Turns []*Turn `json:"turns"`
}

// Transcript returns the conversation whose id starts with prefix. Its errors are those of Turn.
func (r Reader) Transcript(ctx context.Context, prefix Prefix) (*Transcript, error) {
	blocks, err := r.events.Blocks(ctx)
	if err != nil {
		return nil, err
	}
	// A Delivered event names no conversation, so it is found by its turn.
	delivered := map[string]bool{}
	keep := func(e store.StoredEvent) bool {
		_, known := delivered[e.Turn]
		if !known && !prefix.starts(e.Conversation) {
			return false
		}
		delivered[e.Turn] = delivered[e.Turn] || e.GetDelivered() != nil
		return true
	}
	hasConversation := func(b store.Block) bool { return b.MayHaveConversation(string(prefix)) }
	events, err := r.collect(ctx, blocks, hasConversation, keep)
	if err != nil {
		return nil, err
	}
	conversation, err := onlyMatch(events, func(e store.StoredEvent) string { return e.Conversation }, prefix)
	if err != nil {
		return nil, err
	}
	turns := slices.Collect(maps.Keys(delivered))
	undelivered := slices.DeleteFunc(slices.Clone(turns), func(turn string) bool { return delivered[turn] })
	deliveries, err := r.collect(ctx, blocks, func(b store.Block) bool {
		return !hasConversation(b) && slices.ContainsFunc(undelivered, b.MayHaveTurn)
	}, keep)
	if err != nil {
		return nil, err
	}

	t := &Transcript{ID: id.Conversation(conversation)}
	grouped := byTurn(append(events, deliveries...))
	for _, turn := range turns {
		t.Turns = append(t.Turns, assemble(turn, grouped[turn]))
	}
	slices.SortFunc(t.Turns, func(a, b *Turn) int { return a.began.Compare(b.began) })
	newest := t.Turns[len(t.Turns)-1]
	t.Connector, t.Chat = newest.Connector, newest.Chat
	return t, nil
}
