// Package rpc is how services call each other. Each request has its own inbox, on which the caller
// receives heartbeats, progress and finally the response.
//
// A caller that stops receiving heartbeats retries the call with the same id. If a responder is still
// working on that id, the caller joins that run. A retry is therefore always safe, provided that the
// handler stores its result for later retries.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const idHeader = "Call-Id"

// The ways in which one attempt at a call can fail. After any of them the call
// may or may not have been acted on.
var (
	ErrNoResponder      = errors.New("nobody is there to answer")
	ErrHeartbeatTimeout = errors.New("the responder fell silent")
	ErrDeclined         = errors.New("the responder declined")
)

// ErrOverloaded means that the responder has no room for the request, and did not act on it. The call
// is not retried, so that the caller can refuse its own client. A caller of the first release sees an
// ordinary declined call.
//
// Its text is sent as the reason in a declined frame, so a handler must return it unwrapped, and the
// text must not change.
var ErrOverloaded = errors.New("the responder is overloaded")

// Call makes one attempt. Progress, unless nil, is called on the caller's
// goroutine, and may see the same state more than once. Ending ctx abandons
// the call but does not end the responder's work.
func (r Route[Req, Res]) Call(
	ctx context.Context, b *bus.Bus, id string, req Req, progress func(*pb.Progress),
) (Res, error) {
	return r.attempt(ctx, b, id, r.newInbox(b), req, progress)
}

func (r Route[Req, Res]) attempt(
	ctx context.Context, b *bus.Bus, id, replyTo string, req Req, progress func(*pb.Progress),
) (Res, error) {
	var none Res
	inbox, err := r.send(ctx, b, id, replyTo, req)
	if err != nil {
		return none, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	for {
		frame, err := nextFrame(ctx, inbox, b.Timing.HeartbeatTimeout)
		if err != nil {
			return none, err
		}
		if frame.Delayed {
			notifyDelay(ctx)
		}
		switch body := frame.Body.(type) {
		case *pb.Frame_Response:
			return decode[Res](body.Response)
		case *pb.Frame_Declined:
			switch body.Declined {
			case ErrPanicked.Error():
				return none, ErrPanicked
			case ErrOverloaded.Error():
				return none, ErrOverloaded
			}
			return none, fmt.Errorf("%w: %s", ErrDeclined, body.Declined)
		case *pb.Frame_Progress:
			if progress != nil {
				progress(body.Progress)
			}
		}
	}
}

// CallWithRetry retries a call until it is answered, ctx ends, or it fails with an error that is not
// Retryable.
func (r Route[Req, Res]) CallWithRetry(
	ctx context.Context, b *bus.Bus, id string, req Req, progress func(*pb.Progress),
) (Res, error) {
	return r.CallWhileServed(ctx, b, id, req, progress, 0)
}

// CallWhileServed is CallWithRetry, except that it fails with ErrNoResponder once the route has
// had no responder for the length of timeout. A timeout of zero means no limit.
func (r Route[Req, Res]) CallWhileServed(
	ctx context.Context, b *bus.Bus, id string, req Req, progress func(*pb.Progress), timeout time.Duration,
) (Res, error) {
	lastServed := time.Now()
	absent := backoff.Backoff{Min: 10 * time.Millisecond, Max: time.Second}
	declined := backoff.Backoff{Min: 10 * time.Millisecond, Max: 15 * time.Second}
	var failingSince time.Time // the first failure after the latest progress
	onProgress := func(p *pb.Progress) {
		failingSince = time.Time{}
		if progress != nil {
			progress(p)
		}
	}
	// A retry after a heartbeat timeout keeps its inbox. With a new one each time, an overloaded responder
	// would send every heartbeat to all the earlier inboxes too.
	replyTo := r.newInbox(b)
	for attempt := 1; ; attempt++ {
		res, err := r.attempt(ctx, b, id, replyTo, req, onProgress)
		if !errors.Is(err, ErrHeartbeatTimeout) {
			replyTo = r.newInbox(b)
		}
		if !Retryable(err) {
			return res, err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		} else if time.Since(failingSince) >= b.Timing.DelayTimeout {
			notifyDelay(ctx)
		}
		if !errors.Is(err, ErrNoResponder) || !b.IsConnected() {
			lastServed = time.Now()
		} else if timeout > 0 && time.Since(lastServed) >= timeout {
			return res, err
		}
		// The first warning comes after a few quick retries, and later ones are rare.
		if attempt%60 == 8 {
			b.Log.Warn("still waiting for an answer", "turn", id, "call", string(r), "error", err)
		}
		pause := &absent
		if errors.Is(err, ErrDeclined) {
			pause = &declined
		}
		if err := pause.Wait(ctx); err != nil {
			return res, err
		}
	}
}

// Retryable reports whether another attempt could succeed.
func Retryable(err error) bool {
	return errors.Is(err, ErrNoResponder) || errors.Is(err, ErrHeartbeatTimeout) || errors.Is(err, ErrDeclined)
}

// Broadcast sends a request to everyone who listens, and waits for nothing.
func (r Route[Req, Res]) Broadcast(b *bus.Bus, req Req) error {
	msg, err := r.request(b, r.newInbox(b), req)
	if err != nil {
		return err
	}
	return b.PublishMsg(msg)
}

// Gather asks everyone who listens, and yields the answers that come within wait.
func (r Route[Req, Res]) Gather(ctx context.Context, b *bus.Bus, req Req, wait time.Duration) iter.Seq[Res] {
	return func(yield func(Res) bool) {
		inbox, err := r.send(ctx, b, "", r.newInbox(b), req)
		if err != nil {
			return
		}
		defer inbox.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
		for deadline := time.Now().Add(wait); ; {
			frame, err := nextFrame(ctx, inbox, time.Until(deadline))
			if err != nil {
				return
			}
			if answer, err := decode[Res](frame.GetResponse()); err == nil && !yield(answer) {
				return
			}
		}
	}
}

func (r Route[Req, Res]) request(b *bus.Bus, replyTo string, req Req) (*nats.Msg, error) {
	data, err := proto.Marshal(req)
	if err != nil {
		return nil, fmt.Errorf("encode a call to %s: %w", string(r), err)
	}
	return &nats.Msg{Subject: b.Subject("call", string(r), b.Role), Reply: replyTo, Data: data}, nil
}

func (r Route[Req, Res]) newInbox(b *bus.Bus) string { return InboxPrefix(r, b.Role) + id.Random() }

// send publishes a request and returns the subscription to its inbox.
func (r Route[Req, Res]) send(
	ctx context.Context, b *bus.Bus, id, replyTo string, req Req,
) (*nats.Subscription, error) {
	msg, err := r.request(b, replyTo, req)
	if err != nil {
		return nil, err
	}
	msg.Header = nats.Header{idHeader: {id}}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(msg.Header))
	inbox, err := b.SubscribeSync(msg.Reply)
	if err != nil {
		return nil, err
	}
	if err := b.PublishMsg(msg); err != nil {
		_ = inbox.Unsubscribe()
		if errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrConnectionClosed) {
			return nil, err
		}
		return nil, fmt.Errorf("%w: %w", ErrNoResponder, err)
	}
	return inbox, nil
}

func nextFrame(ctx context.Context, inbox *nats.Subscription, timeout time.Duration) (*pb.Frame, error) {
	wait, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	msg, err := inbox.NextMsgWithContext(wait)
	switch {
	case err == nil:
		return decode[*pb.Frame](msg.Data)
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, nats.ErrNoResponders):
		return nil, ErrNoResponder
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrSlowConsumer):
		return nil, ErrHeartbeatTimeout
	default:
		return nil, err
	}
}

func decode[M proto.Message](data []byte) (M, error) {
	var none M
	msg := none.ProtoReflect().New().Interface().(M)
	return msg, proto.Unmarshal(data, msg)
}
