package embedded_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/embedded"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// connect hosts or joins the server in dir.
func connect(t testing.TB, dir string) (js jetstream.JetStream, stop func()) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	server, err := embedded.Open(dir, log)
	servicetest.Must(t, err)
	b, err := bus.Connect(t.Context(), server.Bus(), "w", "test", log, noop.Tracer{})
	servicetest.Must(t, err)
	stop = sync.OnceFunc(func() {
		b.Close()
		servicetest.Must(t, server.Close())
	})
	t.Cleanup(stop)
	js, err = jetstream.New(b.Conn)
	servicetest.Must(t, err)
	return js, stop
}

// storeDeadData creates the stream S with one live message, and with one that was removed in each way.
func storeDeadData(t *testing.T, js jetstream.JetStream) (live *jetstream.RawStreamMsg) {
	t.Helper()
	ctx := t.Context()
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "S", Subjects: []string{"s.*"}, MaxMsgsPerSubject: 1, MaxAge: time.Hour,
	})
	servicetest.Must(t, err)
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "EMPTY"})
	servicetest.Must(t, err)
	for _, message := range []string{"a dead-overwritten", "a live", "b dead-purged", "c dead-deleted"} {
		key, text, _ := strings.Cut(message, " ")
		_, err := js.Publish(ctx, "s."+key, []byte(text))
		servicetest.Must(t, err)
	}
	servicetest.Must(t, stream.Purge(ctx, jetstream.WithPurgeSubject("s.b")))
	servicetest.Must(t, stream.DeleteMsg(ctx, 4))
	live, err = stream.GetMsg(ctx, 2)
	servicetest.Must(t, err)
	return live
}

func expectIntact(t *testing.T, js jetstream.JetStream, live *jetstream.RawStreamMsg) {
	t.Helper()
	stream, err := js.Stream(t.Context(), "S")
	servicetest.Must(t, err)
	got, err := stream.GetMsg(t.Context(), live.Sequence)
	servicetest.Must(t, err)
	if diff := cmp.Diff(live, got); diff != "" {
		t.Errorf("the live message has changed:\n%s", diff)
	}
	if info := stream.CachedInfo(); info.State.Msgs != 1 || info.State.LastSeq != 4 || info.Config.MaxAge != time.Hour {
		t.Errorf("the stream has changed: %+v", info)
	}
	_, err = js.Stream(t.Context(), "EMPTY")
	servicetest.Must(t, err)
}

func TestOnlyARewriteRemovesDeadDataFromTheFiles(t *testing.T) {
	dir := t.TempDir()
	js, stop := connect(t, dir)
	live := storeDeadData(t, js)
	stop()
	_, stop = connect(t, dir)
	stop()
	for _, text := range []string{"dead-overwritten", "dead-purged", "dead-deleted"} {
		if len(servicetest.Grep(t, dir, text)) == 0 {
			t.Errorf("NATS has removed %s by itself, so docs/guides/erasing.md is out of date", text)
		}
	}

	servicetest.Must(t, embedded.RequestRewrite(dir))
	js, _ = connect(t, dir)
	if found := servicetest.Grep(t, dir, "dead-"); len(found) > 0 || embedded.RewritePending(dir) {
		t.Errorf("after the rewrite, these files have dead data: %q", found)
	}
	expectIntact(t, js, live)
}

func TestARewriteThatEndedBetweenTwoMovesLosesNothing(t *testing.T) {
	dir := t.TempDir()
	js, stop := connect(t, dir)
	live := storeDeadData(t, js)
	stop()
	servicetest.Must(t, embedded.RequestRewrite(dir))
	servicetest.Must(t, os.MkdirAll(filepath.Join(dir, "rewrite/old"), 0o700))
	servicetest.Must(t, os.Rename(filepath.Join(dir, "jetstream/$G/streams/S"), filepath.Join(dir, "rewrite/old/S")))

	js, _ = connect(t, dir)
	expectIntact(t, js, live)
	if found := servicetest.Grep(t, dir, "dead-"); len(found) > 0 {
		t.Errorf("these files have dead data: %q", found)
	}
}

func TestAStreamThatCannotBeCopiedKeepsItsFilesAndTheRequest(t *testing.T) {
	dir := t.TempDir()
	js, stop := connect(t, dir)
	live := storeDeadData(t, js)
	stop()
	damaged := filepath.Join(dir, "jetstream/$G/streams/DAMAGED")
	servicetest.Must(t, os.Mkdir(damaged, 0o700))
	servicetest.Must(t, os.WriteFile(filepath.Join(damaged, "1.blk"), []byte("unreadable"), 0o600))
	servicetest.Must(t, embedded.RequestRewrite(dir))

	js, _ = connect(t, dir)
	expectIntact(t, js, live)
	if !embedded.RewritePending(dir) || len(servicetest.Grep(t, damaged, "unreadable")) != 1 {
		t.Error("the damaged stream's files or the request are gone")
	}
	if found := servicetest.Grep(t, dir, "dead-"); len(found) > 0 {
		t.Errorf("the other streams were not rewritten: %q", found)
	}
}

func TestATakeoverDoesNotWaitForARewrite(t *testing.T) {
	dir := t.TempDir()
	host, stopHost := connect(t, dir)
	live := storeDeadData(t, host)
	guest, _ := connect(t, dir)
	servicetest.Must(t, embedded.RequestRewrite(dir))
	stopHost()
	servicetest.Eventually(t, "the takeover", func() bool { return guest.Conn().Stats().Reconnects > 0 })
	servicetest.Eventually(t, "the connection", guest.Conn().IsConnected)
	expectIntact(t, guest, live)
	if !embedded.RewritePending(dir) {
		t.Error("the process that took the server over has rewritten it")
	}
}
