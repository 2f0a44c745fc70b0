package bridge

import (
	"context"
	"errors"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// answerApproval counts the message as an answer to an approval request, and tells its sender what it has done.
func (m *message) answerApproval(ctx context.Context, request string, decision pb.Decision) (*pb.Outcome, error) {
	if m.turn.Envelope.ViewingAs != "" {
		return m.notice(pb.Status_STATUS_FORBIDDEN, string(approval.ErrViewingAs)), nil
	}
	from := m.conversation
	if m.turn.Envelope.Connector == manifest.ConnectorConsole {
		from = approval.Console
	}
	answer := &pb.Answer{Person: m.turn.Person, Decision: decision, Turn: m.turn.Id}
	confirmation, err := m.requests.Answer(ctx, m.manifest, request, answer, from)
	if errors.Is(err, approval.ErrUnknown) {
		confirmation, err = m.answerEarlierRelease(ctx, request, answer)
	}
	refusal, refused := errors.AsType[approval.Refusal](err)
	switch {
	case err == nil:
		return answered(confirmation), nil
	case !refused:
		return nil, err
	case refusal == approval.ErrClosed:
		return m.notice(pb.Status_STATUS_REJECTED, string(refusal)), nil
	}
	m.log.Warn("approval answer ignored", "request", request, "person", m.turn.Person, "reason", refusal)
	return m.notice(pb.Status_STATUS_FORBIDDEN, string(refusal)), nil
}

// answerEarlierRelease passes an answer to an executor of the first release, which keeps its requests in memory.
func (m *message) answerEarlierRelease(ctx context.Context, request string, answer *pb.Answer) (string, error) {
	verdict := &pb.Verdict{
		Approval: request, Conversation: m.turn.Conversation, Person: answer.Person, Decision: answer.Decision,
	}
	ruling, err := rpc.Decide(request).Call(ctx, m.env.Bus, m.turn.Id, verdict, nil)
	switch {
	case rpc.Retryable(err):
		return "", approval.ErrClosed
	case err != nil:
		return "", err
	case !ruling.Counted:
		return "", approval.ErrElsewhere
	}
	closed := &pb.ApprovalRequest{State: pb.ApprovalState_APPROVAL_STATE_ALLOWED, Answers: []*pb.Answer{answer}}
	if answer.Decision == pb.Decision_DECISION_DENY {
		closed.State = pb.ApprovalState_APPROVAL_STATE_DENIED
	}
	return approval.Closing(closed), nil
}
