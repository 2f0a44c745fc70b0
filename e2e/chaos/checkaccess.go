package chaos

import (
	"slices"
	"strings"
)

// checkStrangers looks at whether anything ran that no admitted sender sent, and at what strangers were told.
func (c *checker) checkStrangers() {
	fromStranger := groupBy(c.FromStrangers, func(m chatText) string { return m.Text })
	for text := range c.runsOf {
		if _, admitted := c.message(text); fromStranger[text] != nil {
			c.found(strangerServed, "%q ran", text)
		} else if !admitted {
			c.found(unprompted, "the run of %q", text)
		}
	}
	for _, reply := range c.ToStrangers {
		if isDM := reply.Chat > 0; isDM && strings.HasPrefix(reply.Text, "You have no access") {
			c.seen[strangerRefused]++
		} else {
			c.found(strangerServed, "chat %d was sent %q", reply.Chat, reply.Text)
		}
	}
}

// checkGate looks at whether the agent with the broken gate was refused while the gate was broken, and
// only then.
func (c *checker) checkGate() {
	breaks := slices.DeleteFunc(slices.Clone(c.Faults), func(f fault) bool { return f.Action != breakGate })
	for i, m := range c.Messages {
		if !m.Gated {
			continue
		}
		for _, r := range c.runsOf[m.Text] {
			if slices.ContainsFunc(breaks, func(f fault) bool { return f.Start.Before(m.Sent) && r.Start.Before(f.End) }) {
				c.found(ranWithoutGate, "%q at %s", m.Text, clock(r.Start))
			}
		}
		if c.replies[i].kind != invalidGate {
			continue
		}
		if slices.ContainsFunc(breaks, func(f fault) bool { return f.Start.Before(m.Ended) && m.Sent.Before(f.End) }) {
			c.seen[gateRefused]++
		} else {
			c.found(needless, "%q was refused at %s, when its gate was valid", m.Text, clock(m.Ended))
		}
	}
}
