package connector

import (
	"context"
	"errors"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/lease"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Run serves a channel as its leader while this process holds the channel's lease, and stands by
// otherwise. When ctx ends, it finishes the sends in progress and leaves open receipts to the next
// leader. If the whole station is closing there is no next leader, so it answers them first,
// except for queued messages and resumable turns, which wait for the next start. It goes on listening
// during that time, so that a running turn can still be stopped or get its approval.
func (c *Client) Run(ctx context.Context, channel Channel) error {
	c.env.Health.ReportDeliveries(func() []*pb.DeliveryFailure { return c.failures.list(time.Now()) })
	shutdownCtx, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer context.AfterFunc(ctx, func() {
		linger := c.env.Bus.Timing.SendGrace
		if c.env.IsClosing() {
			linger += c.env.Drain
		}
		_ = backoff.Sleep(shutdownCtx, linger)
		end()
	})()

	for {
		if err := c.standBy(ctx); err != nil {
			return err
		}
		err := c.runAsLeader(ctx, shutdownCtx, channel)
		if ctx.Err() != nil || !errors.Is(err, lease.ErrLost) {
			c.releaseLeadership()
			return err
		}
		c.env.Log.Warn("no longer the active connector", "error", err)
		c.env.Health.Unready("lost the connector's lease")
	}
}

func (c *Client) leaseKey() string { return store.LeaderKey(c.env.Name) }

// releaseLeadership lets a standby take over at once. If it fails, the lease expires.
func (c *Client) releaseLeadership() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = c.Leases.Release(ctx, c.leaseKey(), c.env.Instance)
}

// standBy returns once this process holds the lease.
func (c *Client) standBy(ctx context.Context) error {
	for waited := false; ; waited = true {
		holder, err := c.Leases.Acquire(ctx, c.leaseKey(), c.env.Instance)
		if err != nil || holder == c.env.Instance {
			return err
		}
		if !waited {
			c.env.Log.Info("standing by until the active connector stops or its lease expires", "active", holder)
			c.env.Health.StandBy()
		}
		if err := backoff.Sleep(ctx, c.env.Bus.Timing.StandbyPoll); err != nil {
			return err
		}
	}
}

// runAsLeader listens and answers until ctx ends or the lease is lost.
func (c *Client) runAsLeader(ctx, shutdownCtx context.Context, channel Channel) error {
	renewer := lease.KeepAlive(shutdownCtx, c.env.Bus.Timing, func(ctx context.Context) error {
		return c.Leases.Renew(ctx, c.leaseKey(), c.env.Instance)
	})
	defer renewer.Stop()
	leaderCtx, abandon := context.WithCancel(renewer.Context())
	closingCtx, beginClosing := context.WithCancel(context.WithoutCancel(ctx))
	defer beginClosing()
	inbox := &Inbox{
		client: c, channel: channel, renewer: renewer,
		shutdownCtx: shutdownCtx, leaderCtx: leaderCtx, closingCtx: closingCtx,
		queues: map[string]*conversationQueue{}, pending: map[id.Turn]bool{},
		openCopies: map[id.Turn]bool{}, inProgress: map[string]bool{},
		actions: actionTracker{commands: command.In(c.env.Manifest.Current).On(c.env.Name)},
	}
	defer c.failures.clear() // The next leader reports its own.
	defer inbox.copies.Wait()
	defer inbox.work.Wait()
	defer abandon()

	// Cancel listening as soon as the lease is lost. Otherwise the channel would treat the error from
	// Accept as a bad message and drop it.
	listening, stop := context.WithCancelCause(renewer.Context())
	defer stop(nil)
	inbox.stopListening = stop
	defer context.AfterFunc(ctx, func() {
		if c.env.IsClosing() {
			beginClosing()
			c.env.Log.Info("taking only urgent messages until the running turns end; others wait for the next start")
			inbox.awaitIdle(listening)
		}
		stop(nil)
	})()
	err := inbox.listen(listening)
	switch {
	case ctx.Err() == nil && renewer.Err() != nil:
		return renewer.Err()
	case errors.Is(context.Cause(listening), store.ErrMissing):
		return context.Cause(listening)
	case ctx.Err() == nil && err != nil:
		return err
	case ctx.Err() == nil:
		return errors.New("the channel stopped listening")
	case c.env.IsClosing():
		beginClosing()
		inbox.work.Wait()
	}
	return nil
}

// leavesForNextStart reports whether a message has arrived while the station shuts down, and is not
// about a running turn. Its receipt stays open, so it is answered after the next start.
func (in *Inbox) leavesForNextStart(e *pb.Envelope) bool {
	return in.closingCtx.Err() != nil && !command.Urgent(e.Text, e.CommandMark)
}

// awaitIdle returns when no message is being handled, or when ctx ends. Unlike a wait for in.work, it
// may run while messages are still being accepted.
func (in *Inbox) awaitIdle(ctx context.Context) {
	const poll = 20 * time.Millisecond
	for {
		in.mu.Lock()
		idle := len(in.pending) == 0
		in.mu.Unlock()
		if idle || backoff.Sleep(ctx, poll) != nil {
			return
		}
	}
}
