package discord

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// maxCommentGap is the longest time between a forward and the comment that was sent with it.
	maxCommentGap = 5 * time.Second
	maxForwards   = 256
)

// recentForwards keeps the latest forward of each sender in each channel, in memory. Discord sends the comment
// on a forward as the next message, so only that message shows whether the forward was for the bot. It is safe
// for concurrent use.
type recentForwards struct {
	latest *lru.Cache[channelAuthor, message]
}

type channelAuthor struct{ channel, author snowflake }

func newRecentForwards() recentForwards {
	latest, _ := lru.New[channelAuthor, message](maxForwards) // This fails only for a size that is not positive.
	return recentForwards{latest}
}

// add ignores a message that is not a forward.
func (f recentForwards) add(m *message) {
	if len(m.Snapshots) > 0 {
		f.latest.Add(channelAuthor{m.ChannelID, m.Author.ID}, *m) // A pointer would keep a whole history in memory.
	}
}

// commentedBy returns the forward that a message is the comment on, or nil.
func (f recentForwards) commentedBy(m *message) *message {
	forward, ok := f.latest.Peek(channelAuthor{m.ChannelID, m.Author.ID})
	if !ok || forward.ID >= m.ID || m.ID.time().Sub(forward.ID.time()) > maxCommentGap {
		return nil
	}
	return &forward
}
