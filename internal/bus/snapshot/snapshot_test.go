package snapshot_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/bus/snapshot"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func startServer(t *testing.T) (snapshot.Client, jetstream.JetStream) {
	s, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	servicetest.Must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	conn, err := nats.Connect("", nats.InProcessServer(s))
	servicetest.Must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(servicetest.Timeout))
	servicetest.Must(t, err)
	return snapshot.Client{Conn: conn, Timeout: servicetest.Timeout}, js
}

// fill creates the stream "s" with a consumer and random messages, of which it deletes the second.
func fill(t *testing.T, js jetstream.JetStream, messages, size int) (last []byte) {
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s", Metadata: map[string]string{"a": "b"}})
	servicetest.Must(t, err)
	_, err = stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "reader"})
	servicetest.Must(t, err)
	last = make([]byte, size)
	for range messages {
		_, _ = rand.Read(last) // It never fails.
		_, err = js.Publish(t.Context(), "s", last)
		servicetest.Must(t, err)
	}
	servicetest.Must(t, stream.DeleteMsg(t.Context(), 2))
	return last
}

func TestAStreamSurvivesASnapshot(t *testing.T) {
	t.Parallel()
	const messages = 20 // Together they are more than the server sends without an acknowledgement.
	source, sourceJS := startServer(t)
	target, targetJS := startServer(t)
	last, dir := fill(t, sourceJS, messages, 600_000), t.TempDir()

	_, err := source.Take(t.Context(), "s", dir)
	servicetest.Must(t, err)
	held, err := snapshot.Inspect(dir)
	servicetest.Must(t, err)
	testkit.Equal(t, []uint64{held.Declared, held.Messages}, []uint64{messages - 1, messages - 1})
	state, err := target.Restore(t.Context(), held.Meta, dir)
	servicetest.Must(t, err)
	testkit.Equal(t, []uint64{state.Msgs, state.LastSeq}, []uint64{messages - 1, messages})

	stream, err := targetJS.Stream(t.Context(), "s")
	servicetest.Must(t, err)
	testkit.Equal(t, stream.CachedInfo().Config.Metadata["a"], "b")
	if message, err := stream.GetMsg(t.Context(), messages); err != nil || !bytes.Equal(message.Data, last) {
		t.Errorf("the last message has changed: %v", err)
	}

	_, err = target.Restore(t.Context(), held.Meta, dir)
	testkit.Contains(t, fmt.Sprint(err), "already in use")
	_, err = source.Take(t.Context(), "other", t.TempDir())
	testkit.Contains(t, fmt.Sprint(err), "stream not found")
}

func TestADamagedSnapshotIsRefused(t *testing.T) {
	t.Parallel()
	client, js := startServer(t)
	fill(t, js, 5, 100)
	dir := t.TempDir()
	meta, err := client.Take(t.Context(), "s", dir)
	servicetest.Must(t, err)
	file := filepath.Join(dir, snapshot.DataFile)
	whole, err := os.ReadFile(file)
	servicetest.Must(t, err)

	for length := 0; length < len(whole); length += 7 {
		servicetest.Must(t, os.WriteFile(file, whole[:length], 0o600))
		if _, err := snapshot.Inspect(dir); err == nil {
			t.Fatalf("%d of %d bytes passed as a whole snapshot", length, len(whole))
		}
	}
	changed := slices.Clone(whole)
	changed[len(changed)/2] ^= 1
	servicetest.Must(t, os.WriteFile(file, changed, 0o600))
	_, err = snapshot.Inspect(dir)
	testkit.Contains(t, fmt.Sprint(err), "damaged")

	target, _ := startServer(t)
	if _, err := target.Restore(t.Context(), meta, dir); err == nil {
		t.Error("a damaged snapshot was restored")
	}
}

func TestASnapshotEndsWhenTheServerFailsOrFallsSilent(t *testing.T) {
	t.Parallel()
	for status, want := range map[string]string{"": "sent nothing for", "500": "500 disk error"} {
		// The stand-in answers the request, and then sends no chunk.
		s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true})
		servicetest.Must(t, err)
		s.Start()
		defer s.Shutdown()
		conn, err := nats.Connect("", nats.InProcessServer(s))
		servicetest.Must(t, err)
		defer conn.Close()
		_, err = conn.Subscribe(fmt.Sprintf(server.JSApiStreamSnapshotT, "s"), func(m *nats.Msg) {
			var request server.JSApiStreamSnapshotRequest
			_ = errors.Join(json.Unmarshal(m.Data, &request), m.Respond([]byte("{}"))) // A failure shows below.
			if status != "" {
				header := nats.Header{"Status": {status}, "Description": {"disk error"}}
				_ = conn.PublishMsg(&nats.Msg{Subject: request.DeliverSubject, Header: header})
			}
		})
		servicetest.Must(t, err)

		client := snapshot.Client{Conn: conn, Timeout: servicetest.Timeout}
		if status == "" {
			client.Timeout = 50 * time.Millisecond
		}
		_, err = client.Take(t.Context(), "s", t.TempDir())
		testkit.Contains(t, fmt.Sprint(err), want)
	}
}
