package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/bus/snapshot"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	uploadAttempts = 4
	// uploadRetryDelay is longer than the five seconds after which a node reports that an upload has
	// stalled. That report would remove a new stream of the same name.
	uploadRetryDelay = 6 * time.Second
)

// ErrNotEmpty means that a restore would replace data, and Force is not set.
var ErrNotEmpty = errors.New("the workspace has stored data already")

// RestoreOptions say how to restore.
type RestoreOptions struct {
	// Force replaces stores that hold data.
	Force bool
	// Scratch is a folder with room for a copy of the archive.
	Scratch string
}

// Restored says what a restore has done.
type Restored struct {
	*Contents
	// EndedTurns counts the turns that were waiting for an approval when the backup was taken.
	EndedTurns int
}

// Restore replaces the workspace's stores with those in an archive, and ends the turns that wait for an
// approval in them. The stores get as many replicas as new stores get on this server. Restore changes
// nothing unless the whole archive is valid, no service is running and the server can hold the replicas.
func Restore(ctx context.Context, b *bus.Bus, file string, o RestoreOptions) (*Restored, error) {
	s, err := newServer(b)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(o.Scratch, "restore-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	contents, metas, err := unpack(file, b.Namespace, scratch)
	if err != nil {
		return nil, err
	}
	if err := requireNoServices(ctx, b); err != nil {
		return nil, err
	}
	existing, err := s.streams(ctx)
	if err != nil {
		return nil, err
	}
	holdsData := func(stream *jetstream.StreamInfo) bool { return !transient(stream) && stream.State.Msgs > 0 }
	if !o.Force && slices.ContainsFunc(existing, holdsData) {
		return nil, ErrNotEmpty
	}
	if err := s.checkReplicas(ctx); err != nil {
		return nil, fmt.Errorf("the server cannot keep %d replicas of a store now, so nothing was changed: %w\n"+
			"  Start every node, or set OPENSTATION_NATS_REPLICAS lower", b.Replicas, err)
	}
	restored := &Restored{Contents: contents}
	if err = s.replace(ctx, existing, metas, scratch); err == nil {
		restored.EndedTurns, err = endWaitingTurns(ctx, b, contents)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\n  The stores are incomplete: start no service until `restore --force` has succeeded", err)
	}
	return restored, nil
}

// requireNoServices fails if a service is connected. Such a service would write to the stores while they
// are replaced, and would keep cached data from the old ones.
func requireNoServices(ctx context.Context, b *bus.Bus) error {
	_, err := rpc.Presence.Call(ctx, b, "", &pb.Ack{}, nil)
	switch {
	case errors.Is(err, rpc.ErrNoResponder):
		return nil
	case errors.Is(err, rpc.ErrHeartbeatTimeout):
		return errors.New("a service is connected but does not answer: stop it before restoring")
	case err != nil:
		return err
	}
	var live []string
	for presence := range rpc.Presence.Gather(ctx, b, &pb.Ack{}, time.Second) {
		live = append(live, presence.Service)
	}
	slices.Sort(live)
	return fmt.Errorf("services are running (%s): stop them before restoring", strings.Join(slices.Compact(live), ", "))
}

// checkReplicas creates an empty stream with the replica count that the restore needs. Without this
// check, a restore on a cluster with too few nodes would delete the old stores before it failed.
func (s *server) checkReplicas(ctx context.Context) error {
	if s.bus.Replicas == 1 {
		return nil
	}
	name := s.bus.Namespace + "--restore-trial"
	// If the deletion fails, the stream is empty, and the next restore removes it.
	remove := func() { _ = s.js.DeleteStream(ctx, name) }
	remove()
	defer remove()
	if _, err := s.js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Replicas: s.bus.Replicas}); err != nil {
		return err
	}
	return s.awaitReplicas(ctx, name, serverTimeout)
}

// replace deletes the stores and restores those in the archive. It also deletes the stores that
// the archive lacks, because their records would refer to turns that no longer exist.
func (s *server) replace(
	ctx context.Context, existing []*jetstream.StreamInfo, metas []snapshot.Meta, dir string,
) error {
	for _, stream := range existing {
		if err := s.js.DeleteStream(ctx, stream.Config.Name); err != nil {
			return fmt.Errorf("remove %s: %w", stream.Config.Name, err)
		}
	}
	// The stores are restored in reverse order, so that an interrupted restore leaves no receipt
	// without its turn.
	for _, meta := range slices.Backward(metas) {
		meta.Config.Replicas, meta.Config.Placement = s.bus.Replicas, nil
		if err := s.upload(ctx, meta, filepath.Join(dir, meta.Config.Name)); err != nil {
			return fmt.Errorf("restore %s: %w", meta.Config.Name, err)
		}
	}
	for _, meta := range metas {
		if err := s.awaitReplicas(ctx, meta.Config.Name, 10*time.Minute); err != nil {
			return fmt.Errorf("replicate %s: %w", meta.Config.Name, err)
		}
	}
	return nil
}

// upload creates a stream from a snapshot. In a cluster, the node that takes the snapshot can name the
// subject for it before the other nodes know that subject. The first chunk then finds no responder, and
// the cluster keeps the stream's name reserved, so upload deletes the stream and starts again.
func (s *server) upload(ctx context.Context, meta snapshot.Meta, dir string) error {
	for attempt := 1; ; attempt++ {
		_, err := s.snapshots.Restore(ctx, meta, dir)
		if !errors.Is(err, nats.ErrNoResponders) {
			return err
		}
		if failed := s.js.DeleteStream(ctx, meta.Config.Name); failed != nil || attempt == uploadAttempts {
			return errors.Join(err, failed)
		}
		if err := backoff.Sleep(ctx, uploadRetryDelay); err != nil {
			return err
		}
	}
}

// awaitReplicas waits until a stream is on all of its nodes. A snapshot is
// restored to one, and the others copy it from there.
func (s *server) awaitReplicas(ctx context.Context, name string, limit time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("its replicas did not catch up in %s", limit))
	defer cancel()
	for s.bus.Replicas > 1 && !s.replicated(ctx, name) {
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) replicated(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return false
	}
	cluster := stream.CachedInfo().Cluster
	return cluster != nil && cluster.Leader != "" && len(cluster.Replicas) == s.bus.Replicas-1 &&
		!slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
}
