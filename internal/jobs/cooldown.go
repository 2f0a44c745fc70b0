package jobs

import (
	"context"
	"strings"
	"time"
)

const cooldownPrefix = "cooldown="

// A Cooldown is the stored state of a trigger that has a cooldown. Texts are stored as bytes, because JSON's
// escapes could make a string too large for one NATS message.
type Cooldown struct {
	// Began is when the trigger's last run was queued.
	Began time.Time `json:"began"`
	// Held counts the webhooks that wait for the next run. Bodies is the text that this run will get, and
	// LeftOut counts the held webhooks that did not fit into it.
	Held    int    `json:"held,omitempty"`
	Bodies  []byte `json:"bodies,omitempty"`
	LeftOut int    `json:"left_out,omitempty"`
	// FirstHeld is when the oldest of the held webhooks arrived.
	FirstHeld time.Time `json:"first_held,omitzero"`

	// The scheduler stores a decision here before it writes the receipt that follows from it. If it crashes
	// in between, the next leader writes that receipt.

	// HeldKey is the key of a held webhook that may still lack the receipt which stops its duplicates.
	HeldKey string `json:"held_key,omitempty"`
	// Run is a run that may still lack its receipt.
	Run *TriggerRun `json:"run,omitempty"`
}

// Due returns when the held webhooks should run. A full queue also holds webhooks that arrive after the
// cooldown has ended, and those are due from their arrival.
func (c Cooldown) Due(cooldown time.Duration) time.Time {
	if end := c.Began.Add(cooldown); end.After(c.FirstHeld) {
		return end
	}
	return c.FirstHeld
}

// A TriggerRun is the content of one run of a trigger.
type TriggerRun struct {
	Key string `json:"key"`
	// Remark is what the platform tells the agent about the body. It is empty for a single webhook.
	Remark string `json:"remark,omitempty"`
	Body   []byte `json:"body,omitempty"`
}

// ReadCooldown reads a trigger's cooldown.
func ReadCooldown(ctx context.Context, notes Notes, trigger string) (*Note[Cooldown], error) {
	return readNote[Cooldown](ctx, notes, cooldownPrefix+trigger)
}

// StoredCooldowns returns the names of the triggers that have a stored cooldown.
func StoredCooldowns(ctx context.Context, notes Notes) (triggers []string, err error) {
	keys, err := noteKeys(ctx, notes)
	for _, key := range keys {
		if name, found := strings.CutPrefix(key, cooldownPrefix); found {
			triggers = append(triggers, name)
		}
	}
	return triggers, err
}
