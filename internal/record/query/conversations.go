package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
)

// A Conversation summarises what the record has of one DM, group, topic or thread.
type Conversation struct {
	ID        id.Conversation `json:"id"`
	Connector string          `json:"connector"`
	Chat      string          `json:"chat"`
	// Agent is the agent that was addressed last.
	Agent string `json:"agent"`
	// People are the listed people who wrote, in alphabetical order.
	People []string `json:"people"`
	// Turns counts the messages that are not chat commands.
	Turns int `json:"turns"`
	// LastAt is when the latest message arrived.
	LastAt time.Time `json:"last_at"`
	Direct bool      `json:"direct"`
	// Job is "schedule NAME" or "trigger NAME" for the conversation of a background turn.
	Job string `json:"job,omitempty"`
	// Latest is the start of the latest message.
	Latest string `json:"-"`
}

// Conversations lists the conversations in which a person wrote, or all of them if person is empty.
// The one with the newest message is first.
func (r Reader) Conversations(ctx context.Context, person string) ([]*Conversation, error) {
	page, err := r.ViewAll().Conversations(ctx, ConversationQuery{Person: person, Limit: math.MaxInt32})
	return page.Items, err
}

// A ConversationQuery selects a page of conversations. An empty field selects all of them.
type ConversationQuery struct {
	// Person is someone who wrote in the conversation.
	Person    string
	Connector string
	Before    Cursor
	// Limit is PageSize if it is zero.
	Limit int
}

// spareTallies is how many conversations beyond one page are counted at a time.
const spareTallies = 2000

// A tally is what the index says of one conversation.
type tally struct {
	key   uint64
	turns int
	// last and lastWithAgent are the latest message, and the latest one that has an agent.
	last, lastWithAgent message
	writers             []writer
}

// A message locates a Received event.
type message struct {
	at       Cursor
	sequence uint64
}

// A writer is a person's key, and a Received event that has their name.
type writer struct{ key, sequence uint64 }

func (t *tally) add(row store.Row) {
	if !row.Command {
		t.turns++
	}
	m := message{rowCursor(row), row.Received}
	if m.at.compare(t.last.at) > 0 {
		t.last = m
	}
	if row.Agent != 0 && m.at.compare(t.lastWithAgent.at) > 0 {
		t.lastWithAgent = m
	}
	if i := slices.IndexFunc(t.writers, func(w writer) bool { return w.key == row.Person }); i >= 0 {
		t.writers[i].sequence = row.Received
	} else if row.Person != 0 {
		t.writers = append(t.writers, writer{row.Person, row.Received})
	}
}

// Conversations returns a page of conversations, the one with the newest message first. In a person's view,
// a conversation consists of that person's turns only.
func (v View) Conversations(ctx context.Context, q ConversationQuery) (page Page[*Conversation], err error) {
	limit := cmp.Or(q.Limit, PageSize)
	wrote, connector := store.NameKey(q.Person), uint32(store.NameKey(q.Connector))
	visible := v.rowFilter()
	// A conversation is dropped once many newer ones are known, so that memory does not grow with the record.
	// If it has a later message it is added again, with a count that is too low.
	tallies := map[uint64]*tally{}
	var dropped Cursor
	pruneAt := limit + 2*spareTallies
	candidates := func() []*tally {
		found := slices.Collect(maps.Values(tallies))
		found = slices.DeleteFunc(found, func(t *tally) bool { return !q.Before.admits(t.last.at) })
		slices.SortFunc(found, func(a, b *tally) int { return b.last.at.compare(a.last.at) })
		return found
	}
	only, err := v.conversationsOf(ctx, wrote)
	if err != nil {
		return page, err
	}
	err = v.reader.events.EachRow(ctx, func(row store.Row) {
		if row.Conversation == 0 || !visible(row) || connector != 0 && row.Connector != connector ||
			only != nil && !only[row.Conversation] {
			return
		}
		if tallies[row.Conversation] == nil {
			tallies[row.Conversation] = &tally{key: row.Conversation}
		}
		tallies[row.Conversation].add(row)
		if len(tallies) > pruneAt {
			found := candidates()
			for _, t := range found[min(limit+spareTallies, len(found)):] {
				delete(tallies, t.key)
				if t.last.at.compare(dropped) > 0 {
					dropped = t.last.at
				}
			}
			pruneAt = len(tallies) + spareTallies
		}
	})
	if err != nil {
		return page, err
	}
	chosen := slices.DeleteFunc(candidates(), func(t *tally) bool { return t.last.at.compare(dropped) <= 0 })
	if len(chosen) > limit {
		chosen = chosen[:limit]
		page.Next = chosen[limit-1].last.at
	} else if !dropped.IsZero() {
		page.Next = Cursor{dropped.nanos, dropped.key + 1}
	}
	if !dropped.IsZero() {
		if err := v.countAgain(ctx, chosen); err != nil {
			return page, err
		}
	}
	page.Items, err = readEach(ctx, chosen, v.describe)
	page.Items = slices.DeleteFunc(page.Items, func(c *Conversation) bool { return c == nil })
	return page, err
}

// conversationsOf returns the keys of the conversations in which a person wrote, or nil if the key is zero.
func (v View) conversationsOf(ctx context.Context, person uint64) (map[uint64]bool, error) {
	if person == 0 {
		return nil, nil
	}
	keys, visible := map[uint64]bool{}, v.rowFilter()
	return keys, v.reader.events.EachRow(ctx, func(row store.Row) {
		if row.Person == person && visible(row) {
			keys[row.Conversation] = true
		}
	})
}

// countAgain gives the tallies every message of their conversations.
func (v View) countAgain(ctx context.Context, tallies []*tally) error {
	byKey, visible := map[uint64]*tally{}, v.rowFilter()
	for _, t := range tallies {
		*t = tally{key: t.key}
		byKey[t.key] = t
	}
	return v.reader.events.EachRow(ctx, func(row store.Row) {
		if t := byKey[row.Conversation]; t != nil && visible(row) {
			t.add(row)
		}
	})
}

// describe reads the names that a tally has only as keys. It returns nil if the latest message is gone.
func (v View) describe(ctx context.Context, t *tally) (*Conversation, error) {
	last, err := v.reader.events.At(ctx, t.last.sequence)
	if last.GetReceived() == nil || !v.has(last.Person) {
		return nil, err
	}
	read := func(sequence uint64) (event store.StoredEvent) {
		if sequence == last.Sequence {
			return last
		} else if err == nil {
			event, err = v.reader.events.At(ctx, sequence)
		}
		return event
	}
	c := &Conversation{
		ID: id.Conversation(last.Conversation), Connector: last.Connector, Chat: last.Chat, Job: last.Job,
		Agent: read(t.lastWithAgent.sequence).GetAgent(), People: []string{}, Turns: t.turns, LastAt: timeOf(last),
		Direct: last.GetReceived().Direct, Latest: startOfText(last.GetReceived().Text),
	}
	for _, w := range t.writers {
		if name := read(w.sequence).GetPerson(); name != "" {
			c.People = append(c.People, name)
		}
	}
	slices.Sort(c.People)
	return c, err
}

// startOfText returns a copy of the first 200 characters, so that a long text can be freed.
func startOfText(text string) string { return fmt.Sprintf("%.200s", text) }
