package chaos

import "fmt"

// checkRecord compares the record with what was seen from outside. No fault excuses a missing tool call.
// The other events are retried only for as long as their writer lives, so the loss of NATS can cost one.
func (c *checker) checkRecord() {
	c.seen[toolRan] += len(c.Effects)
	for _, e := range c.Effects {
		m, _ := c.message(e.Text)
		switch recorded := c.RecordedCalls[e.Call]; {
		case recorded.Stored.IsZero():
			c.found(unrecordedCall, "%s of %q", e.Call, e.Text)
		case recorded.Stored.After(e.At):
			c.found(unrecordedCall, "%s of %q ran at %s, and was stored at %s", e.Call, e.Text, clock(e.At),
				clock(recorded.Stored))
		case recorded.Command != e.Command || recorded.Sender != fmt.Sprint(m.Sender):
			c.found(unrecordedCall, "%s of %q is recorded as %q from %s", e.Call, e.Text, recorded.Command, recorded.Sender)
		}
	}
	for _, m := range c.Messages {
		turn, received := c.Recorded[m.Text]
		ended := m.Ended
		if runs := c.runsOf[m.Text]; len(runs) > 0 && ended.IsZero() {
			host, _ := c.message(runs[0].Text)
			ended = host.Ended
		}
		if ended.IsZero() {
			ended = m.Sent
		}
		switch {
		case received && turn.Sender != fmt.Sprint(m.Sender):
			c.found(unrecordedMessage, "%q is recorded as from %s", m.Text, turn.Sender)
		case received && turn.Ended && (turn.Delivered || len(m.Parts) == 0):
		case c.faultDuring(m.Sent, ended, func(f fault) bool { return f.harmsStorage() || f.isPartition() }):
			c.tolerated[incompleteRecord]++
		default:
			c.found(unrecordedMessage, "%q: received %t, ended %t, delivered %t", m.Text, received, turn.Ended, turn.Delivered)
		}
	}
}
