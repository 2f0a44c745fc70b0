// Package backup copies a workspace's stores to and from one archive of NATS's
// own stream snapshots.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/snapshot"
	"github.com/openstation-dev/openstation/internal/version"
)

// attempts limits how often a snapshot is retried while its bucket keeps changing.
const attempts = 50

// Write saves the workspace's stores to a new file that only its owner can
// read. The file appears whole or not at all. Services may be running.
func Write(ctx context.Context, b *bus.Bus, file string) (*Contents, error) {
	if _, err := os.Lstat(file); err == nil {
		return nil, fmt.Errorf("%s exists: remove it, or choose another name", file)
	}
	s, err := newServer(b)
	if err != nil {
		return nil, err
	}
	streams, err := s.streams(ctx)
	if err != nil {
		return nil, err
	}
	streams = slices.DeleteFunc(streams, transient)
	if len(streams) == 0 {
		return nil, fmt.Errorf("the server holds nothing for the workspace %s", b.Namespace)
	}
	slices.SortStableFunc(streams, func(a, b *jetstream.StreamInfo) int {
		return cmp.Compare(snapshotOrder(a), snapshotOrder(b))
	})

	scratch, err := os.MkdirTemp(filepath.Dir(file), ".openstation-backup-")
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", filepath.Dir(file), errors.Unwrap(err))
	}
	defer os.RemoveAll(scratch)
	contents := &Contents{
		Format: format, Workspace: b.Namespace, Taken: time.Now().UTC().Truncate(time.Second), Release: version.String(),
	}
	for _, stream := range streams {
		name := stream.Config.Name
		records, err := s.completeSnapshot(ctx, name, filepath.Join(scratch, name))
		if err != nil {
			return nil, fmt.Errorf("take a snapshot of %s: %w", name, err)
		}
		contents.Stores = append(contents.Stores, Store{Stream: name, Records: records})
	}
	return contents, pack(file, scratch, contents)
}

// snapshotOrder orders the snapshots so that each store is copied before the stores that its records refer
// to. Even while turns run, the archive then has the receipts for every channel position, the
// history and files for every outcome, the entries that every transcript's length counts, and the events
// that every block of the record's index covers.
func snapshotOrder(stream *jetstream.StreamInfo) int {
	order := []string{
		"-notes", "-receipts", "--turns", "--ended", "--sessions", "--transcripts", "--budgets", "--event-index",
	}
	i := slices.IndexFunc(order, func(suffix string) bool { return strings.HasSuffix(stream.Config.Name, suffix) })
	if i >= 0 {
		return i
	}
	return len(order)
}

// completeSnapshot saves a stream into dir, and returns its number of records.
//
// A snapshot ends at the sequence number that the stream had when the snapshot began. A key that
// is rewritten before the snapshot reaches it is therefore missing. A missing turn record would
// let a message run twice, so such a snapshot is taken again.
func (s *server) completeSnapshot(ctx context.Context, name, dir string) (uint64, error) {
	for range attempts {
		if _, err := s.snapshots.Take(ctx, name, dir); err != nil {
			return 0, err
		}
		taken, err := snapshot.Inspect(dir)
		if err != nil {
			return 0, err
		}
		if isBucket := taken.Meta.Config.MaxMsgsPer == 1; !isBucket || taken.Messages == taken.Declared {
			return taken.Messages, nil
		}
	}
	return 0, fmt.Errorf("it changed under each of %d attempts: try at a quieter time, or stop the connectors", attempts)
}
