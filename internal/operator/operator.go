// Package operator talks to a workspace's agents as its operator: for the
// terminal, and for programs that embed OpenStation.
package operator

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/ident"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// stopPatience bounds the wait for a turn that was told to stop.
const stopPatience = 20 * time.Second

// A Client is safe for concurrent use.
type Client struct {
	core *connector.Core
	// prepare makes sure that a pipeline is there, and names the executors to use.
	prepare func(context.Context) (toolset string, err error)
}

// Open connects a client. Env must be that of the repl connector. Prepare is
// called now and before each message.
func Open(ctx context.Context, env *service.Env, prepare func(context.Context) (toolset string, err error)) (*Client, error) {
	if _, err := prepare(ctx); err != nil {
		return nil, err
	}
	core, err := connector.Open(ctx, env)
	return &Client{core: core, prepare: prepare}, err
}

// A Message is one message from the operator.
type Message struct {
	Text string
	// Agent defaults to the manifest's first.
	Agent string
	// Conversation names the conversation to continue. Without it the message
	// has one to itself.
	Conversation string
	// Attended says that approval requests in the progress will be answered,
	// by another message that holds a button's id.
	Attended bool
}

// Ask waits for a message's outcome. Progress may be nil. Ending ctx stops the
// turn, and Ask still returns the outcome that it came to.
func (c *Client) Ask(ctx context.Context, m Message, progress func(*pb.Progress)) (*pb.Outcome, error) {
	toolset, err := c.prepare(ctx)
	if err != nil {
		return nil, err
	}
	conversation := cmp.Or(m.Conversation, ident.Random())
	envelope := func(text string) *pb.Envelope {
		return &pb.Envelope{
			Key: ident.Random(), Conversation: conversation, Direct: true, Sender: &pb.Sender{Id: manifest.Operator},
			Text: text, Agent: m.Agent, Toolset: toolset, Attended: m.Attended, OneOff: m.Conversation == "",
		}
	}

	waiting, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	leased := make(chan struct{})
	holdsLease := sync.OnceFunc(func() { close(leased) })
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(stopPatience, func() { giveUp(context.Cause(ctx)) }).Stop()
		// Any sooner, a /stop would find nothing, or someone else's turn.
		select {
		case <-leased:
			_, _ = c.core.Ask(waiting, envelope("/"+command.Stop), nil) // The turn's own outcome tells how it went.
		case <-waiting.Done():
		}
		<-waiting.Done()
	})()
	return c.core.Ask(waiting, envelope(m.Text), func(p *pb.Progress) {
		holdsLease()
		if progress != nil {
			progress(p)
		}
	})
}

// Content fetches one of an outcome's files.
func (c *Client) Content(ctx context.Context, file *pb.File) ([]byte, error) {
	return c.core.Files.Read(ctx, file)
}
