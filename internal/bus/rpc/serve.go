package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/bus"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Request is a call as its handler sees it.
type Request[Req proto.Message] struct {
	Body Req
	// Caller is the calling service's role. The NATS server's permissions guarantee it. They guarantee
	// nothing in Body.
	Caller string
	// Progress tells the callers how far the work has come. It does not
	// block, and is safe for concurrent use.
	Progress func(*pb.Progress)
}

// A Handler answers a call. An error declines the call, and the caller may retry it with any
// responder. The context ends when the server closes, not when the callers disconnect.
type Handler[Req, Res proto.Message] func(ctx context.Context, req Request[Req]) (Res, error)

// A Server runs one route's handlers.
type Server struct {
	sub    *nats.Subscription
	cancel context.CancelFunc
	active sync.WaitGroup

	mu     sync.Mutex
	calls  map[string]*activeCall // by caller and id
	closed bool
}

// Serve answers this responder's share of the route's calls, each on its own goroutine, until the
// server is closed. Calls with the same role and id share one run of the handler. If the handler
// panics, the caller gets ErrPanicked.
func (r Route[Req, Res]) Serve(b *bus.Bus, handle Handler[Req, Res]) (*Server, error) {
	base, cancel := context.WithCancel(context.Background())
	s := &Server{cancel: cancel, calls: map[string]*activeCall{}}
	sub, err := r.subscribe(b, r.queueGroup(), func(msg *nats.Msg, caller string, body Req) {
		id := msg.Header.Get(idHeader)
		key := caller + " " + cmp.Or(id, msg.Reply)
		s.startOrJoin(b, key, msg.Reply, func(call *activeCall) *pb.Frame {
			ctx := propagation.TraceContext{}.Extract(base, propagation.HeaderCarrier(msg.Header))
			if trace.SpanContextFromContext(ctx).IsValid() {
				var span trace.Span
				ctx, span = b.Tracer.Start(ctx, b.Role, trace.WithSpanKind(trace.SpanKindServer))
				defer span.End()
			}
			ctx = OnDelay(ctx, call.reportDelay)
			req := Request[Req]{Body: body, Caller: caller, Progress: call.report}
			res, err := catchPanic(func() (Res, error) { return handle(ctx, req) })
			if errors.Is(err, ErrPanicked) {
				b.Log.Error("a handler panicked", "call", string(r), "turn", id, "error", err)
			}
			return closingFrame(res, err)
		})
	})
	if err != nil {
		cancel()
		return nil, err
	}
	s.sub = sub
	return s, nil
}

// queueGroup returns the group whose members share the route's calls, or "" for a route of one executor.
// After a NATS node has fallen silent, its clients stay in their groups for a minute or more, beside their new
// subscriptions, and a share of the calls is lost. A subscription outside a group gets every call.
func (r Route[Req, Res]) queueGroup() string {
	if strings.HasPrefix(string(r), executePrefix) {
		return ""
	}
	return "responders"
}

// startOrJoin adds an inbox to the active call for key. If there is no such call, it starts one.
func (s *Server) startOrJoin(b *bus.Bus, key, inbox string, run func(*activeCall) *pb.Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call := s.calls[key]; call != nil {
		call.join(inbox)
		return
	}
	if s.closed {
		publish(b, inbox, closingFrame(nil, errors.New("shutting down")))
		return
	}
	call := newActiveCall(b, inbox)
	s.calls[key] = call
	s.active.Go(func() {
		last := run(call)
		s.mu.Lock()
		delete(s.calls, key)
		s.mu.Unlock()
		call.finish(last)
	})
}

// Close takes no more calls, cancels the handlers and waits for them.
func (s *Server) Close() {
	_ = s.sub.Unsubscribe() // It fails only on a closed connection.
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.cancel()
	s.active.Wait()
}

// Listen handles every Broadcast and Gather on the route, one at a time and in order, until stop is
// called. A response that is not nil goes back to the caller. A panic is logged, and skips only that
// request.
func (r Route[Req, Res]) Listen(b *bus.Bus, handle func(Req) Res) (stop func(), err error) {
	sub, err := r.subscribe(b, "", func(msg *nats.Msg, _ string, body Req) {
		res, err := catchPanic(func() (Res, error) { return handle(body), nil })
		if err != nil {
			b.Log.Error("a handler panicked", "call", string(r), "error", err)
			return
		}
		if res.ProtoReflect().IsValid() {
			publish(b, msg.Reply, closingFrame(res, nil))
		}
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

// subscribe accepts only the requests whose inbox belongs to the role named in their subject.
//
// NATS does not check a reply subject against the sender's rights. A client can therefore make the
// server publish a reply on a subject that the client may not use itself. Such a forged request lacks
// the role's inbox, which is how it is recognised.
func (r Route[Req, Res]) subscribe(
	b *bus.Bus, queue string, accept func(msg *nats.Msg, caller string, body Req),
) (*nats.Subscription, error) {
	prefix := b.Subject("call", string(r)) + "."
	sub, err := b.QueueSubscribe(prefix+"*", queue, func(msg *nats.Msg) {
		caller, direct := strings.CutPrefix(msg.Subject, prefix)
		if !direct || !strings.HasPrefix(msg.Reply, bus.InboxPrefix(caller)) {
			b.Log.Warn("dropped a call that does not come from the role it names", "call", string(r))
			return
		}
		body, err := decode[Req](msg.Data)
		if err != nil {
			b.Log.Warn("dropped a call that cannot be decoded", "call", string(r), "caller", caller, "error", err)
			return
		}
		accept(msg, caller, body)
	})
	if err != nil {
		return nil, fmt.Errorf("listen for %s: %w", string(r), err)
	}
	// The flush makes sure that the server knows the subscription before we return. It fails while
	// NATS is down, and the client then subscribes when it reconnects.
	_ = b.FlushTimeout(time.Second)
	return sub, nil
}

func closingFrame(res proto.Message, err error) *pb.Frame {
	if errors.Is(err, ErrPanicked) {
		err = ErrPanicked // The stack stays in the responder's log.
	}
	var data []byte
	if err == nil {
		data, err = proto.Marshal(res)
	}
	if err != nil {
		return &pb.Frame{Body: &pb.Frame_Declined{Declined: strings.ToValidUTF8(err.Error(), "?")}}
	}
	return &pb.Frame{Body: &pb.Frame_Response{Response: data}}
}
