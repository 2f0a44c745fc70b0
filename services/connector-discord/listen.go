package discord

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/disgoorg/disgo/gateway"

	"github.com/openstation-dev/openstation/internal/connector"
)

const checkpointTimeout = 2 * time.Second

// A listener receives messages while this process is the leader.
type listener struct {
	*channel
	inbox *connector.Inbox
	// queues keeps the events of one server or DM in order. A thread shares its server's queue, so that a
	// reply cannot overtake the mention that began the thread.
	queues connector.KeyedQueues
	// unhandled counts the events that have been received and not yet handled.
	unhandled atomic.Int64
	backlog   *backlogTracker
	forwards  recentForwards

	// Only the goroutine that serves the socket uses the rest.
	session gatewaySession
	// replaying is set from the start of a connection until its session is ready.
	replaying bool
	// connectedBefore is set once a connection of this listener has been ready.
	connectedBefore bool
	dialFailures    int
}

// Listen keeps a connection to the gateway open, and hands its messages to the inbox.
func (c *channel) Listen(ctx context.Context, inbox *connector.Inbox) (err error) {
	l := &listener{channel: c, inbox: inbox, backlog: newBacklogTracker(), forwards: newRecentForwards()}
	if l.session, err = connector.GetState[gatewaySession](ctx, c.client.State, c.sessionKey()); err != nil {
		return err
	}
	if err := l.startPosition(ctx); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer func() {
		cancel()
		background.Wait()
		l.queues.Wait()
		l.storeSequence(context.WithoutCancel(ctx))
	}()
	background.Go(func() { l.readBacklogs(ctx) })
	background.Go(func() { c.followMenu(ctx) })

	for pause := connector.ReconnectBackoff(); ; {
		var readyAt time.Time
		err := l.serveSocket(ctx, func() { readyAt = time.Now() })
		if !readyAt.IsZero() && time.Since(readyAt) > pause.Max {
			pause.Reset() // Connections that fail right after they open are retried ever more slowly.
		}
		if err := waitToRetry(ctx, c.env, &pause, err); err != nil {
			return err
		}
	}
}

// onEstablished handles READY and RESUMED. A new session replays nothing, so the history must be read. It is
// also read after a listener's first resume, because the previous leader may not have finished reading it.
func (l *listener) onEstablished(ctx context.Context, f frame) error {
	resumed := f.Event == gateway.EventTypeResumed
	if !resumed || !l.connectedBefore {
		l.backlog.request(time.Now(), true)
	}
	l.replaying, l.connectedBefore = false, true
	if !resumed {
		ready, err := decode[struct {
			ID  string `json:"session_id"`
			URL string `json:"resume_gateway_url"`
		}](f.Data)
		if err != nil {
			return err
		}
		l.session.ID, l.session.URL = ready.ID, ready.URL
		if err := l.storeSession(ctx); err != nil {
			return err
		}
	}
	l.env.Log.Info("connected to Discord's gateway", "resumed", resumed)
	l.env.Health.Ready()
	return nil
}

// dispatch queues an event. It does not block, because the same goroutine sends the heartbeats.
func (l *listener) dispatch(ctx context.Context, f frame) {
	var err error
	switch f.Event {
	case gateway.EventTypeMessageCreate, gateway.EventTypeMessageUpdate:
		var m message
		if m, err = decode[message](f.Data); err == nil && m.isFromPerson() {
			l.enqueueMessage(ctx, &m, f.Event == gateway.EventTypeMessageUpdate)
		}
	case gateway.EventTypeInteractionCreate:
		var i interaction
		if i, err = decode[interaction](f.Data); err == nil {
			// An interaction must be acknowledged within three seconds, so it does not wait for messages.
			l.enqueue(ctx, "interactions "+i.ChannelID.String(), func() {
				if err := l.handleInteraction(ctx, &i); err != nil && ctx.Err() == nil {
					l.env.Log.Error("could not store a press or a slash command", "chat", i.ChannelID, "error", err)
				}
			})
		}
	}
	if err != nil {
		l.env.Log.Error("skipped an event that could not be decoded", "type", f.Event, "error", err)
	}
}

func (l *listener) enqueueMessage(ctx context.Context, m *message, updated bool) {
	how, backlogRead := arrival{backlog: l.replaying}, l.backlog.gate()
	l.enqueue(ctx, cmp.Or(m.GuildID, m.ChannelID).String(), func() {
		select {
		case <-backlogRead:
		case <-ctx.Done():
			return
		}
		store := l.storeMessage
		if updated {
			store = l.storeEdit
		}
		if err := store(ctx, m, how); err != nil && ctx.Err() == nil {
			l.env.Log.Error("could not store a message, and will look for it in the history",
				"turn", l.client.TurnID(m.ID.String()), "error", err)
			l.backlog.request(time.Now(), false)
		}
	})
}

func (l *listener) enqueue(ctx context.Context, key string, handle func()) {
	l.unhandled.Add(1)
	l.queues.Add(key, func() {
		if handle(); ctx.Err() == nil {
			l.unhandled.Add(-1)
		}
	})
}

// checkpoint stores how far the listener has got. It is called when a heartbeat is acknowledged, which
// shows that the connection was alive when that heartbeat was sent.
func (l *listener) checkpoint(ctx context.Context, sent time.Time) {
	// An event that fails requests the backlog before it counts as handled, so the order of these matters.
	if !l.replaying && l.unhandled.Load() == 0 && l.backlog.isRead() {
		l.movePosition(ctx, sent)
	}
	l.storeSequence(ctx)
}

// storeSequence does nothing while an event is unhandled, so that a resume replays that event.
func (l *listener) storeSequence(ctx context.Context) {
	if l.unhandled.Load() > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	// If this write fails, a resume replays more events, and their receipts stop them.
	_ = connector.ChangeState(ctx, l.client.State, l.sessionKey(), func(stored *gatewaySession) {
		if stored.ID != "" && stored.ID == l.session.ID { // Another leader may have started a new session.
			stored.Sequence = max(stored.Sequence, l.session.Sequence)
		}
	})
}
