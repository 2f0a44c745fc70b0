package email

import (
	"strings"

	"github.com/openstation-dev/openstation/internal/connector"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// LocatePost implements [connector.PostLocator]. The next turn is the one in the post's thread. A post has
// its thread's id, because any mail of the thread counts as a reply to it.
func (*channel) LocatePost(post connector.Reply, _ string) *pb.PostPlace {
	to, err := parseAddress(post.Address)
	if err != nil {
		return nil
	}
	thread := to.threadFor(post)
	return &pb.PostPlace{Conversation: conversationOf(strings.ToLower(to.To), thread), Message: thread}
}

// conversationOf names a conversation. Each sender in a thread has their own.
func conversationOf(sender, thread string) string { return sender + " " + thread }
