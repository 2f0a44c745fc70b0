package store

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/embedded"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestAPendingEventFailsWhenItsConnectionCloses(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	log := slog.New(slog.DiscardHandler)
	server, err := embedded.Open(t.TempDir(), log)
	must(err)
	defer func() { must(server.Close()) }()
	b, err := bus.Connect(t.Context(), server.Bus(), "events", "test", log, noop.Tracer{})
	must(err)
	defer b.Close()

	// This subscriber never answers and this client has no timeout, so only Close can end the write.
	_, err = b.SubscribeSync(b.Subject("events", ">"))
	must(err)
	js, err := jetstream.New(b.Conn)
	must(err)
	writer := &EventWriter{newStream(b, js, settings{b}.events())}

	done := make(chan error, 1)
	writer.Append(&pb.Event{Kind: &pb.Event_Ended{Ended: &pb.Ended{}}}, func(err error) { done <- err })
	b.Close()
	select {
	case err := <-done:
		if !errors.Is(err, nats.ErrConnectionClosed) {
			t.Errorf("the write ended with %v, want %v", err, nats.ErrConnectionClosed)
		}
	case <-time.After(30 * time.Second):
		t.Fatal("the write is still pending after its connection closed")
	}
}
