package station

import (
	"context"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/call"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/operator"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Operator returns a client that talks to the agents as the operator.
//
// Its turns run on the services of a `serve` or a deployment if those are up,
// unless own is set. Otherwise the station starts its own, with an executor
// that takes nobody else's turns, so that closing it cuts nobody else off.
func (s *Station) Operator(ctx context.Context, own bool) (*operator.Client, error) {
	env, err := s.Connect(ctx, manifest.ConnectorREPL)
	if err != nil {
		return nil, err
	}
	return operator.Open(ctx, env, func(ctx context.Context) (string, error) {
		s.pipeline.Lock()
		defer s.pipeline.Unlock()
		if !s.private {
			if !own && served(ctx, env.Bus) {
				return "", nil
			}
			o := s.executor
			o.Toolset = env.Instance
			if err := s.startPipeline(ctx, o); err != nil {
				return "", err
			}
			s.private = true
		}
		return env.Instance, nil
	})
}

// served reports whether an executor that takes anyone's turns is up.
func served(ctx context.Context, b *bus.Bus) bool {
	for presence := range call.Presence.Poll(ctx, b, &pb.Ack{}, time.Second) {
		if c := presence.Capacity; c != nil && c.Toolset == "" && !c.Draining {
			return true
		}
	}
	return false
}
