package query

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/store"
)

// LastActivity returns the time of the latest message in the record, for each of the people who has one.
func (r Reader) LastActivity(ctx context.Context, people []string) (map[string]time.Time, error) {
	names := map[uint64]string{}
	for _, name := range people {
		names[store.NameKey(name)] = name
	}
	latest := map[string]time.Time{}
	err := r.events.EachRow(ctx, func(row store.Row) {
		if name, listed := names[row.Person]; listed && time.Unix(0, row.Time).After(latest[name]) {
			latest[name] = time.Unix(0, row.Time).UTC()
		}
	})
	return latest, err
}

// A Stranger is an unlisted sender who was refused.
type Stranger struct {
	Connector string `json:"connector"`
	// ID is the channel's id for the sender.
	ID string `json:"id"`
	// Name is the display name that the sender had last. The sender chose it.
	Name   string    `json:"name"`
	LastAt time.Time `json:"last_at"`
}

// Strangers lists each sender who has been refused since a time, newest first. A limit above zero leaves out
// the older ones.
func (r Reader) Strangers(ctx context.Context, since time.Time, limit int) ([]Stranger, error) {
	latest := map[uint64]store.Mark{}
	newestFirst := func() []store.Mark {
		return slices.SortedFunc(maps.Values(latest), func(a, b store.Mark) int {
			return markCursor(b).compare(markCursor(a))
		})
	}
	keepNewest := func() {
		for _, mark := range newestFirst()[min(limit, len(latest)):] {
			delete(latest, mark.Key)
		}
	}
	err := r.events.EachStranger(ctx, func(mark store.Mark) {
		if !time.Unix(0, mark.Time).Before(since) && mark.Time >= latest[mark.Key].Time {
			latest[mark.Key] = mark
		}
		if limit > 0 && len(latest) > 2*limit {
			keepNewest()
		}
	})
	if err != nil {
		return nil, err
	} else if limit > 0 {
		keepNewest()
	}
	events, err := readEach(ctx, newestFirst(), func(ctx context.Context, mark store.Mark) (store.StoredEvent, error) {
		return r.events.At(ctx, mark.Sequence)
	})
	var found []Stranger
	for _, event := range events {
		if stranger := event.GetStranger(); stranger != nil {
			found = append(found, Stranger{
				Connector: event.Connector, ID: event.Sender, Name: stranger.Name, LastAt: timeOf(event),
			})
		}
	}
	return found, err
}
