package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// blockEvents is how many events make a block complete. A block also ends with its UTC day.
const blockEvents = 1000

// keyDigits is how many hex digits of an id the index keeps.
const keyDigits = 8

// A Block is a range of the record's sequences, with what the index knows of it.
type Block struct {
	// The block holds the sequences above After, up to and including Last.
	After, Last uint64
	// summary is nil if the block is not indexed.
	summary *pb.EventBlock
}

// MayHaveTurn reports whether an event in the block may belong or refer to a turn whose id starts with prefix.
func (b Block) MayHaveTurn(prefix string) bool {
	return b.summary == nil || hasPrefix(b.summary.Turns, prefix)
}

// BlocksOfTurn returns the parts of blocks that may have events which belong or refer to a turn whose id
// starts with prefix. They are in the order of the blocks.
func BlocksOfTurn(blocks []Block, prefix string) (parts []Block) {
	low, high := key(prefix, "0"), key(prefix, "f")
	for _, block := range blocks {
		s := block.summary
		if s == nil {
			parts = append(parts, block)
			continue
		}
		first, last := block.Last+1, block.After
		for i, _ := slices.BinarySearch(s.Turns, low); i < len(s.Turns) && s.Turns[i] <= high; i++ {
			first, last = min(first, s.After+s.TurnFirsts[i]), max(last, s.After+s.TurnLasts[i])
		}
		if block.After, block.Last = max(block.After, first-1), last; block.After < block.Last {
			parts = append(parts, block)
		}
	}
	return parts
}

// BlocksOfTurns returns the parts of the record that may have events which belong or refer to the turns whose
// ids start with the prefixes. The parts are in order and do not overlap.
func (e Events) BlocksOfTurns(ctx context.Context, prefixes ...string) (parts []Block, err error) {
	err = e.eachBlock(ctx, anyEntry, func(block Block) error {
		var found []Block
		for _, prefix := range prefixes {
			found = append(found, BlocksOfTurn([]Block{block}, prefix)...)
		}
		slices.SortFunc(found, func(a, b Block) int { return cmp.Compare(a.After, b.After) })
		for _, part := range found {
			if n := len(parts) - 1; n >= 0 && part.After <= parts[n].Last {
				parts[n].Last = max(parts[n].Last, part.Last)
			} else {
				parts = append(parts, Block{After: part.After, Last: part.Last})
			}
		}
		return nil
	})
	return parts, err
}

// MayHaveConversation reports whether the block may have an event of a conversation whose id starts with prefix.
func (b Block) MayHaveConversation(prefix string) bool {
	return b.summary == nil || hasPrefix(b.summary.Conversations, prefix)
}

// StoredBetween returns the earliest and the latest time at which the block's events were stored.
// The block must come from Summarised.
func (b Block) StoredBetween() (earliest, latest time.Time) {
	return b.summary.Stored.GetEarliest().AsTime(), b.summary.Stored.GetLatest().AsTime()
}

// CopiesBetween returns the earliest and the latest time of the block's copies, if it has any.
// The block must come from Summarised.
func (b Block) CopiesBetween() (earliest, latest time.Time, ok bool) {
	copied := b.summary.Copied
	return copied.GetEarliest().AsTime(), copied.GetLatest().AsTime(), copied != nil
}

// Summarised is Blocks for a reader that selects by time. It reads the events that are not indexed, so that
// the times of every block are known.
func (e Events) Summarised(ctx context.Context) (all []Block, err error) {
	err = e.eachSummary(ctx, anyEntry, func(block Block) { all = append(all, block.withoutRows()) })
	return all, err
}

// withoutRows frees most of a block's memory, for a caller that keeps every block.
func (b Block) withoutRows() Block {
	if b.summary != nil {
		b.summary.Rows = nil
	}
	return b
}

// eachSummary is eachBlock, but it reads and summarises the events that are not indexed.
func (e Events) eachSummary(ctx context.Context, wanted func(*pb.EventBlock) bool, each func(Block)) error {
	add := func(summary *pb.EventBlock) error {
		each(Block{After: summary.After, Last: summary.Last, summary: summary})
		return nil
	}
	return e.eachBlock(ctx, wanted, func(block Block) error {
		if block.summary != nil {
			each(block)
			return nil
		}
		rest, err := e.summarise(ctx, block.After, block.Last, add)
		if rest == nil {
			return err
		}
		return add(rest)
	})
}

// summarise reads a range of events and calls complete for each complete block. It returns the summary of
// the events that are left over, or nil if there are none.
func (e Events) summarise(
	ctx context.Context, after, last uint64, complete func(*pb.EventBlock) error,
) (rest *pb.EventBlock, err error) {
	block := newBlockBuilder(after)
	err = e.ReadRange(ctx, AnyKind, after, last, func(event StoredEvent) error {
		if !block.accepts(event) {
			if err := complete(block.finish()); err != nil {
				return err
			}
			block = newBlockBuilder(block.summary.Last)
		}
		block.add(event)
		return nil
	})
	if err != nil || block.events == 0 {
		return nil, err
	}
	return block.finish(), nil
}

func sameDay(a, b time.Time) bool {
	const day = 24 * time.Hour
	return a.Truncate(day).Equal(b.Truncate(day))
}

// A blockBuilder makes the summary of consecutive events.
type blockBuilder struct {
	summary *pb.EventBlock
	events  int
	// firsts and lasts hold, by a turn's key, the sequence of its first and its last event.
	firsts, lasts map[uint32]uint64
	rows          rowsBuilder
}

func newBlockBuilder(after uint64) *blockBuilder {
	return &blockBuilder{summary: &pb.EventBlock{After: after}, firsts: map[uint32]uint64{}, lasts: map[uint32]uint64{}}
}

// accepts reports whether the event belongs in this block and not in the next one.
func (b *blockBuilder) accepts(event StoredEvent) bool {
	return b.events == 0 || b.events < blockEvents && sameDay(b.summary.Stored.Earliest.AsTime(), event.Stored)
}

func (b *blockBuilder) add(event StoredEvent) {
	b.events++
	block := b.summary
	block.Last = event.Sequence
	block.Stored = widen(block.Stored, event.Stored)
	if event.Copied {
		block.Copied = widen(block.Copied, event.Time.AsTime())
	}
	b.rows.add(event, block.After)
	outcome := event.GetEnded().GetOutcome()
	for _, turn := range []string{event.Turn, outcome.GetMergedInto(), outcome.GetStops()} {
		if turn != "" {
			k := key(turn, "0")
			b.firsts[k], b.lasts[k] = cmp.Or(b.firsts[k], event.Sequence), event.Sequence
		}
	}
	if event.Conversation != "" {
		block.Conversations = append(block.Conversations, key(event.Conversation, "0"))
	}
}

// finish returns the summary. The builder must not be used afterwards.
func (b *blockBuilder) finish() *pb.EventBlock {
	block := b.summary
	block.Turns = slices.Sorted(maps.Keys(b.firsts))
	for _, k := range block.Turns {
		block.TurnFirsts = append(block.TurnFirsts, b.firsts[k]-block.After)
		block.TurnLasts = append(block.TurnLasts, b.lasts[k]-block.After)
	}
	block.Conversations = slices.Compact(slices.Sorted(slices.Values(block.Conversations)))
	block.Rows, _ = proto.Marshal(b.rows.finish(block)) // It has no strings, so it always encodes.
	return block
}

func widen(period *pb.EventBlock_Period, t time.Time) *pb.EventBlock_Period {
	switch {
	case period == nil:
		return &pb.EventBlock_Period{Earliest: timestamppb.New(t), Latest: timestamppb.New(t)}
	case t.Before(period.Earliest.AsTime()):
		period.Earliest = timestamppb.New(t)
	case t.After(period.Latest.AsTime()):
		period.Latest = timestamppb.New(t)
	}
	return period
}

// key returns the number under which the index has an id. An id that is too short is filled up with pad.
func key(id, pad string) uint32 {
	id = id[:min(len(id), keyDigits)]
	number, _ := strconv.ParseUint(id+strings.Repeat(pad, keyDigits-len(id)), 16, 32) // What is not hex is zero.
	return uint32(number)
}

func hasPrefix(keys []uint32, prefix string) bool {
	i, _ := slices.BinarySearch(keys, key(prefix, "0"))
	return i < len(keys) && keys[i] <= key(prefix, "f")
}
