package slack

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/openstation-dev/openstation/internal/connector"
)

// pingTimeout is how long a socket may go without a ping from Slack. The
// library looks once in that time, so a dead socket lasts for twice it at most.
const pingTimeout = 30 * time.Second

// Listen keeps a socket open, and hands its messages to the inbox.
func (c *channel) Listen(ctx context.Context, inbox *connector.Inbox) error {
	ctx, cancel := context.WithCancelCause(ctx)
	l := &listener{channel: c, inbox: inbox}
	defer l.queues.Wait()
	defer cancel(nil)
	go func() {
		select {
		case err := <-c.loggedOut:
			cancel(err)
		case <-ctx.Done():
		}
	}()

	for _, prepare := range []func(context.Context) error{c.channels.load, l.startPosition, c.removeOldIndicators} {
		if err := prepare(ctx); err != nil {
			return err
		}
	}

	pause := connector.ReconnectBackoff()
	for {
		err := l.serveSocket(ctx, pause.Reset)
		if err := waitToRetry(ctx, c.env, &pause, asBadSetting(err, appTokenKey, appTokenFix)); err != nil {
			return err
		}
	}
}

// A listener receives messages while this process is the leader.
type listener struct {
	*channel
	inbox  *connector.Inbox
	queues connector.KeyedQueues

	// storeFailed is set if a message from the socket could not be stored, so history must be read again.
	storeFailed atomic.Bool
	// warnedExternal has the shared channels that the log has warned of.
	warnedExternal sync.Map
}

// A connection is the time for which one socket is open.
type connection struct {
	// opened is the ts at which the socket opened.
	opened string
	// backlogRead is closed after the first attempt to read the missed messages.
	backlogRead chan struct{}
	// close ends the reading, and keeps the position from moving.
	close func()
}

func (l *listener) openConnection(ctx context.Context) *connection {
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	conn := &connection{opened: timestamp(time.Now()), backlogRead: make(chan struct{})}
	conn.close = func() {
		cancel()
		reading.Wait()
	}
	reading.Go(func() { l.keepUp(ctx, sync.OnceFunc(func() { close(conn.backlogRead) })) })
	return conn
}

// serveSocket returns when a socket cannot be opened. The library replaces one
// that closes or falls silent, but its own retries pause for up to five
// minutes, which is as long as Slack keeps an event.
func (l *listener) serveSocket(ctx context.Context, connected func()) error {
	socket := socketmode.New(l.api.Client, socketmode.OptionPingInterval(pingTimeout))
	running, stop := context.WithCancel(ctx)
	var ended error
	go func() {
		defer close(socket.Events)
		ended = socket.RunContext(running)
	}()
	defer func() {
		stop()
		for range socket.Events { //nolint:revive // Slack sends again what is not acknowledged.
		}
	}()

	conn := &connection{close: func() {}}
	defer func() { conn.close() }()
	receive := func(request *socketmode.Request) {
		l.receive(ctx, conn, request, func() {
			if request.EnvelopeID != "" {
				_ = socket.AckCtx(running, request.EnvelopeID, nil) // If it is lost, the repeat is a duplicate.
			}
		})
	}
	for event := range socket.Events {
		switch data := event.Data.(type) {
		case *slackapi.ConnectingEvent:
			conn.close()
			// The library may also announce a new attempt after it has closed the socket for a shutdown.
			if data.ConnectionCount > 0 && ctx.Err() == nil {
				l.env.Health.Unready("reconnecting to Slack")
				l.env.Log.Info("the socket closed or fell silent; reconnecting")
			}
		case *slackapi.ConnectionErrorEvent:
			return data.ErrorObj
		case *socketmode.ErrorBadMessage:
			// The library gives up on a block or an event that is newer than it is,
			// though the few fields that matter here may be sound.
			var request socketmode.Request
			_ = json.Unmarshal(data.Message, &request) // It keeps the fields that it could read.
			receive(&request)
		default:
			if event.Type == socketmode.EventTypeHello {
				connected()
				conn.close()
				conn = l.openConnection(ctx)
				l.onHello(event.Request)
			} else if event.Request != nil {
				receive(event.Request)
			}
		}
	}
	return ended
}

func (l *listener) onHello(hello *socketmode.Request) {
	l.env.Health.Ready()
	if hello.NumConnections > 1 {
		l.env.Log.Warn("the Slack app has other sockets open; unless this follows a reconnection, "+
			"another program is taking some of its messages", "sockets", hello.NumConnections)
	}
}

// receive acknowledges an envelope once its message is stored, or at once if the message is not for
// the bot. Storing a message delays only the later messages of the same conversation.
func (l *listener) receive(ctx context.Context, conn *connection, request *socketmode.Request, ack func()) {
	if change, ok := readIDChange(request.Payload); ok {
		l.env.Log.Warn("a channel has a new id; routes and sessions follow it, but deliveries need the new id",
			"old", change.Old, "new", change.New)
		if l.channels.rename(ctx, change) == nil {
			ack()
		}
		return
	}
	m, err := readMessage(request, l.self.UserID)
	if err != nil {
		l.env.Log.Warn("skipped an envelope that could not be decoded", "type", request.Type, "error", err)
	}
	if m == nil {
		l.queues.Add("", ack)
		return
	}
	m.backlog = m.sent < conn.opened && m.edit == nil
	if !m.backlog {
		l.enqueue(ctx, m, ack)
		return
	}
	// Slack retries missed events in any order. The history has the right order, so it goes first.
	l.queues.Add("retries", func() {
		<-conn.backlogRead
		l.enqueue(ctx, m, ack)
	})
}

func (l *listener) enqueue(ctx context.Context, m *message, ack func()) {
	deadline := time.Now().Add(lookupTimeout)
	l.queues.Add(l.conversation(m.address), func() {
		if err := l.storeMessage(ctx, m, deadline); err == nil {
			ack()
		} else if ctx.Err() == nil {
			l.storeFailed.Store(true)
			l.env.Log.Error("could not store a message, and left it for Slack to send again",
				"turn", l.client.TurnID(l.key(m)), "error", err)
		}
	})
}
