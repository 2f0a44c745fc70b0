package chat

import (
	"context"
	"maps"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// progressTTL is how long a turn's progress is shown if no heartbeat repeats it.
const progressTTL = 10 * time.Second

// changes holds the latest progress of each turn, and wakes the pages that show a chat. The zero value is
// ready for concurrent use.
type changes struct {
	mu       sync.Mutex
	progress map[string]report // by turn
	watched  map[id.Conversation]*watchedChat
}

type watchedChat struct {
	signals map[chan struct{}]bool
	log     entryLog
}

type report struct {
	progress *pb.Progress
	at       time.Time
}

func (c *changes) apply(change *pb.ChatChange, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.progress, func(_ string, r report) bool { return now.Sub(r.at) > progressTTL })
	if change.Progress != nil {
		if c.progress == nil {
			c.progress = map[string]report{}
		}
		same := proto.Equal(c.progress[change.Turn].progress, change.Progress)
		if c.progress[change.Turn] = (report{change.Progress, now}); same {
			return
		}
	}
	watched := c.watched[id.Conversation(change.Conversation)]
	if watched == nil {
		return
	}
	for changed := range watched.signals {
		if len(changed) == 0 {
			changed <- struct{}{} // Only the holder of the lock sends, so this cannot block.
		}
	}
}

// Progress returns the latest progress of a turn, or nil if it has reported none lately.
func (c *Connector) Progress(turn string) *pb.Progress {
	c.changes.mu.Lock()
	defer c.changes.mu.Unlock()
	if latest := c.changes.progress[turn]; time.Since(latest.at) <= progressTTL {
		return latest.progress
	}
	return nil
}

// Watch signals each change in a chat, until stop is called. A signal can be lost during an outage.
func (c *Connector) Watch(conversation id.Conversation) (changed <-chan struct{}, stop func()) {
	signal := make(chan struct{}, 1)
	c.changes.mu.Lock()
	defer c.changes.mu.Unlock()
	if c.changes.watched == nil {
		c.changes.watched = map[id.Conversation]*watchedChat{}
	}
	if c.changes.watched[conversation] == nil {
		c.changes.watched[conversation] = &watchedChat{signals: map[chan struct{}]bool{}}
	}
	watched := c.changes.watched[conversation]
	watched.signals[signal] = true
	return signal, func() {
		c.changes.mu.Lock()
		defer c.changes.mu.Unlock()
		if delete(watched.signals, signal); len(watched.signals) == 0 {
			delete(c.changes.watched, conversation)
		}
	}
}

// Entries returns a chat's entries, oldest first. The caller must not modify them. While the chat is
// watched, it reads only those that have changed.
func (c *Connector) Entries(ctx context.Context, conversation id.Conversation) ([]Entry, error) {
	log := &entryLog{}
	c.changes.mu.Lock()
	if watched := c.changes.watched[conversation]; watched != nil {
		log = &watched.log
	}
	c.changes.mu.Unlock()
	return log.read(ctx, c.Chats, conversation)
}
