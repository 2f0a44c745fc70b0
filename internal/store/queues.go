package store

import (
	"context"
	"errors"
	"slices"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// ErrQueueFull means that a conversation's queue takes no more messages.
var ErrQueueFull = errors.New("the conversation's queue is full")

// Queues keeps the order of each conversation's unfinished messages. A queue says
// only whose turn is next. Whether a message still waits is decided by its turn
// record, so an entry that a crash has left behind does no harm.
//
// The queues are in the bucket of the turn records that they list, and expire with them.
type Queues struct{ bucket *Bucket[string, *pb.Queue] }

func queueKey(conversation id.Conversation) string { return "queue-" + string(conversation) }

// Read returns a conversation's entries, oldest first.
func (q Queues) Read(ctx context.Context, conversation id.Conversation) ([]*pb.QueueEntry, error) {
	entry, err := q.bucket.Get(ctx, queueKey(conversation))
	return entry.Record.GetEntries(), err
}

// Add appends a message unless it is already in the queue. Add fails with
// ErrQueueFull if limit messages already wait behind the first.
func (q Queues) Add(ctx context.Context, turn *pb.Turn, limit int) error {
	queue, err := q.bucket.Change(ctx, queueKey(id.ConversationOf(turn)), func(queue *pb.Queue) *pb.Queue {
		if Position(queue.GetEntries(), id.TurnOf(turn)) >= 0 || len(queue.GetEntries()) > limit {
			return nil
		}
		queue = orEmpty(queue)
		queue.Entries = append(queue.Entries, &pb.QueueEntry{
			Turn: turn.Id, Sender: turn.Envelope.Sender.GetId(),
			Action: string(id.ActionOf(turn)), MoreExpected: turn.Envelope.Relation.GetMoreExpected(),
		})
		return queue
	})
	if err == nil && Position(queue.GetEntries(), id.TurnOf(turn)) < 0 {
		return ErrQueueFull
	}
	return err
}

// Remove takes messages out of a conversation's queue, if they are in it.
func (q Queues) Remove(ctx context.Context, conversation id.Conversation, turns ...id.Turn) error {
	listed := func(entry *pb.QueueEntry) bool { return slices.Contains(turns, id.Turn(entry.Turn)) }
	_, err := q.bucket.Change(ctx, queueKey(conversation), func(queue *pb.Queue) *pb.Queue {
		if !slices.ContainsFunc(queue.GetEntries(), listed) {
			return nil
		}
		queue.Entries = slices.DeleteFunc(queue.Entries, listed)
		return queue
	})
	return err
}

// Position returns the index of a turn's entry, or -1.
func Position(entries []*pb.QueueEntry, turn id.Turn) int {
	return slices.IndexFunc(entries, func(entry *pb.QueueEntry) bool { return id.Turn(entry.Turn) == turn })
}

// WaitingBehind returns the queued messages of a conversation that have not
// started, other than the active turn's own.
func (s *Store) WaitingBehind(ctx context.Context, conversation id.Conversation, active id.Turn) ([]id.Turn, error) {
	entries, err := s.Queues.Read(ctx, conversation)
	if err != nil {
		return nil, err
	}
	var waiting []id.Turn
	for _, entry := range entries {
		turn := id.Turn(entry.Turn)
		record, err := s.Turns.Get(ctx, turn)
		if err != nil {
			return nil, err
		}
		if turn != active && IsWaiting(record) {
			waiting = append(waiting, turn)
		}
	}
	return waiting, nil
}
