package chat

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An Entry is a stored entry, with what a page needs besides.
type Entry struct {
	*pb.ChatEntry
	// HTML renders the text as Markdown. It does the work only once, because a live page asks many times a second.
	HTML func() string
	// Unanswered is set for a message whose turn has not ended.
	Unanswered bool
}

// An entryLog is what has been read of a chat. The zero value is ready for concurrent use.
type entryLog struct {
	mu       sync.Mutex
	position uint64
	entries  map[string]Entry
}

func (l *entryLog) read(ctx context.Context, chats store.Chats, conversation id.Conversation) ([]Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		l.entries = map[string]Entry{}
	}
	var err error
	l.position, err = chats.ReadEntries(ctx, conversation, l.position, func(entry *pb.ChatEntry) {
		render := func() string { return markdown.Page(entry.Text) }
		l.entries[entry.Id] = Entry{ChatEntry: entry, HTML: sync.OnceValue(render)}
	})
	if err != nil {
		return nil, err
	}
	sorted := slices.SortedFunc(maps.Values(l.entries), func(a, b Entry) int {
		return cmp.Or(a.Time.AsTime().Compare(b.Time.AsTime()), cmp.Compare(a.Id, b.Id))
	})
	for i, entry := range sorted {
		_, hasReply := l.entries[ReplyPrefix+entry.Id]
		sorted[i].Unanswered = entry.FromPerson && entry.Status == pb.Status_STATUS_UNSPECIFIED && !hasReply
	}
	return sorted, nil
}
