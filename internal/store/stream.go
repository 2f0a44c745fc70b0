package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus"
)

// ErrConflict means that someone else wrote first.
var ErrConflict = errors.New("the record has changed")

// ErrMissing means that a stream was removed after the service had opened it. The service does not
// create it again, because an empty store would hide the loss. It wraps ErrUnreadable.
var ErrMissing = fmt.Errorf("%w: the store no longer exists", ErrUnreadable)

// electionTimeout is longer than a NATS cluster takes to elect a leader.
const electionTimeout = 15 * time.Second

// A stream is a JetStream stream with the retries that every store needs.
type stream struct {
	bus    *bus.Bus
	js     jetstream.JetStream
	config jetstream.StreamConfig
	handle jetstream.Stream
	// fetchSize, if set, replaces replayBatch for a consumer. It is for a stream whose messages are all small.
	fetchSize int
	// Reads have a limit of their own, so that they still work while a full disk leaves writes unanswered.
	reads, writes inFlight
}

func newStream(b *bus.Bus, js jetstream.JetStream, config jetstream.StreamConfig) *stream {
	return &stream{bus: b, js: js, config: config, reads: newInFlight(), writes: newInFlight()}
}

// retry repeats a request through outages and elections, until it gets a final answer or ctx ends.
func (s *stream) retry(ctx context.Context, request func(context.Context) error) error {
	return s.retryAmong(ctx, s.reads, request)
}

// retryAmong is retry for a request that counts towards the given limit.
func (s *stream) retryAmong(ctx context.Context, sent inFlight, request func(context.Context) error) error {
	pause := backoff.Backoff{Min: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	for attempt, began, timeout := 1, time.Now(), attemptTimeout; ; attempt++ {
		err := s.attempt(ctx, sent, timeout, request)
		if err == nil || isFinal(err) {
			return err
		}
		// During an election a stream can look missing although it is not.
		mayBeElecting := s.config.Replicas > 1 && time.Since(began) < electionTimeout
		if !mayBeElecting && s.isMissing(ctx, err) {
			s.bus.Log.Error("a store has disappeared: restore a backup, or restart the service to create it empty",
				"stream", s.config.Name)
			return fmt.Errorf("%s: %w", s.config.Name, ErrMissing)
		}
		timeout = s.nextTimeout(timeout, err)
		if attempt%60 == 10 {
			s.bus.Log.Warn("waiting for JetStream", "stream", s.config.Name, "error", err)
		}
		if cause := pause.Wait(ctx); cause != nil {
			//nolint:errorlint // Callers must act on the cause, not on the last error.
			return fmt.Errorf("%s: %w (last: %v)", s.config.Name, cause, err)
		}
	}
}

// isMissing reports whether a request failed because the stream does not exist. A write only
// reports that no stream responded, which also happens in an outage, so the server is asked.
func (s *stream) isMissing(ctx context.Context, err error) bool {
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		_, err = s.js.Stream(ctx, s.config.Name)
	}
	return errors.Is(err, jetstream.ErrStreamNotFound)
}

// isFinal reports whether err is an answer that a retry would not change.
func isFinal(err error) bool {
	for _, answer := range []error{
		jetstream.ErrKeyNotFound, jetstream.ErrMsgNotFound, jetstream.ErrInvalidKey,
		nats.ErrMaxPayload, nats.ErrBadSubject, nats.ErrConnectionClosed,
	} {
		if errors.Is(err, answer) {
			return true
		}
	}
	return isConflict(err)
}

func isConflict(err error) bool {
	var api *jetstream.APIError
	return errors.As(err, &api) && (api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// publish appends a record and returns its sequence.
func (s *stream) publish(
	ctx context.Context, subject string, record proto.Message, options ...jetstream.PublishOpt,
) (seq uint64, err error) {
	data, err := encode(record)
	if err != nil {
		return 0, err
	}
	err = s.write(ctx, func(ctx context.Context) error {
		ack, err := s.js.Publish(ctx, subject, data, options...)
		if err == nil {
			seq = ack.Sequence
		}
		return err
	})
	if isConflict(err) {
		return 0, ErrConflict
	}
	return seq, err
}

// purge removes every message on a subject.
func (s *stream) purge(ctx context.Context, subject string) error {
	return s.retry(ctx, func(ctx context.Context) error {
		return s.handle.Purge(ctx, jetstream.WithPurgeSubject(subject))
	})
}
