// Package scheduler starts the turns that nobody waits for: schedules and reminders
// by the clock, and triggers when a webhook arrives. It is a connector whose messages
// are runs of jobs, and whose replies go out through another connector.
package scheduler

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Run is the scheduler service. It also runs on a manifest without jobs, since
// an edit can add one at any time.
func Run(ctx context.Context, env *service.Runtime) error {
	// One long sleep until the next occurrence would miss edits, a change of
	// the system's clock, and the time that a machine spends suspended.
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	return runOn(ctx, env, clock{now: time.Now, ticks: ticker.C})
}

// A clock gives the current time, and ticks when the schedules should be checked.
type clock struct {
	now   func() time.Time
	ticks <-chan time.Time
}

func runOn(ctx context.Context, env *service.Runtime, clock clock) error {
	// When the whole station closes, the other connectors accept no more deliveries. The scheduler
	// therefore does not wait for unfinished runs, and resumes them at its next start.
	withoutClosing := *env
	withoutClosing.Closing = nil
	client, err := connector.Open(ctx, &withoutClosing)
	if err != nil {
		return err
	}
	s := &scheduler{env: env, client: client, clock: clock, queue: newRunQueue(env.Manifest.Current)}
	promauto.With(env.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "openstation_background_runs", Help: "Runs of schedules and triggers that wait or run.",
	}, func() float64 { return float64(s.queue.length()) })
	env.Health.ReportQueuedRuns(s.queue.countHeld)
	return client.Run(ctx, s)
}

type scheduler struct {
	env    *service.Runtime
	client *connector.Client
	clock  clock
	queue  *runQueue
	// accepting lets one webhook at a time check the queue's length and join it.
	accepting sync.Mutex
}

// Pace implements [connector.Pacer].
func (s *scheduler) Pace(envelope *pb.Envelope) connector.Slot {
	if isTextReminder(envelope.Job) {
		return immediateSlot{}
	}
	return s.queue.add(envelope.Job)
}

// Listen takes webhooks and manual runs, and fires schedules and reminders.
func (s *scheduler) Listen(ctx context.Context, inbox *connector.Inbox) error {
	cooldowns := &cooldowns{scheduler: s, inbox: inbox}
	hooks, err := rpc.Hook.Serve(s.env.Bus, func(ctx context.Context, req rpc.Request[*pb.Hook]) (*pb.Ack, error) {
		return &pb.Ack{}, s.trigger(ctx, cooldowns, req.Body)
	})
	if err != nil {
		return err
	}
	defer hooks.Close()
	manualRuns, err := s.serveManualRuns(inbox)
	if err != nil {
		return err
	}
	defer manualRuns.Close()

	schedules := &scheduleRunner{env: s.env, client: s.client, inbox: inbox}
	reminders := newReminderRunner(s, inbox)
	for {
		if err := schedules.advance(ctx, s.clock.now()); err != nil {
			return err
		}
		if err := reminders.advance(ctx, s.clock.now()); err != nil {
			return err
		}
		if err := cooldowns.advance(ctx, s.clock.now()); err != nil {
			return err
		}
		s.queue.recheck()
		s.env.Health.Ready()
		select {
		case <-s.clock.ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

// newRun makes the message for one run of a job, in a conversation of its own.
func newRun(key string, job *pb.Job, text string, deliver *manifest.Destination) connector.Message {
	return connector.Message{
		Envelope: &pb.Envelope{Key: key, Conversation: key, Job: job, OneOff: true, Text: text},
		Address:  newAddress(job, deliver).String(),
	}
}
