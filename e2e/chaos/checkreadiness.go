package chaos

import (
	"net/http"
	"slices"
	"time"
)

// unreadyWithin is how long /readyz may take to report a fault. A connection that passes no bytes is
// given up after 6 s of unanswered pings.
const unreadyWithin = 10 * time.Second

func (p probe) isUnready() bool { return p.Status == http.StatusServiceUnavailable }

// checkReadiness looks at whether /readyz failed while a process could not work, and succeeded afterwards.
func (c *checker) checkReadiness() {
	c.injected += len(c.Faults)
	for _, f := range c.Faults {
		if f.TookEffect {
			c.faults[f.String()]++
		}
		if f.Ready.IsZero() {
			c.found(neverReady, "%s at %s", f, clock(f.Start))
		}
		if !f.failsReadiness() {
			continue
		}
		wrong := slices.IndexFunc(f.Probes, func(p probe) bool {
			return p.Status == http.StatusOK && p.Sent.Sub(f.Start) >= unreadyWithin || p.isUnready() && p.Body == ""
		})
		if wrong >= 0 {
			p := f.Probes[wrong]
			c.found(falselyReady, "%s at %s, and %d %q at %s", f, clock(f.Start), p.Status, p.Body, clock(p.Sent))
		}
		reported := slices.ContainsFunc(f.Probes, probe.isUnready)
		c.countIf(unreadyCutOff, reported && f.isPartition())
		c.countIf(unreadyDisk, reported && f.Action == fillDisk)
	}
}
