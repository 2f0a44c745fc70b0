package station

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/connector/operator"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// errPipelineGone is the error for a message that no service took.
var errPipelineGone = errors.New("the services that this command joined have stopped: " +
	"start them again, or run this command again to use its own")

// Operator returns a client that talks to the agents as the operator.
//
// It decides once where turns run. If a `serve` or a deployment is up, the client uses those
// services. Otherwise the station starts its own. With ownExecutor the station always starts an
// executor. That executor takes only this client's turns, so closing the station affects nobody else.
func (s *Station) Operator(ctx context.Context, ownExecutor bool) (*operator.Client, error) {
	env, err := s.Connect(ctx, manifest.ConnectorREPL)
	if err != nil {
		return nil, err
	}
	var pipeline operator.Pipeline
	alone := !hasSharedExecutor(ctx, env.Bus)
	if alone || ownExecutor {
		pipeline.ExecutorTag = env.Instance
		if err := s.startExecutor(ctx, pipeline.ExecutorTag); err != nil {
			return nil, err
		}
	}
	switch {
	case alone:
		if err := s.startRouting(ctx); err != nil {
			return nil, err
		}
	case ownExecutor:
		// The turn is still running in this process, and needs only a new bridge and turnrunner.
		start := sync.OnceValue(func() error { return s.startRouting(s.routingServices.ctx) })
		pipeline.OnGone = func(context.Context, id.Turn) (*pb.Outcome, error) { return nil, start() }
	default:
		pipeline.OnGone = func(ctx context.Context, turn id.Turn) (*pb.Outcome, error) {
			return endAbandonedTurn(ctx, env.Bus, turn)
		}
	}
	return operator.Open(ctx, env, pipeline)
}

// endAbandonedTurn returns the outcome of a turn whose services have stopped. A turn that started
// and has no outcome is interrupted. For a turn that never started, the error is errPipelineGone.
func endAbandonedTurn(ctx context.Context, b *bus.Bus, turn id.Turn) (*pb.Outcome, error) {
	stores, err := store.Open(ctx, b)
	if err != nil {
		return nil, err
	}
	record, err := stores.Turns.Get(ctx, turn)
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, errPipelineGone
	}
	return stores.Interrupt(ctx, turn, notice.Interrupted())
}

// hasSharedExecutor reports whether a shared executor is running. A shared executor accepts turns from any
// client.
func hasSharedExecutor(ctx context.Context, b *bus.Bus) bool {
	for presence := range rpc.Presence.Gather(ctx, b, &pb.Ack{}, time.Second) {
		if c := presence.Capacity; c != nil && c.Tag == "" && !c.Draining {
			return true
		}
	}
	return false
}
