// Package chat is the console's connector. It takes messages from browsers to the bridge, and stores each
// conversation, because a browser keeps no history of its own.
//
// Any console process can serve a chat. Only the leader among them holds the receipts, so the others hand
// their messages to it, and it tells all of them what has changed.
package chat

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Sender is whoever writes from a browser.
type Sender struct {
	// Person is a listed person, or the operator.
	Person string
	// ViewingAs is the person whose routes and rights the operator has taken, or "".
	ViewingAs string
}

// OwnerOf returns the only sender who may write in a chat.
func OwnerOf(chat *pb.Chat) Sender { return Sender{Person: chat.Person, ViewingAs: chat.ViewingAs} }

// NewChat returns a chat that is not stored until its first message. The same arguments give the same chat,
// and none give a chat of another sender.
func (s Sender) NewChat(key, agent string) *pb.Chat {
	return &pb.Chat{Name: s.hash("chat", key, agent), Person: s.Person, ViewingAs: s.ViewingAs, Agent: agent}
}

func (s Sender) hash(parts ...string) string {
	return id.Hash(append([]string{s.Person, s.ViewingAs}, parts...)...)
}

// Agents returns the agents that the sender can talk to, the default first.
func (s Sender) Agents(m *manifest.Manifest) []string {
	if s == (Sender{Person: manifest.Operator}) {
		return m.AgentNames()
	}
	e := s.envelope()
	e.Connector = manifest.ConnectorConsole
	turn, _ := admission.Resolve(m, e)
	return admission.Reachable(m, turn)
}

func (s Sender) envelope() *pb.Envelope {
	return &pb.Envelope{
		Chats: []string{s.Person}, Direct: true, Sender: &pb.Sender{Id: s.Person}, ViewingAs: s.ViewingAs,
	}
}

// ID returns a chat's conversation id, which is also its id in the record.
func ID(chat *pb.Chat) id.Conversation {
	return id.ForConversation(manifest.ConnectorConsole, chat.Name)
}

// KeyOf returns the key of a message. The browser chooses a nonce, and repeats it if it sends the message
// again. The key depends on the content too, so that a message which was changed after a failed attempt is
// not dropped as a duplicate.
func KeyOf(m *pb.ChatMessage, nonce string) string {
	parts := []string{m.Chat.Name, nonce, m.Text, m.Press.GetEntry()}
	for _, file := range m.Files {
		parts = append(parts, file.Name, strconv.FormatInt(file.Size, 10))
	}
	return id.Hash(parts...)
}

// A Connector is safe for concurrent use.
type Connector struct {
	store.Chats
	// Files holds the attachments of messages and replies.
	Files *store.Files

	env     *service.Runtime
	client  *connector.Client
	changes changes
}

// New returns the connector for the console's client.
func New(env *service.Runtime, client *connector.Client) *Connector {
	return &Connector{Chats: client.Chats(), Files: client.Files, env: env, client: client}
}

// Run answers messages until ctx ends. If the whole station is closing, it returns only once the running
// turns have their replies.
func (c *Connector) Run(ctx context.Context) error {
	unlisten, err := rpc.ChatChanged.Listen(c.env.Bus, func(change *pb.ChatChange) *pb.Ack {
		c.changes.apply(change, time.Now())
		return nil
	})
	if err != nil {
		return err
	}
	defer unlisten()
	return c.client.Run(ctx, channel{c})
}

// Send returns nil once a message is stored, after which it gets an answer whatever is restarted. After an
// error the message may or may not be stored, so the caller should send it again with the same key.
func (c *Connector) Send(ctx context.Context, m *pb.ChatMessage) error {
	// After a crash, no console is the leader until the lease has expired.
	ctx, cancel := context.WithTimeout(ctx, 2*c.env.Bus.Timing.LeaseTTL)
	defer cancel()
	if _, err := rpc.ChatSend.CallWithRetry(ctx, c.env.Bus, m.Key, m, nil); err != nil {
		return fmt.Errorf("hand a message to the leader console: %w", err)
	}
	return nil
}

// IsStored reports whether a message with this key has already been accepted.
func (c *Connector) IsStored(ctx context.Context, m *pb.ChatMessage) (bool, error) {
	entry, err := c.Entry(ctx, ID(m.Chat), string(c.client.TurnID(m.Key)))
	return entry != nil, err
}

// admitTimeout limits the check of the rate limit, which must not delay a message while the bridge is down.
const admitTimeout = time.Second

// IsRefused reports whether the bridge says that it would refuse a message in the chat now. For a sender
// who reaches the chat's agent, that means that they are over the rate limit.
func (c *Connector) IsRefused(ctx context.Context, chat *pb.Chat) bool {
	ctx, cancel := context.WithTimeout(ctx, admitTimeout)
	defer cancel()
	e := OwnerOf(chat).envelope()
	e.Conversation, e.Agent = chat.Name, chat.Agent
	answer, err := rpc.Admit.Call(ctx, c.env.Bus, id.Random(), e, nil)
	return err == nil && !answer.Admitted
}

// A Request asks something of the bridge outside any chat.
type Request struct {
	From Sender
	// Key makes a repeated request take effect once, and return the same outcome.
	Key string
	// Text is an answer to an approval request, or describes the action for the record.
	Text   string
	Action *pb.ConsoleAction
}

func (r Request) envelopeKey() string { return r.From.hash("request", r.Key) }

// Turn returns the id under which the request's outcome is stored. No key gives a turn of another sender.
func (r Request) Turn() id.Turn { return id.ForTurn(manifest.ConnectorConsole, r.envelopeKey()) }

// Ask returns a request's outcome. After an error, the request may still take effect.
func (c *Connector) Ask(ctx context.Context, r Request) (*pb.Outcome, error) {
	timing := c.env.Bus.Timing
	ctx, cancel := context.WithTimeout(ctx, timing.StopTimeout+timing.HeartbeatTimeout)
	defer cancel()
	e := r.From.envelope()
	e.Key, e.Conversation, e.Text, e.Action = r.envelopeKey(), r.From.hash("requests"), r.Text, r.Action
	e.Relation = &pb.Relation{Pressed: true}
	outcome, err := c.client.Ask(ctx, e, nil)
	if err != nil {
		return nil, fmt.Errorf("ask the bridge: %w", err)
	}
	c.client.RecordDelivery(e, outcome, 1, nil)
	return outcome, nil
}
