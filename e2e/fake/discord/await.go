package discord

import (
	"fmt"
	"strings"
)

// AwaitReply waits until the bot has posted a message that shows the text, and returns the first such
// message. It skips the messages that were sent without a notification. The channel need not exist yet.
func (s *Server) AwaitReply(channelID ID, text string) (found Message) {
	s.t.Helper()
	s.Await(fmt.Sprintf("a reply with %q in channel %s", text, channelID), func() bool {
		if _, exists := s.Channel(channelID); !exists {
			return false
		}
		for _, m := range s.Replies(channelID) {
			if m.Flags&FlagSuppressNotifications == 0 && strings.Contains(m.Visible(), text) {
				found = m
				return true
			}
		}
		return false
	})
	return found
}
