package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A placeKind says what an address points to. The values are stored.
type placeKind string

const (
	// unresolved is a delivery's chat, which may be a channel, a thread or a user.
	unresolved      placeKind = "chat"
	inDM            placeKind = "dm"
	inChannel       placeKind = "channel"
	inThread        placeKind = "thread"
	inPrivateThread placeKind = "private"
	// inNewThread is the thread under a message in a channel. The first reply opens it, so a sender who
	// gets no reply opens none. It will have that message's id.
	inNewThread placeKind = "new"
)

// An address is where a reply goes. It is stored in receipts and reminders.
type address struct {
	kind placeKind
	// channel is the DM, or the server's channel. For a thread it is the thread's parent.
	channel, thread snowflake
	// trigger is the message or interaction that is being answered, and user is its sender. A delivery has
	// no trigger, and has a user only in a DM.
	trigger, user snowflake
}

func (a address) String() string {
	return fmt.Sprintf("%s/%s/%s/%s/%s", a.kind, a.channel, a.thread, a.trigger, a.user)
}

func parseAddress(stored string) address {
	var fields [5]string
	copy(fields[:], strings.Split(stored, "/"))
	return address{
		kind: placeKind(fields[0]), channel: parseSnowflake(fields[1]), thread: parseSnowflake(fields[2]),
		trigger: parseSnowflake(fields[3]), user: parseSnowflake(fields[4]),
	}
}

// addressOf returns the address of a channel, a thread or a DM.
func addressOf(info channelInfo) address {
	switch {
	case info.Type == disgo.ChannelTypeDM && len(info.Recipients) > 0:
		return address{kind: inDM, channel: info.ID, user: info.Recipients[0].ID}
	case info.Type == disgo.ChannelTypeGuildPrivateThread:
		return address{kind: inPrivateThread, channel: info.ParentID, thread: info.ID}
	case info.isThread():
		return address{kind: inThread, channel: info.ParentID, thread: info.ID}
	}
	return address{kind: inChannel, channel: info.ID}
}

// target returns the id that Discord's calls take for the address.
func (a address) target() snowflake { return cmp.Or(a.thread, a.channel) }

func (a address) conversation() string {
	if a.kind == inDM {
		return a.user.String()
	}
	return a.target().String()
}

// chats returns the ids that a route may name. A thread has its channel's too, and a DM has its user's.
func (a address) chats() []string {
	switch a.kind {
	case inDM:
		return []string{a.user.String(), a.channel.String()}
	case inChannel:
		return []string{a.channel.String()}
	default:
		return []string{a.channel.String(), a.thread.String()}
	}
}

// Address takes the id of a channel, a thread or a user.
func (c *channel) Address(chat string) string {
	return address{kind: unresolved, channel: parseSnowflake(chat)}.String()
}

// resolve finds out what a delivery's chat is. The ids of users and channels look alike.
func (c *channel) resolve(ctx context.Context, a address) (address, error) {
	if a.kind != unresolved {
		return a, nil
	}
	if a.channel == 0 {
		return a, connector.Permanent(errors.New("the chat is not a Discord id, which is a number"))
	}
	if _, listed := c.env.Manifest.Current().Identify(manifest.ConnectorDiscord, a.channel.String()); !listed {
		info, err := c.directory.channel(ctx, a.channel)
		if !hasCode(err, rest.JSONErrorCodeUnknownChannel) {
			return addressOf(info), err
		}
	}
	dm, err := c.directory.openDM(ctx, a.channel)
	if err != nil {
		return a, fmt.Errorf("find a channel or a user with the id %s: %w", a.channel, err)
	}
	return address{kind: inDM, channel: dm, user: a.channel}, nil
}

// A sentMessage locates one of the bot's messages. Its string is the id that the shared code stores.
type sentMessage struct {
	channel, id snowflake
	// conversation is where the answers to the message arrive.
	conversation string
}

func (s sentMessage) String() string { return fmt.Sprintf("%s/%s/%s", s.channel, s.id, s.conversation) }

func parseSentMessage(stored string) sentMessage {
	var fields [3]string
	copy(fields[:], strings.Split(stored, "/"))
	return sentMessage{parseSnowflake(fields[0]), parseSnowflake(fields[1]), fields[2]}
}

// LocatePost implements [connector.PostLocator]. The next turn is the one in the same DM or thread. For a
// post in a channel, it is the one in the thread under the post.
func (c *channel) LocatePost(_ connector.Reply, messageID string) *pb.PostPlace {
	sent := parseSentMessage(messageID)
	if sent.id == 0 {
		return nil
	}
	return &pb.PostPlace{Conversation: sent.conversation, Message: sent.id.String()}
}
