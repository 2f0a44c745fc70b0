package email

import (
	"context"
	"errors"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// confirmationTimeout is how long one attempt at a follow-up waits for the reply to the reader's own answer.
const confirmationTimeout = 3 * time.Second

// FollowUp implements [connector.ApprovalFollower]. It sends nothing to a reader whose own answer decided the
// request, because the reply to that answer has the same text.
func (c *channel) FollowUp(ctx context.Context, request connector.Reply, decision string) error {
	to, err := parseAddress(request.Address)
	if err != nil {
		return err
	}
	if err := c.awaitConfirmation(ctx, to.To, request.Approval); err != nil {
		return err
	}
	if _, told, err := c.storedConfirmation(to.To, request.Approval, decision).get(ctx); told || err != nil {
		return err
	}
	to.Thread, to.Subject = id.Hash(request.ID), "Re: "+requestSubject(request)
	to.Ancestors = []string{c.messageID(request.ID, to.Thread)}
	return c.send(ctx, to, connector.Reply{
		Outcome: &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Text: decision},
		ID:      id.Hash(request.ID, "decision"), Unprompted: true,
	})
}

// awaitConfirmation returns nil once the sender's latest answer to a request, if there is one, has had its reply.
func (c *channel) awaitConfirmation(ctx context.Context, sender, request string) error {
	turn, answered, err := c.storedAnswer(sender, request).get(ctx)
	if !answered {
		return err
	}
	for deadline := time.Now().Add(confirmationTimeout); time.Now().Before(deadline); {
		if entry, err := c.client.Receipts.Get(ctx, turn); entry.Record == nil || entry.Record.Closed {
			return err
		}
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return errors.New("the reply to the reader's answer has not been sent yet")
}

// rememberConfirmation notes the reply to an answer. A failure only means that a follow-up may repeat it.
func (c *channel) rememberConfirmation(ctx context.Context, to address, r connector.Reply) {
	if to.Answers == "" {
		return
	}
	if err := c.storedConfirmation(to.To, to.Answers, r.Text).set(ctx, true); err != nil {
		c.env.Log.Warn("could not store that an approver was told the decision", "error", err)
	}
}
