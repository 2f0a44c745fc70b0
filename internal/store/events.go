package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// eventRetryPeriod is how long the write of an event is retried.
const eventRetryPeriod = 10 * time.Minute

// An EventKind is the name of one of the fields in pb.Event's kind.
type EventKind string

// These are all the kinds of event.
const (
	EventReceived    EventKind = "received"
	EventHandled     EventKind = "handled"
	EventStarted     EventKind = "started"
	EventTranscribed EventKind = "transcribed"
	EventCalled      EventKind = "called"
	EventAsked       EventKind = "asked"
	EventDecided     EventKind = "decided"
	EventReturned    EventKind = "returned"
	EventEnded       EventKind = "ended"
	EventDelivered   EventKind = "delivered"
	EventStranger    EventKind = "stranger"
)

// KindOf returns an event's kind, or "" for one that this release does not know.
func KindOf(event *pb.Event) EventKind {
	message := event.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().ByName(protoreflect.Name("kind")))
	if field == nil {
		return ""
	}
	return EventKind(field.Name())
}

// Events is the stream that holds the record. An event's subject is
// os.WORKSPACE.events.WRITER.KIND, so NATS rights decide who may write which kind.
type Events struct{ stream, index *stream }

// An EventWriter appends events under the role of its connection. It needs no other right.
type EventWriter struct{ stream *stream }

// NewEventWriter returns a writer for the stream that Open creates. It makes no request.
func NewEventWriter(b *bus.Bus) (*EventWriter, error) {
	js, err := jetstream.New(b.Conn, jetstream.WithPublishAsyncTimeout(attemptTimeout))
	return &EventWriter{newStream(b, js, settings{b}.events())}, err
}

// Append sends an event, and calls done from another goroutine when the event is stored or the write
// has failed for good. The first attempt is on the connection before Append returns, so NATS receives
// the event before anything that the caller sends afterwards.
func (w *EventWriter) Append(event *pb.Event, done func(error)) {
	s := w.stream
	subject := s.bus.Subject("events", s.bus.Role, string(KindOf(event)))
	// The id makes NATS drop a retry. It is random so that no other writer can use it first.
	once := jetstream.WithMsgID(id.Random())
	data, err := encode(event)
	var first jetstream.PubAckFuture
	if err == nil {
		first, err = s.js.PublishAsync(subject, data, once)
	}
	go func() {
		if err == nil && acknowledged(s.bus.Context(), first) {
			s.bus.Writes.Succeeded(s.config.Name)
			done(nil)
			return
		}
		ctx, cancel := context.WithTimeout(s.bus.Context(), eventRetryPeriod)
		defer cancel()
		_, err := s.publish(ctx, subject, event, once)
		done(err)
	}()
}

// acknowledged waits for the result of a write. It needs ctx because the NATS client leaves a write
// pending when its connection closes.
func acknowledged(ctx context.Context, write jetstream.PubAckFuture) bool {
	select {
	case <-ctx.Done():
		return false
	case <-write.Ok():
		return true
	case <-write.Err():
		return false
	}
}

// SetRetention makes NATS remove each event once it is older than keep. It writes nothing if that is
// already so.
func (e Events) SetRetention(ctx context.Context, keep time.Duration) error {
	return e.stream.setMaxAge(ctx, keep)
}

func (s *stream) setMaxAge(ctx context.Context, maxAge time.Duration) error {
	info, err := s.info(ctx)
	if info == nil || info.Config.MaxAge == maxAge {
		return err
	}
	update := info.Config
	update.MaxAge = maxAge
	update.Duplicates = min(2*time.Minute, maxAge) // The server refuses a window that is longer than the age.
	return s.retry(ctx, func(ctx context.Context) error {
		_, err := s.js.UpdateStream(ctx, update)
		if api, refused := errors.AsType[*jetstream.APIError](err); refused {
			return fmt.Errorf("change how long %s keeps its records: %w", s.config.Name, api)
		}
		return err
	})
}
