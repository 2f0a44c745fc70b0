package scheduler

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// ManualMessage returns the message for a run that a person has asked for. It differs from the message of any
// other run only in its key. It fails if the manifest does not have the job.
func ManualMessage(m *manifest.Manifest, run *pb.ManualRun) (connector.Message, error) {
	ref, _ := jobs.RefOf(run.Job)
	if _, err := jobs.Find(m, ref.String()); err != nil {
		return connector.Message{}, err
	}
	key := jobs.ManualKey(run)
	var message connector.Message
	if ref.Kind == jobs.Trigger {
		message = newTriggerRun(ref.Name, m.Triggers[ref.Name], jobs.TriggerRun{Key: key, Body: []byte(run.Body)})
	} else {
		schedule := m.Schedules[ref.Name]
		message = newRun(key, ref.Job(), schedule.Message, schedule.Deliver)
	}
	if run.NoDeliver {
		message.Address = newAddress(ref.Job(), nil).String()
	}
	return message, nil
}

// newReceipt returns a receipt with its own copy of the message's envelope.
func newReceipt(m connector.Message) *pb.Receipt {
	return &pb.Receipt{Envelope: proto.CloneOf(m.Envelope), Address: m.Address, Received: timestamppb.Now()}
}

// serveManualRuns answers rpc.RunJob. A manual run gets a receipt like any other, so its reply is delivered even
// if the caller leaves. The handler also calls the bridge itself, which joins the same turn, so the run does not
// wait behind the runs that the queue holds back.
func (s *scheduler) serveManualRuns(inbox *connector.Inbox) (*rpc.Server, error) {
	return rpc.RunJob.Serve(s.env.Bus, func(ctx context.Context, req rpc.Request[*pb.ManualRun]) (*pb.Outcome, error) {
		message, err := ManualMessage(s.env.Manifest.Current(), req.Body)
		if err != nil { // An error would make the caller retry.
			text := "The scheduler's manifest does not have this job."
			return &pb.Outcome{Status: pb.Status_STATUS_REJECTED, Text: text}, nil //nolint:nilerr // See above.
		}
		receipt := newReceipt(message)
		if err := s.acceptIfRoom(ctx, inbox, message); err != nil {
			return nil, err
		}
		s.env.Log.Info("started a run by hand", "turn", s.client.TurnID(receipt.Envelope.Key))
		req.Progress(&pb.Progress{Phase: pb.Phase_PHASE_WAITING}) // It tells the caller that the run is stored.
		outcome, err := s.client.Ask(ctx, receipt.Envelope, nil)
		if err == nil { // The caller may list the jobs before the inbox has the outcome.
			s.Observe(ctx, receipt, outcome)
		}
		return outcome, err
	})
}

// RunOnce carries out a manual run while no scheduler is running. It fires no other job and stores no receipt,
// so it offers the reply to its connector only once. The runtime must have the scheduler's role. The turn runs on
// an executor with the given tag.
func RunOnce(ctx context.Context, env *service.Runtime, run *pb.ManualRun, executorTag string) (*pb.Outcome, error) {
	message, err := ManualMessage(env.Manifest.Current(), run)
	if err != nil {
		return nil, err
	}
	client, err := connector.Open(ctx, env)
	if err != nil {
		return nil, err
	}
	client.BridgeTimeout = env.Bus.Timing.ExecutorExpiry
	receipt := newReceipt(message)
	message.Envelope.ExecutorTag = executorTag
	outcome, err := client.Ask(ctx, message.Envelope, nil)
	if err != nil {
		return nil, fmt.Errorf("wait for the run: %w", err)
	}
	s := &scheduler{env: env, client: client, clock: clock{now: time.Now}}
	last := s.describe(receipt, outcome)
	if last.Connector != "" {
		reply := connector.Reply{Outcome: outcome, ID: string(last.Turn), Address: message.Address}
		if err := s.deliver(ctx, reply); err != nil {
			client.RecordDelivery(message.Envelope, outcome, 1, err)
			last.Connector, last.Delivery = "", jobs.Failed
		}
	}
	s.noteLastRun(ctx, message.Envelope.Job, last)
	return outcome, nil
}
