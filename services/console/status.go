package console

import (
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/report"
)

const (
	// statusInterval is the age at which the status is read again.
	statusInterval = 4 * time.Second
	// maxStatusAge is the age at which a status is no longer shown.
	maxStatusAge = 30 * time.Second
)

// A statusCache lets all open tabs share one reading of the status, which takes a second or two because
// it waits for every service to answer.
type statusCache struct {
	mu      sync.Mutex
	latest  *report.Status
	read    time.Time
	reading bool
}

// latestStatus returns a recent status, or nil if there is none yet. It never waits, and it starts a new
// reading when one is due. Nothing is read while nobody looks.
func (c *console) latestStatus() *report.Status {
	cache := &c.status
	cache.mu.Lock()
	defer cache.mu.Unlock()
	age := time.Since(cache.read)
	if age > statusInterval && !cache.reading && c.running.Err() == nil {
		cache.reading = true
		c.background.Go(c.readStatus)
	}
	if age > maxStatusAge {
		return nil
	}
	return cache.latest
}

func (c *console) readStatus() {
	ctx, cancel := c.whileConnected(c.running, requestTimeout)
	defer cancel()
	status := report.ReadStatusFrom(ctx, c.env.Bus, c.stores, c.env.Workspace)
	c.status.mu.Lock()
	defer c.status.mu.Unlock()
	c.status.reading = false
	if ctx.Err() == nil { // A reading that an outage has cut short would report every service as absent.
		c.status.latest, c.status.read = status, time.Now()
	}
}
