package store

import (
	"context"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
)

// LockConversation takes a conversation's lease for a turn, and reports whether it succeeded. It takes
// over a lease that a finished turn has not released. It fails while another turn of the conversation
// waits for an approval, even if that turn has no lease.
func (s *Store) LockConversation(ctx context.Context, conversation id.Conversation, turn id.Turn) (bool, error) {
	return s.LockConversationWith(ctx, conversation, turn, func() {})
}

// LockConversationWith is LockConversation for a caller that has a write of its own to make at the same time.
// It calls beforeWrite whenever it has found the lease free, and is about to take it.
func (s *Store) LockConversationWith(
	ctx context.Context, conversation id.Conversation, turn id.Turn, beforeWrite func(),
) (bool, error) {
	began := time.Now()
	if blocked, err := s.otherTurnAwaitsApproval(ctx, conversation, turn); blocked || err != nil {
		return false, err
	}
	locked, err := s.takeLease(ctx, conversation, turn, beforeWrite)
	// Another turn may have asked for an approval since the read above. A turn asks only while its lease has
	// more than RenewInterval left. Within that time it would still hold the lease, and takeLease would have
	// failed. The pending requests must therefore be read again only after a longer delay.
	if !locked || time.Since(began) < s.opener.bus.Timing.RenewInterval {
		return locked, err
	}
	blocked, err := s.otherTurnAwaitsApproval(ctx, conversation, turn)
	if blocked {
		return false, s.Leases.Release(ctx, conversation, turn)
	}
	return err == nil, err
}

func (s *Store) otherTurnAwaitsApproval(ctx context.Context, conversation id.Conversation, turn id.Turn) (bool, error) {
	pending, err := s.PendingApproval(ctx, conversation)
	return pending != nil && id.Turn(pending.Turn) != turn, err
}

// takeLease acquires a conversation's lease, unless another turn has it and has no outcome.
func (s *Store) takeLease(
	ctx context.Context, conversation id.Conversation, turn id.Turn, beforeWrite func(),
) (bool, error) {
	for {
		holder, err := s.Leases.acquire(ctx, conversation, turn, beforeWrite)
		if err != nil || holder == turn {
			return err == nil, err
		}
		record, err := s.Turns.Get(ctx, holder)
		if err != nil || record.GetOutcome() == nil {
			return false, err
		}
		if err := s.Leases.Release(ctx, conversation, holder); err != nil {
			return false, err
		}
	}
}

// ActiveTurn returns the turn that has no outcome yet and that holds a conversation's lease or waits
// for an approval in it, or "".
func (s *Store) ActiveTurn(ctx context.Context, conversation id.Conversation) (id.Turn, error) {
	// A turn takes the lease before its request stops being pending, so this order cannot miss it.
	if pending, err := s.PendingApproval(ctx, conversation); pending != nil || err != nil {
		return id.Turn(pending.GetTurn()), err
	}
	holder, err := s.Leases.Holder(ctx, conversation)
	if holder == "" {
		return "", err
	}
	record, err := s.Turns.Get(ctx, holder)
	if err != nil || record.GetOutcome() != nil {
		return "", err
	}
	return holder, nil
}
