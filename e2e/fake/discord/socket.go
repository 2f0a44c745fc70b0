package discord

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"
	"github.com/klauspost/compress/zstd"
)

const (
	maxFrameBytes   = 4096
	framesPerMinute = 120
	// heartbeatGrace lets a client on a loaded machine be late without losing its connection.
	heartbeatGrace = 20 * time.Second
)

type frame struct {
	Op       int             `json:"op"`
	Data     json.RawMessage `json:"d"`
	Sequence *int            `json:"s"`
	Event    *string         `json:"t"`
}

// A socket is one connection to the gateway. The server's lock guards its fields.
type socket struct {
	conn      *websocket.Conn
	session   *session
	outbox    []frame
	closeCode int
	wake      chan struct{}
	silent    bool
	timeout   *time.Timer
	received  []time.Time // in the last minute
}

// CutSockets drops the connections without a close frame. Their sessions can be resumed.
func (s *Server) CutSockets() { s.eachSocket(func(k *socket) { k.detach(); _ = k.conn.Close() }) }

// CloseSockets closes the connections with a close code, such as 4000.
func (s *Server) CloseSockets(code int) { s.eachSocket(func(k *socket) { k.close(code) }) }

// Silence leaves the connections open, but sends them nothing more, not even heartbeat acks.
func (s *Server) Silence() { s.eachSocket(func(k *socket) { k.silent = true }) }

// Reconnect sends op 7, which asks the client to reconnect and resume.
func (s *Server) Reconnect() { s.eachSocket(func(k *socket) { k.send(frame{Op: opReconnect}) }) }

// RequestHeartbeat sends op 1, which asks for a heartbeat at once.
func (s *Server) RequestHeartbeat() { s.eachSocket(func(k *socket) { k.send(frame{Op: opHeartbeat}) }) }

func (s *Server) eachSocket(do func(*socket)) {
	defer s.mu.Change()()
	for _, k := range s.sockets {
		do(k)
	}
}

func (s *Server) gatewayURL() string { return "ws://" + s.host + "/gateway" }

func (s *Server) serveGateway(w http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	k, query := &socket{conn: conn, wake: make(chan struct{}, 1)}, r.URL.Query()
	conn.SetCloseHandler(func(code int, _ string) error {
		// The session ends before the client sees the answer to its close frame.
		s.disconnect(k, code)
		return conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Now().Add(time.Second))
	})
	gone := make(chan struct{})
	defer close(gone)
	go s.write(k, query.Get("compress"), gone)

	done := s.mu.Change()
	s.sockets = append(s.sockets, k)
	s.counts.Connections++
	interval := s.settings.HeartbeatInterval
	k.timeout = time.AfterFunc(interval+heartbeatGrace, func() {
		defer s.mu.Change()()
		k.close(closeTimedOut)
	})
	if query.Get("v") != "10" {
		k.close(closeBadVersion)
	} else if query.Has("encoding") && query.Get("encoding") != "json" {
		k.close(closeDecodeError)
	}
	k.send(frame{Op: opHello, Data: object(`{"heartbeat_interval":%d,"_trace":["gateway"]}`, interval.Milliseconds())})
	done()

	defer s.disconnect(k, websocket.CloseAbnormalClosure)
	for {
		_, data, err := conn.ReadMessage()
		if err != nil {
			return
		}
		s.receive(k, data, interval)
	}
}

func (s *Server) disconnect(k *socket, code int) {
	defer s.mu.Change()()
	if k.session != nil && (code == websocket.CloseNormalClosure || code == websocket.CloseGoingAway) {
		delete(s.sessions, k.session.id)
	}
	k.detach()
	k.timeout.Stop()
	s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == k })
}

func (s *Server) receive(k *socket, data []byte, heartbeatInterval time.Duration) {
	defer s.mu.Change()()
	k.received = slices.DeleteFunc(k.received, func(at time.Time) bool { return time.Since(at) > time.Minute })
	k.received = append(k.received, time.Now())
	var f frame
	switch {
	case k.closeCode != 0:
	case len(data) > maxFrameBytes || json.Unmarshal(data, &f) != nil:
		k.close(closeDecodeError)
	case s.settings.RateLimits && len(k.received) > framesPerMinute:
		k.close(closeRateLimited)
	case f.Op == opHeartbeat:
		s.counts.Heartbeats++
		k.timeout.Reset(heartbeatInterval + heartbeatGrace)
		k.send(frame{Op: opHeartbeatAck})
	case (f.Op == opIdentify || f.Op == opResume) && k.session != nil:
		k.close(closeAlreadyAuthenticated)
	case f.Op == opIdentify:
		s.identify(k, f.Data)
	case f.Op == opResume:
		s.resume(k, f.Data)
	case k.session == nil:
		k.close(closeNotAuthenticated)
	case f.Op != opPresence:
		k.close(closeUnknownOpcode)
	}
}

// write sends a socket's frames, so that a slow client never holds the server's lock.
func (s *Server) write(k *socket, compression string, gone <-chan struct{}) {
	var buffer bytes.Buffer
	stream := compressor(compression, &buffer)
	for {
		select {
		case <-gone:
			return
		case <-k.wake:
		}
		s.mu.Lock()
		frames, code := k.outbox, k.closeCode
		k.outbox = nil
		s.mu.Unlock()
		for _, f := range frames {
			kind, data := websocket.TextMessage, []byte(encode(f))
			if stream != nil {
				buffer.Reset()
				_, err := stream.Write(data)
				if errors.Join(err, stream.Flush()) != nil {
					return
				}
				kind, data = websocket.BinaryMessage, buffer.Bytes()
			}
			_ = k.conn.WriteMessage(kind, data) // The reader notices a broken connection.
		}
		if code != 0 {
			_ = k.conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(code, closeReason(code)))
			_ = k.conn.NetConn().SetReadDeadline(time.Now().Add(5 * time.Second))
			return
		}
	}
}

type flushWriter interface {
	io.Writer
	Flush() error
}

// compressor returns the stream that a `compress` parameter asks for, or nil.
func compressor(name string, to io.Writer) flushWriter {
	switch name {
	case "zlib-stream":
		return zlib.NewWriter(to)
	case "zstd-stream":
		w, _ := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1)) // Only a bad option can fail.
		return w
	}
	return nil
}

func (k *socket) send(f frame) {
	if !k.silent && k.closeCode == 0 {
		k.outbox = append(k.outbox, f)
		k.notify()
	}
}

func (k *socket) close(code int) {
	if k.closeCode == 0 {
		k.closeCode = code
		k.detach()
		k.notify()
	}
}

func (k *socket) notify() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *socket) detach() {
	if k.session != nil {
		k.session.socket, k.session.dropped = nil, time.Now()
		k.session = nil
	}
}
