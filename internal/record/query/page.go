package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/internal/store"
)

// PageSize is how many items a page has, unless a query asks for another number.
const PageSize = 20

// A Page is a part of a list, newest first.
type Page[T any] struct {
	Items []T
	// Next selects the following page. It is zero if there is none.
	Next Cursor
}

// A Cursor is a place in a list, and selects what is older. It stays valid while the record changes. It is made
// of an item's own time and id, so it says nothing about other items. The zero Cursor selects everything.
type Cursor struct {
	nanos int64
	key   uint64
}

// CursorAfter returns the cursor that selects what happened up to and including a time.
func CursorAfter(t time.Time) Cursor { return Cursor{nanos: t.UnixNano() + 1} }

// ParseCursor reads the result of Cursor.String.
func ParseCursor(text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	first, second, _ := strings.Cut(text, "-")
	nanos, timeErr := strconv.ParseInt(first, 10, 64)
	key, keyErr := strconv.ParseUint(second, 16, 64)
	if timeErr != nil || keyErr != nil {
		return Cursor{}, fmt.Errorf("%q is not a place in a list", text)
	}
	return Cursor{nanos, key}, nil
}

// String is empty for the zero Cursor, and is safe in a URL.
func (c Cursor) String() string {
	if c.IsZero() {
		return ""
	}
	return fmt.Sprintf("%d-%x", c.nanos, c.key)
}

// IsZero reports whether the cursor selects everything.
func (c Cursor) IsZero() bool { return c == Cursor{} }

// Time returns the time of the item at the cursor.
func (c Cursor) Time() time.Time { return time.Unix(0, c.nanos).UTC() }

func (c Cursor) compare(other Cursor) int {
	if c.nanos != other.nanos {
		return cmp.Compare(c.nanos, other.nanos)
	}
	return cmp.Compare(c.key, other.key)
}

func (c Cursor) admits(item Cursor) bool { return c.IsZero() || item.compare(c) < 0 }

func rowCursor(row store.Row) Cursor    { return Cursor{row.Time, row.Turn} }
func markCursor(mark store.Mark) Cursor { return Cursor{mark.Time, mark.Key} }

// newest keeps the newest items before a cursor. It never holds more than twice its limit.
type newest[T any] struct {
	limit  int
	before Cursor
	place  func(T) Cursor

	items []T
	// more says that older items were dropped.
	more bool
}

func (n *newest[T]) add(item T) {
	if !n.before.admits(n.place(item)) {
		return
	}
	if n.items = append(n.items, item); len(n.items) >= 2*n.limit {
		n.trim()
	}
}

// trim sorts oldest first, because the items arrive in nearly that order.
func (n *newest[T]) trim() {
	slices.SortFunc(n.items, func(a, b T) int { return n.place(a).compare(n.place(b)) })
	if extra := len(n.items) - n.limit; extra > 0 {
		n.items, n.more = slices.Delete(n.items, 0, extra), true
	}
}

// page ends the collection.
func (n *newest[T]) page() Page[T] {
	n.trim()
	slices.Reverse(n.items)
	if !n.more {
		return Page[T]{Items: n.items}
	}
	return Page[T]{Items: n.items, Next: n.place(n.items[len(n.items)-1])}
}

// parallelReads is how many requests one query has on their way to NATS.
const parallelReads = 4

// readEach returns the result of read for each item, in the order of the items.
func readEach[T, R any](ctx context.Context, items []T, read func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, item := range items {
		reads.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = read(ctx, item)
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}
