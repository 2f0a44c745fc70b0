package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// ReplyPrefix keeps the id of a reply's entry apart from that of its message.
	ReplyPrefix = "reply-"

	expireEvery = time.Hour
	// retentionWithoutText is how long a workspace that keeps no text in its record keeps it in a chat. It is
	// as long as the stores keep any outcome.
	retentionWithoutText = 7 * 24 * time.Hour
)

// A channel is the part of the connector that runs only on the leader. To send a reply is to store it.
type channel struct{ *Connector }

// Listen takes the messages of every console process, this one included.
func (c channel) Listen(ctx context.Context, inbox *connector.Inbox) error {
	sends, err := rpc.ChatSend.Serve(c.env.Bus,
		func(ctx context.Context, req rpc.Request[*pb.ChatMessage]) (*pb.Ack, error) {
			return &pb.Ack{}, c.accept(ctx, inbox, req.Body)
		})
	if err != nil {
		return err
	}
	defer sends.Close()
	c.env.Health.Ready()
	for ; ctx.Err() == nil; _ = backoff.Sleep(ctx, expireEvery) {
		if keep := retention(c.env.Manifest.Current()); keep > 0 {
			if err := c.Expire(ctx, time.Now().Add(-keep)); err != nil && ctx.Err() == nil {
				c.env.Log.Error("could not remove old chat messages", "error", err)
			}
		}
	}
	return nil
}

// retention returns how long chat messages are kept, or zero for no limit. It is the shortest time that the
// manifest gives to people's words.
func retention(m *manifest.Manifest) time.Duration {
	limits := []time.Duration{m.Retention.Record, m.Retention.Sessions}
	if !m.Record.Text {
		limits = append(limits, retentionWithoutText)
	}
	var shortest time.Duration
	for _, limit := range limits {
		if limit > 0 && (shortest == 0 || limit < shortest) {
			shortest = limit
		}
	}
	return shortest
}

// accept stores the receipt before the entry, so that no chat shows a message which will never be answered.
func (c channel) accept(ctx context.Context, inbox *connector.Inbox, m *pb.ChatMessage) error {
	turn := string(c.client.TurnID(m.Key))
	entry := &pb.ChatEntry{
		Id: turn, Time: timestamppb.Now(), FromPerson: true, Text: m.Text, Files: m.Files, Press: m.Press,
	}
	e := OwnerOf(m.Chat).envelope()
	e.Key, e.Conversation, e.Agent, e.Attended = m.Key, m.Chat.Name, m.Chat.Agent, true
	e.Text, e.Attachments = m.Text, m.Files
	message := connector.Message{Envelope: e, Address: addressOf(m.Chat), ID: turn, Pressed: m.Press != nil}
	if err := inbox.Accept(ctx, message); err != nil {
		return err
	}
	return c.add(ctx, message.Address, entry)
}

// add stores an entry once, and tells the consoles. The chat is stored first, because `forget` finds the
// entries through it.
func (c channel) add(ctx context.Context, address string, entry *pb.ChatEntry) error {
	chat, err := chatAt(address)
	if err != nil {
		return err
	}
	chat.Updated = entry.Time
	if entry.FromPerson {
		chat.Title = store.ChatTitle(entry)
	}
	if err := c.Touch(ctx, ID(chat), chat); err != nil {
		return err
	}
	defer c.announce(&pb.ChatChange{Conversation: string(ID(chat))})
	return c.Add(ctx, ID(chat), entry)
}

func (c channel) edit(ctx context.Context, address, entry string, edit func(*pb.ChatEntry)) error {
	chat, err := chatAt(address)
	if err != nil {
		return err
	}
	defer c.announce(&pb.ChatChange{Conversation: string(ID(chat))})
	return c.Edit(ctx, ID(chat), entry, edit)
}

// announce ignores a failure, because an open page also reads its chat at intervals.
func (c channel) announce(change *pb.ChatChange) { _ = rpc.ChatChanged.Broadcast(c.env.Bus, change) }

// Parts plans every reply as one entry.
func (c channel) Parts(r connector.Reply) []connector.Part {
	return []connector.Part{func(ctx context.Context) error {
		return c.add(ctx, r.Address, &pb.ChatEntry{
			Id: ReplyPrefix + r.ID, Time: timestamppb.Now(), Text: r.Markdown(), Files: r.Files, Buttons: r.Buttons,
			Status: r.Status, RecordedAs: r.RecordedAs, Approval: r.Approval,
			Asked: r.Approval != "" && len(r.Buttons) > 0,
		})
	}}
}

// Observe stores a message's entry if a crash came between that and its receipt. It also marks a message that
// will get no reply of its own, which the chat would otherwise show as unanswered.
func (c channel) Observe(ctx context.Context, receipt *pb.Receipt, outcome *pb.Outcome) {
	turn := string(c.client.TurnID(receipt.Envelope.Key))
	silent := outcome.MergedInto != "" || !reply.HasContent(outcome)
	var err error
	if silent || receipt.Resumed > 0 {
		err = c.add(ctx, receipt.Address, &pb.ChatEntry{
			Id: turn, Time: receipt.Received, FromPerson: true,
			Text: receipt.Envelope.Text, Files: receipt.Envelope.Attachments,
		})
	}
	if silent && err == nil {
		err = c.edit(ctx, receipt.Address, turn, func(entry *pb.ChatEntry) { entry.Status = outcome.Status })
	}
	if err != nil && ctx.Err() == nil {
		c.env.Log.Error("could not store how a chat message ended", "turn", turn, "error", err)
	}
}

// UpdateApproval implements [connector.ApprovalUpdater].
func (c channel) UpdateApproval(ctx context.Context, request connector.Reply, decision string) error {
	return c.edit(ctx, request.Address, ReplyPrefix+request.ID, func(entry *pb.ChatEntry) {
		entry.Buttons, entry.Decision = nil, decision
	})
}

// ReceiveProgress implements [connector.ProgressReceiver].
func (c channel) ReceiveProgress(address string, turn id.Turn, progress *pb.Progress) {
	if chat, err := chatAt(address); err == nil {
		c.announce(&pb.ChatChange{Conversation: string(ID(chat)), Turn: string(turn), Progress: progress})
	}
}

// LocatePost implements [connector.PostLocator]. The next turn is the one in the same chat.
func (channel) LocatePost(post connector.Reply, _ string) *pb.PostPlace {
	chat, err := chatAt(post.Address)
	if err != nil {
		return nil
	}
	return &pb.PostPlace{Conversation: chat.Name}
}

// MarkQueued has nothing to do, because the page shows from a message's progress that it is queued.
func (channel) MarkQueued(context.Context, string, string) error { return nil }

// Address returns the chat for a delivery that names only a person. A reminder has the address of its own chat.
func (channel) Address(person string) string {
	return addressOf(Sender{Person: person}.NewChat("deliveries", ""))
}

// An address has all that is needed to store a chat again, because a reminder can outlast its chat.
type address struct {
	Name      string `json:"name"`
	Person    string `json:"person"`
	ViewingAs string `json:"viewing_as,omitempty"`
	Agent     string `json:"agent,omitempty"`
}

func addressOf(chat *pb.Chat) string {
	encoded, _ := json.Marshal(address{chat.Name, chat.Person, chat.ViewingAs, chat.Agent}) // Strings always encode.
	return string(encoded)
}

func chatAt(encoded string) (*pb.Chat, error) {
	var a address
	if err := json.Unmarshal([]byte(encoded), &a); err != nil {
		return nil, connector.Permanent(fmt.Errorf("read a chat's address: %w", err))
	}
	return &pb.Chat{Name: a.Name, Person: a.Person, ViewingAs: a.ViewingAs, Agent: a.Agent}, nil
}
