package slack

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	ackDeadline = 3 * time.Second
	maxRetries  = 3
	pingEvery   = time.Second
)

// sockets is the server's Socket Mode state.
type sockets struct {
	tickets map[string]bool
	open    []*socket // oldest first
	opened  int
	unacked map[string]*envelope
	missed  []*envelope
	late    int
}

type socket struct {
	conn   *websocket.Conn
	outbox [][]byte
	wake   chan struct{}
	silent bool
}

// An envelope is sent again when three seconds pass without an acknowledgement,
// up to three times. One that finds no socket open is missed: see [Server.RetryMissed].
type envelope struct {
	ID      string          `json:"envelope_id"`
	Type    string          `json:"type"`
	Payload json.RawMessage `json:"payload"`
	Attempt int             `json:"retry_attempt"`

	sent  bool
	timer *time.Timer
}

// Envelope sends any JSON as an envelope's payload.
func (s *Server) Envelope(kind, payload string) {
	defer s.mu.Change()()
	s.enqueue(kind, json.RawMessage(payload))
}

// Frame sends bytes as they are to the open sockets.
func (s *Server) Frame(frame string) {
	defer s.mu.Change()()
	for _, socket := range s.open {
		socket.send([]byte(frame))
	}
}

// Disconnect asks the clients to reconnect, as Slack does every few hours.
func (s *Server) Disconnect() { s.Frame(`{"type":"disconnect","reason":"refresh_requested"}`) }

// CutSockets closes the open sockets without a disconnect message.
func (s *Server) CutSockets() {
	defer s.mu.Change()()
	for _, socket := range s.open {
		_ = socket.conn.Close()
	}
}

// Silence leaves the sockets open, but sends them no more frames or pings.
func (s *Server) Silence() {
	defer s.mu.Change()()
	for _, socket := range s.open {
		socket.silent = true
	}
}

// RetryMissed sends the events that found no socket open, newest first. Slack does not send them when a
// socket opens. It retries each on its own schedule, and gives up after five minutes.
func (s *Server) RetryMissed() {
	defer s.mu.Change()()
	missed := s.missed
	s.missed = nil
	for _, e := range slices.Backward(missed) {
		if e.Type == "events_api" {
			s.unacked[e.ID] = e
			s.transmit(e)
		}
	}
}

// Sockets counts the sockets that are open, and all that have been opened.
func (s *Server) Sockets() (open, ever int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open), s.opened
}

// Unacked counts the envelopes that wait for an acknowledgement.
func (s *Server) Unacked() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unacked)
}

// Late counts the times that an envelope was not acknowledged within three seconds.
func (s *Server) Late() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.late
}

// AwaitAcks waits until every envelope is acknowledged.
func (s *Server) AwaitAcks() {
	s.t.Helper()
	s.Await("every envelope to be acknowledged", func() bool { return s.Unacked() == 0 })
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	done := s.mu.Change()
	valid := s.tickets[r.PathValue("ticket")]
	delete(s.tickets, r.PathValue("ticket"))
	done()
	if !valid {
		http.Error(w, "the ticket is unknown or used", http.StatusUnauthorized)
		return
	}
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	k := &socket{conn: conn, wake: make(chan struct{}, 1)}
	s.attach(k)
	defer s.detach(k)
	closed := make(chan struct{})
	defer close(closed)
	go s.write(k, closed)

	for {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if conn.ReadJSON(&ack) != nil {
			return
		}
		s.acknowledge(ack.ID)
	}
}

func (s *Server) attach(k *socket) {
	defer s.mu.Change()()
	s.open = append(s.open, k)
	s.opened++
	k.send(encode(struct {
		Type        string `json:"type"`
		Connections int    `json:"num_connections"`
	}{"hello", len(s.open)}))
}

func (s *Server) detach(k *socket) {
	defer s.mu.Change()()
	s.open = slices.DeleteFunc(s.open, func(other *socket) bool { return other == k })
}

func (s *Server) acknowledge(id string) {
	defer s.mu.Change()()
	if !strings.HasPrefix(id, "envelope-") {
		s.t.Errorf("slack: got an acknowledgement of %q, which was never sent", id)
	}
	if e := s.unacked[id]; e != nil && e.sent {
		e.timer.Stop()
		delete(s.unacked, id)
	}
}

func (s *Server) write(k *socket, closed <-chan struct{}) {
	pings := time.NewTicker(pingEvery)
	defer pings.Stop()
	for {
		ping := false
		select {
		case <-closed:
			return
		case <-pings.C:
			ping = true
		case <-k.wake:
		}
		s.mu.Lock()
		frames, silent := k.outbox, k.silent
		k.outbox = nil
		s.mu.Unlock()
		if silent {
			continue
		}
		// The reader notices a broken connection.
		if ping {
			_ = k.conn.WriteMessage(websocket.PingMessage, nil)
		}
		for _, frame := range frames {
			_ = k.conn.WriteMessage(websocket.TextMessage, frame)
		}
	}
}

// The methods below need the lock.

func (k *socket) send(frame []byte) {
	k.outbox = append(k.outbox, frame)
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (s *Server) enqueue(kind string, payload json.RawMessage) {
	e := &envelope{ID: s.newID("envelope-"), Type: kind, Payload: payload}
	s.unacked[e.ID] = e
	s.transmit(e)
}

// transmit sends an envelope to the newest socket, if there is one.
func (s *Server) transmit(e *envelope) {
	if len(s.open) == 0 {
		delete(s.unacked, e.ID)
		s.missed = append(s.missed, e)
		return
	}
	if e.sent {
		e.timer.Stop()
		e.Attempt++
	}
	e.sent = true
	s.open[len(s.open)-1].send(encode(e))
	e.timer = time.AfterFunc(ackDeadline, func() {
		defer s.mu.Change()()
		if s.unacked[e.ID] == nil {
			return
		}
		s.late++
		if e.Attempt < maxRetries {
			s.transmit(e)
		}
	})
}

func encode[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only a test's own malformed payload can cause it.
	}
	return data
}
