// Package bridge decides, for each message, who sent it, whether they are allowed,
// and which agent, session and gate it goes to. The bridge answers chat commands
// itself. It does not build prompts.
package bridge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

type bridge struct {
	env      *service.Runtime
	store    *store.Store
	recorder *record.Recorder
	requests approval.Requests
	admins   *adminNotifier
	limiter  limiter
	commands commandHandlers
	outcomes *prometheus.CounterVec
	budgets  *budgetWarnings
}

// Run serves connectors until ctx ends. The bridge keeps no state for a turn, so
// it stops at once, and connectors retry their calls on another bridge.
func Run(ctx context.Context, env *service.Runtime) error { return run(ctx, env, allCommands()) }

func run(ctx context.Context, env *service.Runtime, commands commandHandlers) error {
	if err := commands.check(); err != nil {
		return err
	}
	s, err := store.Open(ctx, env.Bus)
	if err != nil {
		return err
	}
	callers := manifest.CallerNames()
	if err := s.Migrate(ctx, callers); err != nil && ctx.Err() == nil {
		env.Log.Error("continuing with outdated store settings", "error", err)
	}
	env.Metrics.MustRegister(newStoreMetrics(env, s.Capacity(), callers))
	outcomes := promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "openstation_turns_total", Help: "Messages that have had their outcome.",
	}, []string{"connector", "outcome"})
	recorder, err := record.NewRecorder(env)
	if err != nil {
		return err
	}
	b := &bridge{env: env, store: s, recorder: recorder, commands: commands, outcomes: outcomes}
	b.requests = approval.Requests{Store: s, Bus: env.Bus}
	b.admins = newAdminNotifier(env, s)
	b.budgets = startBudgetWarnings(ctx, env, s)
	defer b.budgets.stop()

	messages, err := rpc.Message.Serve(env.Bus, rpc.OnPanic(b.message, b.endAfterPanic))
	if err != nil {
		return err
	}
	defer messages.Close()
	admissions, err := rpc.Admit.Serve(env.Bus, b.admit)
	if err != nil {
		return err
	}
	defer admissions.Close()
	strangers, err := rpc.Stranger.Serve(env.Bus, b.stranger)
	if err != nil {
		return err
	}
	defer strangers.Close()
	provisions, err := rpc.Provision.Serve(env.Bus, b.provision)
	if err != nil {
		return err
	}
	defer provisions.Close()
	posts, err := rpc.Posted.Serve(env.Bus, b.posted)
	if err != nil {
		return err
	}
	defer posts.Close()
	capacity := s.Capacity()
	rooms, err := rpc.Room.Serve(env.Bus, func(ctx context.Context, _ rpc.Request[*pb.Ack]) (*pb.Room, error) {
		return capacity.Room(ctx)
	})
	if err != nil {
		return err
	}
	defer rooms.Close()
	closings, err := rpc.AwaitApproval.Serve(env.Bus, b.awaitApproval)
	if err != nil {
		return err
	}
	defer closings.Close()
	approvalChanged, unlisten, err := b.requests.Watch("")
	if err != nil {
		return err
	}
	defer unlisten()

	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { b.followRetention(ctx) })
	background.Go(func() { b.followApprovals(ctx, approvalChanged) })
	background.Go(func() { b.admins.run(ctx) })

	env.Health.Probe(s.Leases.Ping)
	env.Health.Ready()
	<-ctx.Done()
	return nil
}

// newMessage resolves a connector's request against the current manifest.
func (b *bridge) newMessage(req rpc.Request[*pb.Envelope]) *message {
	current := b.env.Manifest.Current()
	turn, admitted := admission.Resolve(current, trustedEnvelope(req.Caller, req.Body))
	return &message{
		env: b.env, store: b.store, recorder: b.recorder, admins: b.admins, limiter: &b.limiter, commands: b.commands,
		requests: b.requests, manifest: current, turn: turn, admitted: admitted,
		turnID: id.TurnOf(turn), conversation: id.ConversationOf(turn),
		log: b.env.Log.With("turn", turn.Id),
		progress: func(progress *pb.Progress) {
			progress.TakesFollowUps = current.WhenBusy(turn.Agent) != manifest.Refuse
			req.Progress(visibleProgress(req.Caller, progress))
		},
	}
}

// message returns the outcome of one message. An error makes the connector retry.
func (b *bridge) message(ctx context.Context, req rpc.Request[*pb.Envelope]) (*pb.Outcome, error) {
	m, arrived := b.newMessage(req), time.Now()
	outcome, repeated, err := m.handle(ctx)
	if errors.Is(err, store.ErrUnreadable) {
		outcome, err = notice.Unreadable(m.log, m.turnID, err), nil
	}
	if err != nil {
		return nil, err
	}
	if err := m.createJobPost(ctx, outcome); err != nil {
		m.log.Error("could not store a job's post, so the next turn in its chat will not get it", "error", err)
	}
	outcome = m.recordOutcome(ctx, outcome)
	b.budgets.turnEnded(outcome)
	if !repeated {
		b.outcomes.WithLabelValues(req.Caller, notice.Name(outcome.Status)).Inc()
		log := m.log
		if outcome.MergedInto != "" {
			log = log.With("merged_into", outcome.MergedInto)
		}
		log.Info("turn ended", "outcome", notice.Name(outcome.Status), "connector", req.Caller,
			"person", m.turn.Person, "agent", m.turn.Agent, "took", time.Since(arrived).Round(time.Millisecond))
	}
	return m.noteUnreachableChoice(ctx, m.addSignInLink(ctx, outcome)), nil
}

// endAfterPanic stores a failure notice as the message's outcome, so that a
// redelivery returns the notice and does not run the message again. It derives
// the turn's id from the request, because newMessage may be what panicked.
func (b *bridge) endAfterPanic(ctx context.Context, req rpc.Request[*pb.Envelope], cause error) (*pb.Outcome, error) {
	turn := id.ForTurn(req.Caller, req.Body.GetKey())
	failure := notice.Failure(b.env.Log.With("turn", turn), turn,
		"Something went wrong while I handled this message, and some of the work may be done.", cause)
	stored, err := b.store.Turns.Finish(ctx, turn, failure)
	if err != nil {
		return nil, err
	}
	// The turn may already be waiting or running. If this request is lost, the
	// turn runs to its end, and the stored notice remains its outcome.
	_ = rpc.Stop.Broadcast(b.env.Bus, &pb.Stop{Turn: string(turn)})
	b.outcomes.WithLabelValues(req.Caller, notice.Name(stored.Status)).Inc()
	b.recorder.Record(record.Ended(&pb.Turn{Id: string(turn), Envelope: &pb.Envelope{Connector: req.Caller}}, stored))
	return stored, nil
}

// admit tells a connector whether a message would be let in. It does not count
// the message against the rate limit.
func (b *bridge) admit(_ context.Context, req rpc.Request[*pb.Envelope]) (*pb.Admission, error) {
	m := b.newMessage(req)
	limited := b.limiter.atLimit(m.sender(), m.manifest.Limits.MessagesPerMinute, time.Now())
	return &pb.Admission{Admitted: m.admitted && !limited}, nil
}

// provision creates the caller's stores, which a connector has no right to create.
func (b *bridge) provision(ctx context.Context, req rpc.Request[*pb.Ack]) (*pb.Ack, error) {
	_, err := store.OpenConnectorStores(ctx, b.env.Bus, req.Caller, nil)
	if err == nil && req.Caller == manifest.ConnectorConsole { // It shows the jobs, also if no scheduler has run.
		_, err = store.OpenConnectorStores(ctx, b.env.Bus, manifest.ConnectorScheduler, nil)
	}
	return &pb.Ack{}, err
}
