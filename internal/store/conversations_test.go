package store_test

import (
	"sync"
	"testing"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An outage or an overload can delay the write of a lease until another turn has asked for an approval and
// has lost its own lease.
func TestADelayedLockDoesNotPassATurnThatWaitsForAnApproval(t *testing.T) {
	s, _ := open(t)
	ctx, must := t.Context(), servicetest.Must
	holder := func() id.Turn {
		turn, err := s.Leases.Holder(ctx, "chat")
		must(t, err)
		return turn
	}
	locked, err := s.LockConversationWith(ctx, "chat", "later", sync.OnceFunc(func() {
		_, err := s.Leases.Acquire(ctx, "chat", "asking")
		must(t, err)
		_, _, err = s.Turns.Claim(ctx, "asking", "executor", "session")
		must(t, err)
		must(t, s.Approvals.Add(ctx, &pb.ApprovalRequest{Id: "request", Turn: &pb.Turn{Id: "asking", Conversation: "chat"}}))
		servicetest.Eventually(t, "the asking turn's lease to expire", func() bool { return holder() == "" })
	}))
	must(t, err)
	testkit.Equal(t, locked, false, "the later turn has locked the conversation")
	testkit.Equal(t, holder(), "", "the lease's holder")
}
