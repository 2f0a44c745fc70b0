package query

import (
	"context"
	"maps"
	"slices"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
)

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
