package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// replayBatch is how many messages are read at a time.
const replayBatch = 64

// everySubject selects all of a stream's messages.
const everySubject = ">"

// replay calls each for the subject's messages after a sequence, in order, until it has caught up with
// the stream's leader.
//
// Asking the leader for one message at a time is exact, and costs one request in the common case that
// nothing is new. For a long backlog, a consumer is ten times as fast. A consumer may run on a node
// that lags or dies, however, so the last messages are always read from the leader.
func (s *stream) replay(
	ctx context.Context, subject string, after uint64, each func(*jetstream.RawStreamMsg) error,
) error {
	return s.replayFrom(ctx, subject, after, replayBatch, each)
}

// replayFrom is replay for a caller that knows whether the backlog is long. It starts a consumer after
// the given number of single reads.
func (s *stream) replayFrom(
	ctx context.Context, subject string, after uint64, singleReads int, each func(*jetstream.RawStreamMsg) error,
) error {
	var failed error
	take := func(msg *jetstream.RawStreamMsg) bool {
		after, failed = msg.Sequence, each(msg)
		return failed == nil
	}
	for n := 1; failed == nil; n++ {
		var msg *jetstream.RawStreamMsg
		err := s.retry(ctx, func(ctx context.Context) (err error) {
			msg, err = s.handle.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
			return err
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if take(msg) && n%replayBatch == singleReads%replayBatch {
			s.readWithConsumer(ctx, subject, after, take)
		}
	}
	return failed
}

// readWithConsumer passes messages from a consumer to take. It returns at the first error or gap, and
// replay then continues from the last message taken.
func (s *stream) readWithConsumer(
	ctx context.Context, subject string, after uint64, take func(*jetstream.RawStreamMsg) bool,
) {
	if subject == everySubject {
		subject = "" // With any filter, the server reads through the whole stream to count the matches.
	}
	bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	consumer, err := s.handle.CreateConsumer(bounded, jetstream.ConsumerConfig{
		FilterSubject:     subject,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: 5 * time.Second,
		MemoryStorage:     true,
		Replicas:          1,
	})
	if err != nil {
		return
	}
	defer func() {
		// The answer is not awaited, because the server also removes a consumer that is idle.
		name := consumer.CachedInfo().Name
		_ = s.bus.PublishRequest("$JS.API.CONSUMER.DELETE."+s.config.Name+"."+name, s.bus.NewInbox(), nil)
	}()
	size := cmp.Or(s.fetchSize, replayBatch)
	for delivered := uint64(0); ctx.Err() == nil; {
		batch, err := consumer.FetchNoWait(size)
		if err != nil {
			return
		}
		full := delivered + uint64(size)
		for msg := range batch.Messages() {
			meta, err := msg.Metadata()
			delivered++
			if err != nil || meta.Sequence.Consumer != delivered {
				return
			}
			raw := &jetstream.RawStreamMsg{
				Subject: msg.Subject(), Sequence: meta.Sequence.Stream, Header: msg.Headers(), Data: msg.Data(),
				Time: meta.Timestamp,
			}
			if !take(raw) {
				return
			}
		}
		if delivered < full {
			return
		}
	}
}

// replayAll replays every subject. It fails if NATS stops answering. The time spent in the function each
// does not count towards that timeout.
func (s *stream) replayAll(ctx context.Context, after uint64, each func(*jetstream.RawStreamMsg) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(eventReadTimeout, func() {
		cancel(fmt.Errorf("NATS has sent no event for %s", eventReadTimeout))
	})
	defer timeout.Stop()
	return s.replayFrom(ctx, everySubject, after, 1, func(msg *jetstream.RawStreamMsg) error {
		timeout.Stop()
		defer timeout.Reset(eventReadTimeout)
		return each(msg)
	})
}
