package scheduler

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Observe implements [connector.Observer]. It notes a job's last run, so that `openstation jobs` need not search
// the record for it.
func (s *scheduler) Observe(ctx context.Context, receipt *pb.Receipt, outcome *pb.Outcome) {
	s.noteLastRun(ctx, receipt.Envelope.GetJob(), s.describe(receipt, outcome))
}

func (s *scheduler) describe(receipt *pb.Receipt, outcome *pb.Outcome) jobs.LastRun {
	key := receipt.Envelope.GetKey()
	last := jobs.LastRun{
		Time: receipt.Received.AsTime(), Turn: s.client.TurnID(key), Outcome: jobs.OutcomeName(outcome),
		Manual: jobs.IsManualKey(key),
	}
	var to address
	switch err := json.Unmarshal([]byte(receipt.Address), &to); {
	case !reply.ShouldSend(outcome):
		last.Delivery = jobs.NothingToSend
	case err != nil:
		last.Delivery = jobs.Failed
	case to.Connector == "":
		last.Delivery = jobs.NotRequested
	default:
		last.Connector = to.Connector
	}
	return last
}

// noteLastRun stores the note, unless a later run has ended first. A failure is only logged, because the
// reply matters more than the note.
func (s *scheduler) noteLastRun(ctx context.Context, job *pb.Job, last jobs.LastRun) {
	ref, inManifest := jobs.RefOf(job)
	if !inManifest {
		return
	}
	for {
		note, err := jobs.ReadLastRun(ctx, s.client.State, ref)
		if err == nil && !note.Value.Time.After(last.Time) {
			note.Value = last
			err = note.Save(ctx)
		}
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil && ctx.Err() == nil {
			s.env.Log.Warn("could not note a job's last run", string(ref.Kind), ref.Name, "error", err)
		}
		return
	}
}
