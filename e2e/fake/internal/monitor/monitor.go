// Package monitor has the lock that guards a fake server's state, and lets a test wait for that state.
package monitor

import (
	"sync"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A Mutex is a lock whose holder can announce a change. The zero value is ready for use.
type Mutex struct {
	sync.Mutex
	changed chan struct{} // It is nil while nobody waits.
}

// Change takes the lock, and returns a function that announces a change and releases the lock.
func (m *Mutex) Change() (done func()) {
	m.Lock()
	return func() {
		if m.changed != nil {
			close(m.changed)
			m.changed = nil
		}
		m.Unlock()
	}
}

// Changed returns a channel that the next change closes. The caller must not hold the lock.
func (m *Mutex) Changed() <-chan struct{} {
	m.Lock()
	defer m.Unlock()
	if m.changed == nil {
		m.changed = make(chan struct{})
	}
	return m.changed
}

// Await checks a condition after each change, and fails the test if it does not hold in time. It calls holds
// without the lock.
func (m *Mutex) Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	giveUp := time.NewTimer(servicetest.Timeout)
	defer giveUp.Stop()
	for changed := m.Changed(); !holds(); changed = m.Changed() {
		select {
		case <-changed:
		case <-giveUp.C:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
