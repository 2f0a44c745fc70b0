package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// deliveryTimeout is how long Run waits for a connector to send the reply.
	deliveryTimeout = 15 * time.Second
	deliveryPoll    = 100 * time.Millisecond
)

// ErrNoScheduler means that no scheduler is the leader, and that the run was not started.
var ErrNoScheduler = errors.New("no scheduler is running")

// NewManualRun returns the request for one run of a job. Its error says why the body cannot be used.
func NewManualRun(job Ref, body string, deliver bool) (*pb.ManualRun, error) {
	switch {
	case body != "" && job.Kind != Trigger:
		return nil, fmt.Errorf("%s is a schedule, and only a trigger takes a body", job.Name)
	case len(body) > connector.MaxText:
		return nil, errors.New("the body is over the limit of 256 KiB")
	case !utf8.ValidString(body):
		return nil, errors.New("the body is not UTF-8")
	}
	return &pb.ManualRun{Id: id.Random(), Job: job.Job(), Body: body, NoDeliver: !deliver}, nil
}

// ManualKey returns the key of a manual run's envelope.
func ManualKey(run *pb.ManualRun) string {
	job, _ := RefOf(run.Job)
	return string(job.Kind) + " " + job.Name + manualMark + run.Id
}

const manualMark = " manual="

// IsManualKey reports whether a key is a result of ManualKey.
func IsManualKey(key string) bool { return strings.Contains(key, manualMark) }

// A Runner carries out a manual run, and returns its outcome. It does not wait for the delivery.
type Runner func(context.Context, *pb.ManualRun) (*pb.Outcome, error)

// OnLeader returns a Runner that calls the leader scheduler. It fails with ErrNoScheduler if there is none.
func OnLeader(b *bus.Bus) Runner {
	return func(ctx context.Context, run *pb.ManualRun) (*pb.Outcome, error) {
		outcome, err := rpc.RunJob.Call(ctx, b, run.Id, run, nil)
		if errors.Is(err, rpc.ErrNoResponder) {
			return nil, ErrNoScheduler
		}
		if rpc.Retryable(err) {
			// A standby takes over only when the lease has expired.
			outcome, err = rpc.RunJob.CallWhileServed(ctx, b, run.Id, run, nil, 2*b.Timing.ExecutorExpiry)
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, errors.New("the run has not been stopped, because a service does not answer: " +
				"the scheduler keeps the run, and continues it when that service is back")
		case errors.Is(err, rpc.ErrNoResponder):
			return nil, errors.New("the scheduler stopped during the run, and continues it at its next start")
		case errors.Is(err, rpc.ErrOverloaded):
			return nil, errors.New("the scheduler's queue is full, so the run was not started")
		}
		return outcome, err
	}
}

// A Result is how a manual run ended.
type Result struct {
	Turn     id.Turn
	Outcome  *pb.Outcome
	Delivery Delivery
	// ConnectorDown is set if the reply was not sent because its connector is not running.
	ConnectorDown bool
}

// Run runs a job with runner, and then waits a short time for the delivery of its reply. Ending ctx stops
// the turn, and Run still returns the outcome that it came to.
func Run(ctx context.Context, b *bus.Bus, m *manifest.Manifest, run *pb.ManualRun, runner Runner) (*Result, error) {
	r := &Result{Turn: id.ForTurn(manifest.ConnectorScheduler, ManualKey(run))}
	waiting, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(b.Timing.StopTimeout, func() { giveUp(context.Cause(ctx)) }).Stop()
		// The stop is repeated, because the turn may not have reached a turnrunner yet.
		for ok := true; ok; ok = backoff.Sleep(waiting, time.Second) == nil {
			_ = rpc.Stop.Broadcast(b, &pb.Stop{Turn: string(r.Turn)}) // The outcome tells how this went.
		}
	})()

	var err error
	if r.Outcome, err = runner(waiting, run); err != nil {
		return nil, err
	}
	switch to := admission.JobOf(m, run.Job).Deliver; {
	case !reply.ShouldSend(r.Outcome):
		r.Delivery = NothingToSend
	case to == nil || run.NoDeliver:
		r.Delivery = NotRequested
	default:
		err = r.awaitDelivery(waiting, b, to.Connector)
	}
	return r, err
}

func (r *Result) awaitDelivery(ctx context.Context, b *bus.Bus, connector string) error {
	r.Delivery = Unknown
	reader, err := OpenReader(ctx, b)
	if err != nil {
		return err
	}
	_, err = rpc.DeliveryStatus(connector).Call(ctx, b, string(r.Turn), &pb.DeliveryRef{Key: string(r.Turn)}, nil)
	down := errors.Is(err, rpc.ErrNoResponder)
	for deadline := time.Now().Add(deliveryTimeout); ; {
		state, err := reader.Delivery(ctx, r.Turn, connector)
		if err != nil {
			return err
		}
		if state == Unknown { // The run has only just ended, so no receipt means that nobody took the reply.
			state = Failed
		}
		r.Delivery, r.ConnectorDown = state, down && state != Sent
		if state != Pending || down || time.Now().After(deadline) {
			return nil
		}
		if err := backoff.Sleep(ctx, deliveryPoll); err != nil {
			return err
		}
	}
}
