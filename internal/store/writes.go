package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// errWriteIgnored explains a write that timed out. NATS does not answer a write that its disk refused.
var errWriteIgnored = errors.New("NATS does not answer them. If its disk has been full, make room and restart it")

// write is retry for a request that stores something. It records how each attempt went, so that the
// service can report writes that keep failing.
func (s *stream) write(ctx context.Context, request func(context.Context) error) error {
	return s.retryAmong(ctx, s.writes, func(attempt context.Context) error {
		began := time.Now()
		err := request(attempt)
		switch {
		case err == nil:
			s.bus.Writes.Succeeded(s.config.Name)
		case isFinal(err), ctx.Err() != nil, !s.bus.IsConnected():
			// None of these shows whether the stream can be written.
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrTimeout):
			s.bus.Writes.Failed(s.config.Name, began, time.Now(), errWriteIgnored)
		default:
			s.bus.Writes.Failed(s.config.Name, began, time.Now(), explainWriteError(err))
		}
		return err
	})
}

// The JetStream error codes for a storage limit.
const (
	codeAccountLimit jetstream.ErrorCode = 10002
	codeServerLimit  jetstream.ErrorCode = 10023
)

func explainWriteError(err error) error {
	api, ok := errors.AsType[*jetstream.APIError](err)
	switch {
	case ok && api.ErrorCode == codeServerLimit:
		return errors.New("the NATS server has reached its storage limit. Raise its max_file_store")
	case ok && api.ErrorCode == codeAccountLimit:
		return errors.New("the NATS account has reached its storage limit. Raise its max_file")
	default:
		return err
	}
}
