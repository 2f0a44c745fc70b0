package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/backoff"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// The record's index is a stream of pb.EventBlock. The events' subjects name no turn or conversation,
// because the server keeps every subject in memory. The index is only a cache: a reader scans the
// events that it does not cover.

// indexEvery is how often KeepIndexed looks for new events.
const indexEvery = 10 * time.Second

// indexFetchSize is how many entries of the index are read at a time. An entry is about 6 KB.
const indexFetchSize = 128

// The entries with rows have a subject of their own. A process of an earlier release can therefore add its
// entries, which have none, without getting in the way of this release's.
const entriesWithRows, entriesWithoutRows = "rows", "blocks"

func (e Events) indexSubject(entries string) string {
	return e.index.bus.Subject("event-index", entries)
}

// Blocks divides the record into blocks, oldest first. Together they cover every event that is stored
// when it is called.
func (e Events) Blocks(ctx context.Context) (blocks []Block, err error) {
	err = e.eachBlock(ctx, anyEntry, func(block Block) error {
		blocks = append(blocks, block.withoutRows())
		return nil
	})
	return blocks, err
}

func anyEntry(*pb.EventBlock) bool { return true }

// eachBlock passes the blocks on one at a time. It uses only the entries that wanted accepts.
func (e Events) eachBlock(ctx context.Context, wanted func(*pb.EventBlock) bool, each func(Block) error) error {
	state, err := e.stream.state(ctx)
	if err != nil || state.Msgs == 0 {
		return err
	}
	covered := state.FirstSeq - 1
	leaveUnindexed := func(last uint64) error {
		if covered >= last {
			return nil
		}
		return each(Block{After: covered, Last: last})
	}
	err = e.index.replayAll(ctx, 0, func(msg *jetstream.RawStreamMsg) error {
		entry := usableEntry(msg, state)
		if entry == nil || entry.Last <= covered || !wanted(entry) {
			return nil
		}
		if err := leaveUnindexed(entry.After); err != nil {
			return err
		}
		block := Block{After: max(covered, entry.After), Last: entry.Last, summary: entry}
		covered = entry.Last
		return each(block)
	})
	if err != nil {
		return err
	}
	return leaveUnindexed(state.LastSeq)
}

func (s *stream) state(ctx context.Context) (jetstream.StreamState, error) {
	ctx, cancel := context.WithTimeout(ctx, eventReadTimeout)
	defer cancel()
	info, err := s.info(ctx)
	if err != nil {
		return jetstream.StreamState{}, err
	} else if info == nil {
		return jetstream.StreamState{}, fmt.Errorf("%s: %w", s.config.Name, ErrMissing)
	}
	return info.State, nil
}

// usableEntry returns nil for an entry that is unreadable, or whose events are gone. It compares times
// as well as sequences, because the sequences start again if the events' stream is deleted.
func usableEntry(msg *jetstream.RawStreamMsg, record jetstream.StreamState) *pb.EventBlock {
	entry, err := decode[*pb.EventBlock](msg.Data)
	if err != nil || record.Msgs == 0 || entry.Last < record.FirstSeq ||
		entry.Stored.GetLatest().AsTime().Before(record.FirstTime) ||
		len(entry.TurnFirsts) != len(entry.Turns) || len(entry.TurnLasts) != len(entry.Turns) {
		return nil
	}
	return entry
}

// KeepIndexed updates the index whenever it or the record has changed, until ctx ends.
func (e Events) KeepIndexed(ctx context.Context) {
	var indexed [4]uint64
	for ctx.Err() == nil {
		record, err := e.stream.state(ctx)
		index, indexErr := e.index.state(ctx)
		now := [4]uint64{record.FirstSeq, record.LastSeq, index.Msgs, index.LastSeq}
		if err = errors.Join(err, indexErr); err == nil && now != indexed {
			err = e.UpdateIndex(ctx)
		}
		if err == nil {
			indexed = now
		} else if ctx.Err() == nil {
			e.stream.bus.Log.Error("could not update the record's index", "error", err)
		}
		_ = backoff.Sleep(ctx, indexEvery)
	}
}

// An indexSurvey is what UpdateIndex has found in the index.
type indexSurvey struct {
	// position is the sequence of the last entry on the subject that this release writes.
	position uint64
	// firstUsable is the sequence of the first of those entries that is usable, or zero.
	firstUsable uint64
	// covered is the last event that the usable entries cover.
	covered uint64
	// obsolete says that other entries precede the usable ones, and stale that one of them describes events.
	obsolete, stale bool
	hasGap          bool
	hasOldEntries   bool
}

func (e Events) survey(ctx context.Context) (s indexSurvey, record jetstream.StreamState, err error) {
	// The index is read first, so that none of the entries that are judged is newer than the record's state.
	index, err := e.index.state(ctx)
	if err == nil {
		record, err = e.stream.state(ctx)
	}
	if err != nil {
		return s, record, err
	}
	err = e.index.replayAll(ctx, 0, func(msg *jetstream.RawStreamMsg) error {
		if msg.Sequence > index.LastSeq {
			return ErrConflict
		} else if msg.Subject != e.indexSubject(entriesWithRows) {
			s.hasOldEntries = true
			return nil
		}
		s.position = msg.Sequence
		if entry := usableEntry(msg, record); entry != nil && rowsOf(entry) != nil {
			s.hasGap = s.hasGap || entry.After > max(s.covered, record.FirstSeq-1)
			s.firstUsable, s.covered = cmp.Or(s.firstUsable, msg.Sequence), entry.Last
		} else if s.firstUsable == 0 {
			entry, _ := decode[*pb.EventBlock](msg.Data) // An unreadable entry describes nothing.
			s.obsolete, s.stale = true, s.stale || entry.GetLast() > 0
		}
		return nil
	})
	return s, record, err
}

// UpdateIndex removes the entries whose events have expired, and adds the blocks that are complete. It builds
// the index again if an entry is missing, and replaces the entries of an earlier release. Several processes
// may call it at once.
func (e Events) UpdateIndex(ctx context.Context) error {
	if err := e.updateIndex(ctx); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil // Another process is adding the same blocks.
}

func (e Events) updateIndex(ctx context.Context) error {
	s, record, err := e.survey(ctx)
	switch {
	case err != nil:
	case s.hasGap, s.stale && s.firstUsable == 0:
		s.covered = 0
		s.position, err = e.clearIndex(ctx, jetstream.WithExpectLastSequencePerSubject(s.position))
	case s.obsolete && s.firstUsable > 0:
		err = e.purgeIndex(ctx, jetstream.WithPurgeSequence(s.firstUsable))
	}
	if err != nil {
		return err
	}
	_, err = e.summarise(ctx, s.covered, record.LastSeq, func(entry *pb.EventBlock) (err error) {
		s.position, err = e.index.publish(ctx, e.indexSubject(entriesWithRows), entry,
			jetstream.WithExpectLastSequencePerSubject(s.position))
		return err
	})
	if err != nil || !s.hasOldEntries {
		return err
	}
	return e.index.purge(ctx, e.indexSubject(entriesWithoutRows))
}

// RebuildIndex replaces the index, so that it has nothing of the events that have been deleted.
func (e Events) RebuildIndex(ctx context.Context) error {
	if _, err := e.clearIndex(ctx); err != nil {
		return err
	}
	return e.UpdateIndex(ctx)
}

// clearIndex leaves only an empty entry in the index, and returns its sequence. That entry makes the next
// write fail for any process that has read its events before.
func (e Events) clearIndex(ctx context.Context, options ...jetstream.PublishOpt) (uint64, error) {
	position, err := e.index.publish(ctx, e.indexSubject(entriesWithRows), &pb.EventBlock{}, options...)
	if err != nil {
		return 0, err
	}
	return position, e.purgeIndex(ctx, jetstream.WithPurgeSequence(position))
}

func (e Events) purgeIndex(ctx context.Context, which jetstream.StreamPurgeOpt) error {
	return e.index.retry(ctx, func(ctx context.Context) error { return e.index.handle.Purge(ctx, which) })
}
