package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Unfinished is the outcome by which a TurnQuery selects the turns that have none.
const Unfinished = "unfinished"

// Outcomes lists the outcomes that a TurnQuery can select.
func Outcomes() []string {
	all := []string{Unfinished}
	for status := range int32(len(pb.Status_name) - 1) {
		all = append(all, notice.Name(pb.Status(status+1)))
	}
	return all
}

// A TurnQuery selects a page of turns. An empty field selects all of them.
type TurnQuery struct {
	// Period holds the time at which the message arrived.
	Period
	Person, Agent, Connector string
	// Outcome is one of Outcomes.
	Outcome      string
	Conversation id.Conversation
	// Reference is the start of the turn's id.
	Reference Prefix
	Before    Cursor
	// Limit is PageSize if it is zero.
	Limit int
}

// Turns returns a page of turns, the one with the newest message first. Each has only its message and its reply.
// A turn whose message is not in the record is not listed.
func (v View) Turns(ctx context.Context, q TurnQuery) (Page[*Turn], error) {
	rows, err := v.rows(ctx, q)
	if err != nil {
		return Page[*Turn]{}, err
	}
	turns, err := v.readRows(ctx, q, rows.Items)
	return Page[*Turn]{Items: slices.DeleteFunc(turns, isNil), Next: rows.Next}, err
}

func isNil(t *Turn) bool { return t == nil }

// Conversation returns a page of one conversation's turns, newest first. Each has its message, the transcripts
// of its voice notes and its reply.
func (v View) Conversation(ctx context.Context, of id.Conversation, before Cursor) (Page[*Turn], error) {
	if of == "" {
		return Page[*Turn]{}, nil
	}
	page, err := v.Turns(ctx, TurnQuery{Conversation: of, Before: before})
	if err != nil {
		return page, err
	}
	var withFiles []Prefix
	for _, t := range page.Items {
		if len(t.Message.Attachments) > 0 {
			withFiles = append(withFiles, Prefix(t.ID))
		}
	}
	events, err := v.reader.eventsOfTurns(ctx, withFiles...)
	for _, t := range page.Items {
		for _, event := range events[string(t.ID)] {
			t.addHeard(event)
		}
	}
	return page, err
}

const (
	// maxSearched is how many turns one call of Search reads at most.
	maxSearched = 5000
	// searchBatch is how many turns Search reads before it looks at the time again. It is small because NATS
	// takes several milliseconds for a turn that is far from the previous one.
	searchBatch = 2 * parallelReads
)

// Search is Turns for the turns whose message or reply contains a text, in any case. The index has no text, so
// it reads turn after turn until the page is full, or until the time that it may take has passed. A page can
// therefore be short, or empty, and still have a Next, whose time says how far back the search has read.
func (v View) Search(ctx context.Context, q TurnQuery, text string, mayTake time.Duration) (Page[*Turn], error) {
	deadline, limit := time.Now().Add(mayTake), cmp.Or(q.Limit, PageSize)
	q.Limit, text = maxSearched, strings.ToLower(text)
	rows, err := v.rows(ctx, q)
	if err != nil {
		return Page[*Turn]{}, err
	}
	page, left := Page[*Turn]{Next: rows.Next}, len(rows.Items)
	for batch := range slices.Chunk(rows.Items, searchBatch) {
		turns, err := v.readRows(ctx, q, batch)
		if err != nil {
			return Page[*Turn]{}, err
		}
		for i, t := range turns {
			if t != nil && t.contains(text) {
				page.Items = append(page.Items, t)
			}
			left--
			if left > 0 && (len(page.Items) == limit || i == len(turns)-1 && time.Now().After(deadline)) {
				page.Next = rowCursor(batch[i])
				return page, nil
			}
		}
	}
	return page, nil
}

func (t *Turn) contains(lowerCase string) bool {
	texts := []string{t.Message.Text}
	if t.Reply != nil {
		texts = append(texts, t.Reply.Text)
		for _, passage := range t.Reply.Earlier {
			texts = append(texts, passage.Text)
		}
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), lowerCase) })
}

// rows selects a page from the index.
func (v View) rows(ctx context.Context, q TurnQuery) (Page[store.Row], error) {
	person, conversation := store.NameKey(q.Person), store.IDKey(string(q.Conversation))
	agent, connector := uint32(store.NameKey(q.Agent)), uint32(store.NameKey(q.Connector))
	lowest, highest := store.IDKeyRange(string(q.Reference))
	status, isStatus := pb.Status_value["STATUS_"+strings.ToUpper(q.Outcome)]
	anyOutcome, unfinished, anyTime := q.Outcome == "", q.Outcome == Unfinished, q.Period == Period{}
	visible := v.rowFilter()
	found := newest[store.Row]{limit: cmp.Or(q.Limit, PageSize), before: q.Before, place: rowCursor}
	err := v.reader.events.EachRow(ctx, func(row store.Row) {
		if visible(row) && lowest <= row.Turn && row.Turn <= highest &&
			(person == 0 || row.Person == person) && (q.Conversation == "" || row.Conversation == conversation) &&
			(agent == 0 || row.Agent == agent) && (connector == 0 || row.Connector == connector) &&
			(anyOutcome || row.Ended == 0 && unfinished || row.Ended != 0 && isStatus && row.Status == pb.Status(status)) &&
			(anyTime || q.holds(time.Unix(0, row.Time))) {
			found.add(row)
		}
	})
	return found.page(), err
}

// readRows returns each row's turn. That is nil if its message is gone, or if only a key matched.
func (v View) readRows(ctx context.Context, q TurnQuery, rows []store.Row) ([]*Turn, error) {
	return readEach(ctx, rows, func(ctx context.Context, row store.Row) (*Turn, error) {
		received, err := v.reader.events.At(ctx, row.Received)
		if received.GetReceived() == nil || !v.has(received.Person) || !q.Reference.starts(received.Turn) ||
			q.Conversation != "" && received.Conversation != string(q.Conversation) {
			return nil, err
		}
		events := []store.StoredEvent{received}
		ended, err := v.reader.events.At(ctx, row.Ended)
		if ended.GetTurn() == received.Turn {
			events = append(events, ended)
		}
		return v.restrict(assemble(received.Turn, events)), err
	})
}
