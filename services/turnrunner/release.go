package turnrunner

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// releaseGrace is how long a turnrunner that is stopping waits for the releases in the background.
const releaseGrace = 2 * time.Second

// cleanUp frees what a turn holds once it has its outcome. The reply does not usually wait for that: the next
// turn takes over a finished turn's lease, and a ticket expires if this process dies first. The reply does wait
// if the message must leave its conversation's queue, or if a turn that finds no permit would be refused.
func (t *turn) cleanUp(ctx context.Context) error {
	if !t.queued && t.runner.env.Manifest.Current().Limits.Waiting > 0 {
		t.runner.releases.Go(func() {
			if err := t.release(t.runner.releasing); err != nil && t.runner.releasing.Err() == nil {
				t.log.Warn("could not release the turn's lease and permit, so they will expire", "error", err)
			}
		})
		return nil
	}
	if err := t.release(ctx); err != nil || !t.queued {
		return err
	}
	return t.leaveConversationQueue(ctx, t.id)
}

// release frees the turn's lease and permit, if it has them.
func (t *turn) release(ctx context.Context) error {
	var both errgroup.Group
	both.Go(func() error { return t.runner.store.Leases.Release(ctx, t.conversation, t.id) })
	both.Go(func() error { return t.runner.pool.Leave(ctx, t.id) })
	return both.Wait()
}

// startReleases prepares for releases in the background. The function that it returns waits for them, and
// must be called when no turn is active any more.
func (r *runner) startReleases() (finish func()) {
	var cancel context.CancelFunc
	r.releasing, cancel = context.WithCancel(context.Background())
	return func() {
		defer cancel()
		defer time.AfterFunc(releaseGrace, cancel).Stop()
		r.releases.Wait()
	}
}
