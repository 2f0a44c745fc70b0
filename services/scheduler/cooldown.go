package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxHeldText is the most text that one run gets from the webhooks that were held for it.
const maxHeldText = connector.MaxText

type cooldownNote = jobs.Note[jobs.Cooldown]

// cooldowns holds the webhooks that arrive during a trigger's cooldown, and starts one run for them when it
// ends. Every decision is a compare-and-set on the trigger's note, so two schedulers cannot both make it.
type cooldowns struct {
	*scheduler
	inbox *connector.Inbox

	mu sync.Mutex
	// watched holds the triggers that have or had a cooldown. It is nil until the notes have been listed.
	watched map[string]bool
}

// accept runs a webhook at once if the trigger's cooldown is over, and otherwise holds it. When it returns nil,
// the webhook is stored.
func (c *cooldowns) accept(ctx context.Context, name string, trigger manifest.Trigger, hook jobs.TriggerRun) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.watch(ctx); err != nil {
		return err
	}
	c.watched[name] = true
	turn := c.client.TurnID(hook.Key)
	return c.change(ctx, name, trigger, func(note *cooldownNote) error {
		if receipt, err := c.client.Receipts.Get(ctx, turn); receipt.Record != nil || err != nil {
			return err
		}
		state, now := &note.Value, c.clock.now()
		if state.Held == 0 && c.mayRun(state, trigger, now) {
			state.Began, state.Run = now, &hook
			c.env.Log.Info("received a webhook", "trigger", name, "turn", turn)
		} else {
			hold(state, hook, now)
			c.env.Log.Info("holding a webhook until its trigger's cooldown ends", "trigger", name, "held", state.Held)
		}
		return note.Save(ctx)
	})
}

// mayRun reports whether the cooldown is over and the queue has room.
func (c *cooldowns) mayRun(state *jobs.Cooldown, trigger manifest.Trigger, now time.Time) bool {
	return !now.Before(state.Began.Add(trigger.Cooldown)) && c.queue.length() < maxRuns
}

// hold adds a webhook to those that wait. A body that does not fit is left out whole.
func hold(state *jobs.Cooldown, hook jobs.TriggerRun, now time.Time) {
	if state.Held == 0 {
		state.FirstHeld = now
	}
	state.Held++
	state.HeldKey = hook.Key
	entry := fmt.Appendf(nil, "--- Webhook %d, received %s ---\n%s\n",
		state.Held, now.UTC().Format(time.RFC3339), hook.Body)
	if len(state.Bodies)+len(entry) > maxHeldText {
		state.LeftOut++
		return
	}
	state.Bodies = append(state.Bodies, entry...)
}

// advance starts the run of each trigger whose cooldown has ended with webhooks held.
func (c *cooldowns) advance(ctx context.Context, now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.watch(ctx); err != nil {
		return err
	}
	triggers := c.env.Manifest.Current().Triggers
	for name := range c.watched {
		var err error
		if trigger, kept := triggers[name]; kept {
			err = c.change(ctx, name, trigger, func(note *cooldownNote) error {
				return c.advanceOne(ctx, name, trigger, note, now)
			})
		} else {
			err = c.forget(ctx, name)
		}
		if errors.Is(err, store.ErrUnreadable) {
			c.env.Log.Error("cannot read a trigger's cooldown", "trigger", name, "error", err)
		} else if err != nil {
			return fmt.Errorf("the cooldown of trigger %s: %w", name, err)
		}
	}
	return nil
}

// watch adds the manifest's triggers with a cooldown to the watched ones.
func (c *cooldowns) watch(ctx context.Context) error {
	if c.watched == nil {
		stored, err := jobs.StoredCooldowns(ctx, c.client.State)
		if err != nil {
			return fmt.Errorf("list the triggers' cooldowns: %w", err)
		}
		c.watched = map[string]bool{}
		for _, name := range stored {
			c.watched[name] = true
		}
	}
	for name, trigger := range c.env.Manifest.Current().Triggers {
		if trigger.Cooldown > 0 {
			c.watched[name] = true
		}
	}
	return nil
}

func (c *cooldowns) advanceOne(
	ctx context.Context, name string, trigger manifest.Trigger, note *cooldownNote, now time.Time,
) error {
	switch state := &note.Value; {
	case state.Began.Sub(now) > time.Minute: // The system's clock was set back.
		state.Began = now
	case state.Held > 0 && c.mayRun(state, trigger, now):
		run := &jobs.TriggerRun{Key: "trigger " + name + " held " + id.Random(), Remark: remark(state), Body: state.Bodies}
		c.env.Log.Info("starting one run for the webhooks that were held", "trigger", name,
			"turn", c.client.TurnID(run.Key), "webhooks", state.Held, "left_out", state.LeftOut)
		*state = jobs.Cooldown{Began: now, Run: run}
	case state.Held == 0 && trigger.Cooldown == 0:
		delete(c.watched, name)
		return nil
	default:
		return nil
	}
	return note.Save(ctx)
}

// remark tells the agent what the text of a run for held webhooks is.
func remark(state *jobs.Cooldown) string {
	text := fmt.Sprintf("This run is for all the webhooks that arrived since the last run. Their number is %d.",
		state.Held)
	if state.LeftOut < state.Held {
		text += " Their bodies are joined into one, oldest first, each under a line with its number and time."
	}
	if state.LeftOut > 0 {
		text += fmt.Sprintf(" %d of the bodies did not fit into the limit of 256 KiB, and were left out.", state.LeftOut)
	}
	return text
}

// forget deletes the note of a trigger that the manifest no longer has.
func (c *cooldowns) forget(ctx context.Context, name string) error {
	note, err := jobs.ReadCooldown(ctx, c.client.State, name)
	if err == nil && note.Exists() {
		err = note.Delete(ctx)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil // The next tick tries again.
	} else if err != nil {
		return err
	}
	if held := note.Value.Held; held > 0 {
		c.env.Log.Warn("dropped the held webhooks of a trigger that was removed", "trigger", name, "webhooks", held)
	}
	delete(c.watched, name)
	return nil
}

// change reads a trigger's note and calls decide, which may save it. The receipts of an earlier decision are
// written before that, and those of the new one after it. A conflict starts it again.
func (c *cooldowns) change(
	ctx context.Context, name string, trigger manifest.Trigger, decide func(*cooldownNote) error,
) error {
	for {
		note, err := jobs.ReadCooldown(ctx, c.client.State, name)
		if err == nil {
			err = c.writeReceipts(ctx, name, trigger, note)
		}
		if err == nil {
			err = decide(note)
		}
		if err == nil {
			err = c.writeReceipts(ctx, name, trigger, note)
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// writeReceipts carries out the decision that a note holds. Doing so twice is harmless, because a key gets only
// one receipt.
func (c *cooldowns) writeReceipts(
	ctx context.Context, name string, trigger manifest.Trigger, note *cooldownNote,
) error {
	state := &note.Value
	if state.HeldKey == "" && state.Run == nil {
		return nil
	}
	if state.HeldKey != "" {
		_, err := c.client.Receipts.Put(ctx, c.client.TurnID(state.HeldKey), &pb.Receipt{Closed: true}, 0)
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	if state.Run != nil {
		if err := c.inbox.Accept(ctx, newTriggerRun(name, trigger, *state.Run)); err != nil {
			return err
		}
	}
	state.HeldKey, state.Run = "", nil
	return note.Save(ctx)
}
