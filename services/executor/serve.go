package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/panics"
)

// shutdownGrace is how long interrupted turns get to store their outcomes.
const shutdownGrace = 5 * time.Second

func (e *executor) serve(ctx context.Context) error {
	server, err := rpc.Execute(e.env.Instance).Serve(e.env.Bus, e.execute)
	if err != nil {
		return err
	}
	defer server.Close()
	unsubscribeStop, err := rpc.Stop.Listen(e.env.Bus, func(stop *pb.Stop) *pb.Ack {
		e.slots.stop(id.Turn(stop.Turn))
		return nil
	})
	if err != nil {
		return err
	}
	defer unsubscribeStop()
	unsubscribeActions, err := rpc.ActionContinued.Listen(e.env.Bus, func(change *pb.QueueChange) *pb.Ack {
		e.slots.actionContinued(id.Conversation(change.Conversation))
		return nil
	})
	if err != nil {
		return err
	}
	defer unsubscribeActions()
	unsubscribeTools, err := rpc.AgentTools.Listen(e.env.Bus, e.planner.agentTools)
	if err != nil {
		return err
	}
	defer unsubscribeTools()
	reviews, err := rpc.Review.Serve(e.env.Bus, e.review)
	if err != nil {
		return err
	}
	defer reviews.Close()
	unsubscribeCapacity, err := rpc.RequestCapacity.Listen(e.env.Bus, func(*pb.Ack) *pb.Ack {
		e.changed.raise()
		return nil
	})
	if err != nil {
		return err
	}
	defer unsubscribeCapacity()

	// The background loops outlive ctx, because the executor must go on
	// announcing itself while its turns drain.
	var loops sync.WaitGroup
	defer loops.Wait()
	loopCtx, stopLoops := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLoops()
	e.env.Health.ReportCapacity(e.capacity)
	e.env.Health.Probe(e.store.Leases.Ping)
	loops.Go(func() { e.announceCapacity(loopCtx) })
	loops.Go(func() { e.runMaintenance(loopCtx) })
	loops.Go(func() { e.cache.RunSweeps(loopCtx) })
	loops.Go(func() { e.followErasures(loopCtx) })

	<-ctx.Done()
	e.sessions.StopSpares()
	e.slots.drain(e.env.Drain, shutdownGrace)
	// If this broadcast is lost, the turnrunners notice that the announcements have stopped.
	_ = rpc.Capacity.Broadcast(e.env.Bus, e.capacity())
	return nil
}

// execute handles one assignment. An error declines it. A panic ends the
// message with a stored notice, so that the caller does not send it again.
func (e *executor) execute(ctx context.Context, req rpc.Request[*pb.Assignment]) (outcome *pb.Outcome, err error) {
	turn, forHandlers := req.Body.GetTurn(), req.Body.Stage
	if turn.GetId() == "" || turn.Envelope == nil || !forHandlers && turn.Session == "" {
		return nil, errors.New("the assignment is incomplete")
	}
	log := e.env.Log.With("turn", turn.Id, "agent", turn.Agent)
	a := &assignment{
		turn: turn, id: id.TurnOf(turn), conversation: id.ConversationOf(turn),
		instance: e.env.Instance, store: e.store, recorder: e.recorder, log: log,
		reply: replyBuilder{
			turn: turn, root: e.env.Root, store: e.store, hide: e.env.Secrets.Hide, log: log,
			commands: command.In(e.env.Manifest.Current),
		},
	}
	a.slot, err = e.slots.acquire(a.id, a.conversation, !forHandlers)
	if err != nil {
		return nil, err
	}
	defer a.slot.release()

	err = a.catchPanic(func() (err error) {
		if forHandlers {
			outcome, err = e.handlers.run(ctx, a)
			return err
		}
		a.session = id.SessionOf(turn)
		outcome, err = e.turns.run(ctx, a, req.Body.Resumes, req.Progress)
		return err
	})
	if errors.Is(err, panics.ErrRecovered) {
		return a.finishWithNotice(ctx, err)
	}
	return outcome, err
}
