package embedded_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/embedded"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestASecondProcessJoinsAndThenTakesOver(t *testing.T) {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	open := func() (*embedded.Server, *bus.Bus, *store.Store) {
		server, err := embedded.Open(dir, log)
		servicetest.Must(t, err)
		t.Cleanup(func() { servicetest.Must(t, server.Close()) })
		b, err := bus.Connect(t.Context(), server.Bus(), "shared", "test", log, noop.Tracer{})
		servicetest.Must(t, err)
		t.Cleanup(b.Close)
		s, err := store.Open(t.Context(), b)
		servicetest.Must(t, err)
		return server, b, s
	}
	host, hostBus, hostStore := open()
	_, guestBus, guestStore := open()
	if hostBus.ConnectedServerId() != guestBus.ConnectedServerId() {
		t.Fatal("the second started a server of its own")
	}
	address := guestBus.ConnectedAddr()
	if _, err := nats.Connect(address); !errors.Is(err, nats.ErrAuthorization) ||
		!strings.HasPrefix(address, "127.0.0.1:") {
		t.Errorf("connecting to %s with no credential: %v", address, err)
	}
	_, err := hostStore.Turns.FinishUnclaimed(t.Context(), "turn", &pb.Outcome{Text: "kept"})
	servicetest.Must(t, err)

	hostBus.Close()
	servicetest.Must(t, host.Close())
	if record, err := guestStore.Turns.Get(t.Context(), "turn"); err != nil || record.GetOutcome().GetText() != "kept" {
		t.Errorf("after the host left: %v, %v", record, err)
	}
}
