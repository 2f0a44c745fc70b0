package backup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/snapshot"
	"github.com/openstation-dev/openstation/internal/store"
)

// serverTimeout bounds the wait for any one answer from the server.
const serverTimeout = 30 * time.Second

// A server is one workspace's part of JetStream.
type server struct {
	bus       *bus.Bus
	js        jetstream.JetStream
	snapshots snapshot.Client
}

func newServer(b *bus.Bus) (*server, error) {
	// Older servers have another kind of snapshot, which cannot be checked.
	var major, minor int
	if _, err := fmt.Sscanf(b.ConnectedServerVersion(), "%d.%d", &major, &minor); err == nil && major == 2 && minor < 15 {
		return nil, fmt.Errorf("backups need NATS 2.15 or later, and the server is %s", b.ConnectedServerVersion())
	}
	js, err := jetstream.New(b.Conn, jetstream.WithDefaultTimeout(serverTimeout))
	if err != nil {
		return nil, err
	}
	return &server{bus: b, js: js, snapshots: snapshot.Client{Conn: b.Conn, Timeout: serverTimeout}}, nil
}

// streams returns the workspace's streams. It asks for the list of names, because a cluster's list
// of streams leaves out those that currently have no leader.
func (s *server) streams(ctx context.Context) ([]*jetstream.StreamInfo, error) {
	var names []string
	lister := s.js.StreamNames(ctx)
	for name := range lister.Name() {
		if strings.Contains(name, s.bus.Namespace+"--") {
			names = append(names, name)
		}
	}
	if err := lister.Err(); err != nil {
		return nil, fmt.Errorf("list the stores, which takes the operator's NATS user: %w", err)
	}
	var streams []*jetstream.StreamInfo
	for _, name := range names {
		stream, err := s.js.Stream(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("open %s: %w", name, err)
		}
		if info := stream.CachedInfo(); info.Config.Metadata[store.WorkspaceLabel] == s.bus.Namespace {
			streams = append(streams, info)
		}
	}
	return streams, nil
}

// transient reports whether a stream holds only the state of running processes, or the console's sessions.
func transient(stream *jetstream.StreamInfo) bool {
	return slices.ContainsFunc([]string{"leases", "pool", store.SignInStore}, func(name string) bool {
		return strings.HasSuffix(stream.Config.Name, "--"+name)
	})
}
