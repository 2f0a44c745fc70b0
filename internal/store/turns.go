package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Turns holds one record per turn id. A turn is claimed at most once, and its
// first outcome is final; that is what keeps a message from running twice.
type Turns struct {
	records *Bucket[id.Turn, *pb.TurnRecord]
}

// Get returns a turn's record, or nil if nothing is stored for the turn.
func (t Turns) Get(ctx context.Context, turn id.Turn) (*pb.TurnRecord, error) {
	entry, err := t.records.Get(ctx, turn)
	return entry.Record, err
}

// A Claim is a turn's record as an executor's attempt to claim the turn has left it.
type Claim struct {
	*pb.TurnRecord
	// revision is zero if it is not known.
	revision uint64
}

// Claim gives a turn to an executor. With an empty session the claim is for the turn's inbound
// handlers, and otherwise for its run in that session. If won is false, the executor must not start
// the work, and the record shows why.
func (t Turns) Claim(
	ctx context.Context, turn id.Turn, executor string, session id.Session,
) (_ Claim, won bool, _ error) {
	claim := &pb.TurnRecord{Executor: executor, Session: string(session)}
	// Nearly every turn is new, so try to create the record without reading it first.
	if revision, err := t.records.Put(ctx, turn, claim, 0); !errors.Is(err, ErrConflict) {
		return Claim{claim, revision}, err == nil, err
	}
	record, err := t.records.Change(ctx, turn, func(current *pb.TurnRecord) *pb.TurnRecord {
		if claimedOrFinished(current) || (current.GetPassed() && session == "") {
			return nil
		}
		claim = orEmpty(current)
		claim.Executor, claim.Session = executor, string(session)
		return claim
	})
	return Claim{TurnRecord: record}, err == nil && record == claim, err
}

// MarkHandlersPassed records that a turn's inbound handlers passed the message on, and removes their
// claim so that the turn can be claimed for its run. It returns the turn's outcome if it has one.
func (t Turns) MarkHandlersPassed(ctx context.Context, turn id.Turn) (*pb.Outcome, error) {
	return t.MarkConditionPassed(ctx, turn, "")
}

// MarkConditionPassed is MarkHandlersPassed for a schedule's `when` program. The same write stores the
// program's output, so that no crash can start the run without it.
func (t Turns) MarkConditionPassed(ctx context.Context, turn id.Turn, output string) (*pb.Outcome, error) {
	record, err := t.records.Change(ctx, turn, func(current *pb.TurnRecord) *pb.TurnRecord {
		if current.GetOutcome() != nil || current.GetPassed() {
			return nil
		}
		next := orEmpty(current)
		next.Executor, next.Session, next.Passed, next.ConditionOutput = "", "", true, output
		return next
	})
	return record.GetOutcome(), err
}

// FinishUnclaimed ends a turn that no executor has claimed. It returns the turn's final outcome, which
// may be an earlier one, or nil if an executor has claimed the turn.
func (t Turns) FinishUnclaimed(ctx context.Context, turn id.Turn, outcome *pb.Outcome) (*pb.Outcome, error) {
	record, err := t.records.Change(ctx, turn, func(current *pb.TurnRecord) *pb.TurnRecord {
		if claimedOrFinished(current) {
			return nil
		}
		return finished(orEmpty(current), outcome)
	})
	return record.GetOutcome(), err
}

// Finish ends a claimed turn, and returns its final outcome. That is the same pointer as the argument,
// unless another outcome was stored first.
func (t Turns) Finish(ctx context.Context, turn id.Turn, outcome *pb.Outcome) (*pb.Outcome, error) {
	return t.FinishClaimed(ctx, turn, Claim{}, outcome)
}

// FinishClaimed is Finish for the executor that made the claim. It saves a read if the record has not
// changed since.
func (t Turns) FinishClaimed(
	ctx context.Context, turn id.Turn, claim Claim, outcome *pb.Outcome,
) (_ *pb.Outcome, err error) {
	known := Entry[id.Turn, *pb.TurnRecord]{Key: turn, Record: claim.TurnRecord, Revision: claim.revision}
	if claim.revision == 0 {
		if known, err = t.records.latest(ctx, turn); err != nil {
			return nil, err
		}
	}
	record, err := t.records.changeFrom(ctx, known, func(current *pb.TurnRecord) *pb.TurnRecord {
		if current.GetOutcome() != nil {
			return nil
		}
		return finished(orEmpty(current), outcome)
	})
	return record.GetOutcome(), err
}

// finished gives a record its outcome, and drops the content that only an unfinished turn needs.
func finished(record *pb.TurnRecord, outcome *pb.Outcome) *pb.TurnRecord {
	moveHeard(record, outcome)
	record.Outcome, record.Waiting, record.EditedText, record.Checkpoint = outcome, nil, nil, nil
	record.ConditionOutput = ""
	return record
}

func claimedOrFinished(record *pb.TurnRecord) bool {
	return record.GetOutcome() != nil || record.GetExecutor() != "" || record.GetMergedInto() != ""
}

// Interrupt ends a turn with the given outcome without its executor's help, unless the turn already
// has an outcome. It fences the transcript first, so that an executor that was only paused can store
// nothing when it continues. It sets the outcome's cost to the turn's latest estimate.
func (s *Store) Interrupt(ctx context.Context, turn id.Turn, outcome *pb.Outcome) (*pb.Outcome, error) {
	record, err := s.Turns.Get(ctx, turn)
	if err != nil || record.GetOutcome() != nil {
		return record.GetOutcome(), err
	}
	if record.GetSession() != "" {
		if err := s.Transcripts.fence(ctx, id.Session(record.Session), turn); err != nil {
			return nil, err
		}
		executor := cmp.Or(record.Checkpoint.GetExecutor(), record.Executor) // A parked turn has none of its own.
		if err := s.Usage.copyEstimate(ctx, turn, executor, outcome); err != nil {
			return nil, err
		}
	}
	return s.Turns.Finish(ctx, turn, outcome)
}
