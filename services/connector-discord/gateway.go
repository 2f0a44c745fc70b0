package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/disgoorg/disgo/gateway"
	"github.com/gorilla/websocket"

	"github.com/openstation-dev/openstation/internal/connector"
)

// This file speaks the gateway's protocol with the library's payloads, and not through the library's
// client. That client reconnects and identifies by itself, where no context stops it. It also drops any
// event that it cannot decode, and has data races when it is closed.

const (
	intents = gateway.IntentGuilds | gateway.IntentGuildMessages | gateway.IntentDirectMessages |
		gateway.IntentMessageContent

	helloTimeout = 30 * time.Second
	writeTimeout = 10 * time.Second
)

// errReconnect marks the end of a connection that is routine, and not an outage.
var errReconnect = errors.New("the gateway ended the connection")

// A frame is one payload from the gateway.
type frame struct {
	Op       gateway.Opcode    `json:"op"`
	Sequence int               `json:"s"`
	Event    gateway.EventType `json:"t"`
	Data     json.RawMessage   `json:"d"`
}

// A socket is one connection to the gateway. Only one goroutine may call its methods.
type socket struct {
	conn *websocket.Conn
	// frames is closed when the connection ends, and readErr then says why.
	frames  chan frame
	readErr error
	closed  chan struct{}
	reading sync.WaitGroup
}

func dial(ctx context.Context, address string) (*socket, error) {
	dialer := websocket.Dialer{Proxy: http.ProxyFromEnvironment, HandshakeTimeout: helloTimeout}
	//nolint:bodyclose // The library's response has no open body.
	conn, _, err := dialer.DialContext(ctx, address+"?v=10&encoding=json", http.Header{"User-Agent": {userAgent}})
	if err != nil {
		return nil, fmt.Errorf("connect to the gateway: %w", err)
	}
	s := &socket{conn: conn, frames: make(chan frame), closed: make(chan struct{})}
	s.reading.Go(func() {
		defer close(s.frames)
		for {
			var next frame
			if s.readErr = conn.ReadJSON(&next); s.readErr != nil {
				return
			}
			select {
			case s.frames <- next:
			case <-s.closed:
				return
			}
		}
	})
	return s, nil
}

func (s *socket) write(op gateway.Opcode, data gateway.MessageData) error {
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // The write reports a closed connection.
	return s.conn.WriteJSON(gateway.Message{Op: op, D: data})
}

// close keeps the session, which the codes 1000 and 1001 would end.
func (s *socket) close() {
	goodbye := websocket.FormatCloseMessage(websocket.CloseServiceRestart, "")
	_ = s.conn.WriteControl(websocket.CloseMessage, goodbye, time.Now().Add(time.Second)) // The peer may be gone.
	close(s.closed)
	s.conn.Close()
	s.reading.Wait()
}

// serveSocket connects to the gateway, resumes the session or starts one, and handles events until the
// connection ends. It never returns nil. It calls established once the session is ready.
func (l *listener) serveSocket(ctx context.Context, established func()) error {
	address, err := l.gatewayAddress(ctx)
	if err != nil {
		return err
	}
	s, err := dial(ctx, address)
	if err != nil {
		l.dialFailures++
		return err
	}
	defer s.close()
	l.dialFailures, l.replaying = 0, true

	var interval time.Duration
	var unanswered time.Time // when the heartbeat that has no acknowledgement yet was sent
	due := time.NewTimer(helloTimeout)
	defer due.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.api.unauthorized:
			return tokenRejected()
		case <-due.C:
			if interval == 0 || !unanswered.IsZero() {
				return errors.New("the gateway has stopped answering")
			}
			unanswered = time.Now()
			due.Reset(interval)
			err = s.write(gateway.OpcodeHeartbeat, gateway.MessageDataHeartbeat(l.session.Sequence))
		case f, open := <-s.frames:
			switch {
			case !open:
				return l.explainClose(ctx, s.readErr)
			case f.Op == gateway.OpcodeHello:
				hello, _ := decode[gateway.MessageDataHello](f.Data) // Without an interval, the timer ends the connection.
				interval = time.Duration(max(hello.HeartbeatInterval, 0)) * time.Millisecond
				due.Reset(rand.N(interval + 1))
				err = l.greet(ctx, s)
			case f.Op == gateway.OpcodeHeartbeatACK && !unanswered.IsZero():
				l.checkpoint(ctx, unanswered)
				unanswered = time.Time{}
			default:
				err = l.handleFrame(ctx, s, f, established)
			}
		}
	}
	return err
}

// greet resumes the session, or identifies if there is none.
func (l *listener) greet(ctx context.Context, s *socket) error {
	if l.session.ID != "" {
		return s.write(gateway.OpcodeResume,
			gateway.MessageDataResume{Token: l.api.token, SessionID: l.session.ID, Seq: l.session.Sequence})
	}
	if err := l.countIdentify(ctx); err != nil {
		return err
	}
	return s.write(gateway.OpcodeIdentify, gateway.MessageDataIdentify{
		Token: l.api.token, Intents: intents,
		Properties: gateway.IdentifyCommandDataProperties{OS: runtime.GOOS, Browser: "openstation", Device: "openstation"},
	})
}

func (l *listener) handleFrame(ctx context.Context, s *socket, f frame, established func()) error {
	switch f.Op {
	case gateway.OpcodeHeartbeat:
		return s.write(gateway.OpcodeHeartbeat, gateway.MessageDataHeartbeat(l.session.Sequence))
	case gateway.OpcodeReconnect:
		return errReconnect
	case gateway.OpcodeInvalidSession:
		if resumable, _ := decode[bool](f.Data); resumable {
			return errReconnect
		}
		return l.endSession(ctx)
	case gateway.OpcodeDispatch:
		l.session.Sequence = f.Sequence
		if f.Event == gateway.EventTypeReady || f.Event == gateway.EventTypeResumed {
			established()
			return l.onEstablished(ctx, f)
		}
		l.dispatch(ctx, f)
	}
	return nil
}

// explainClose returns a bad setting if reconnecting cannot help.
func (l *listener) explainClose(ctx context.Context, err error) error {
	closed, ok := errors.AsType[*websocket.CloseError](err)
	if !ok {
		return err
	}
	switch code := gateway.CloseEventCodeByCode(closed.Code); {
	case code == gateway.CloseEventCodeAuthenticationFailed:
		return tokenRejected()
	case code == gateway.CloseEventCodeDisallowedIntent:
		return intentMissing()
	case code == gateway.CloseEventCodeInvalidSeq, code == gateway.CloseEventCodeSessionTimed:
		return l.endSession(ctx)
	case !code.Reconnect:
		return connector.BadSetting(
			fmt.Sprintf("Discord's gateway refused the bot with code %d (%s)", code.Code, code.Description),
			"use a bot that is in fewer than 2,500 servers, and the latest release of OpenStation",
		)
	}
	return fmt.Errorf("%w with code %d", errReconnect, closed.Code)
}
