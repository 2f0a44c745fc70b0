package executor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/record"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const sayNoRecord = "I could not write to the record, so I did not run the command that handles this message."

// recordStart notes which gate the turn runs under, and does not wait.
func (a *assignment) recordStart(policy *gate.Policy) {
	hash := sha256.Sum256(policy.Settings)
	event := record.About(a.turn)
	event.Kind = &pb.Event_Started{Started: &pb.Started{
		Session: a.turn.Session, Executor: a.instance, Route: a.turn.Route,
		Gate: a.turn.Gate, GateHash: hex.EncodeToString(hash[:]),
	}}
	a.recorder.Record(event)
}

// recordHandler stores that an inbound handler is given the message. Its command may run only if that succeeds.
func (a *assignment) recordHandler(ctx context.Context, number int, command []string) error {
	event := record.About(a.turn)
	event.Kind = &pb.Event_Handled{Handled: &pb.Handled{Handler: int32(number), Command: command}}
	write := a.recorder.Record(event)
	if len(command) == 0 {
		return nil
	}
	if err := write.Wait(ctx); err != nil {
		return fail(sayNoRecord, err)
	}
	return nil
}

// finish stores the outcome of a claimed turn, and writes it to the record at the same time. It returns the
// turn's final outcome. If that is another one, or if the record's write fails, the bridge records it.
func (a *assignment) finish(ctx context.Context, outcome *pb.Outcome) (*pb.Outcome, error) {
	write := a.recorder.Record(record.Ended(a.turn, outcome))
	final, err := a.store.Turns.FinishClaimed(ctx, a.id, a.claimRecord, outcome)
	if err != nil || final != outcome || write.WaitBriefly(ctx) != nil {
		return final, err
	}
	final = proto.CloneOf(final)
	final.RecordedAs = a.turn.Id
	return final, nil
}
