package faults_test

import (
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/servicetest"
	"github.com/openstation-dev/openstation/internal/store"
)

// The replacement finds the turn still running, and joins it.
func TestKillInMidTurn(t *testing.T) {
	t.Parallel()
	for _, kind := range []stack.Kind{stack.Telegram, stack.Bridge, stack.Turnrunner, stack.NATS} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newStation(t).start(1, pipeline...)
			s.beginWork()
			victim := s.First(kind)
			victim.Kill()
			victim.Start()
			s.AwaitReady()
			s.say("are you there?")
			s.expect("Still working on your previous message — please wait.")
			s.finishWork()
			s.expectResult()
			s.chat("next")
			s.end()
		})
	}
}

// The replacement finds only the stored outcome.
func TestTurnEndsWithNobodyListening(t *testing.T) {
	t.Parallel()
	s := newStation(t).start(1, pipeline...)
	s.beginWork()
	stores := s.Store()
	turn := s.runningTurn(stores)
	victims := []*stack.Member{s.First(stack.Telegram), s.First(stack.Bridge), s.First(stack.Turnrunner)}
	for _, victim := range victims {
		victim.Kill()
	}

	// The executor alone keeps the turn going for longer than a lease lasts.
	killed := time.Now()
	servicetest.Eventually(t, "the dead connector's lease to expire", func() bool {
		holder, err := stores.Leases.Holder(t.Context(), "connector.telegram")
		return err == nil && holder == "" && time.Since(killed) > store.LeaseTTL
	})
	if s.runningTurn(stores) != turn {
		t.Fatal("the turn has lost its lease")
	}
	s.finishWork()
	servicetest.Eventually(t, "the outcome to be stored", func() bool {
		record, err := stores.Turns.Get(t.Context(), turn)
		return err == nil && record.GetOutcome() != nil
	})

	for _, victim := range victims {
		victim.Start()
	}
	s.expectResult()
	s.chat("next")
	s.end()
}

func TestStandByConnectorTakesOver(t *testing.T) {
	t.Parallel()
	s := newStation(t).start(1, pipeline...)
	first, second := s.First(stack.Telegram), s.Add(stack.Telegram)
	second.AwaitLog("standing by")
	s.beginWork()

	// A freeze is the harder case: the old connector comes back.
	first.Freeze()
	frozen := time.Now()
	s.finishWork()
	t.Logf("the stand-by replied %s after the freeze", s.expectResult().At.Sub(frozen).Round(100*time.Millisecond))
	first.Thaw()
	first.AwaitLog("standing by")
	s.chat("next")

	stopped := time.Now()
	second.Stop()
	s.chat("and back")
	t.Logf("the stand-by replied %s after SIGTERM", time.Since(stopped).Round(100*time.Millisecond))
	s.end()
}

// An executor that cannot renew its lease ends the turn before anyone else may
// start one.
func TestLongNATSOutage(t *testing.T) {
	t.Parallel()
	s := newStation(t).start(1, pipeline...)
	children := lineage(t, s.beginWork(), s.First(stack.Executor))
	node := s.First(stack.NATS)
	node.Kill()
	killed := time.Now()
	servicetest.Eventually(t, "claude and its tool to be stopped", func() bool { return !anyAlive(t, children) })
	took := time.Since(killed).Round(100 * time.Millisecond)
	if t.Logf("claude and its tool were stopped %s into the outage", took); took >= store.LeaseTTL {
		t.Errorf("they outlived the lease of %s", store.LeaseTTL)
	}
	node.Start()
	s.expect(interrupted)
	s.chat("next")
	s.end()
}

// runningTurn returns the turn that holds the one conversation's lease, or "".
func (s *station) runningTurn(stores *store.Store) string {
	s.t.Helper()
	leases, err := stores.Leases.Held(s.t.Context())
	servicetest.Must(s.t, err)
	for key, holder := range leases {
		if !strings.HasPrefix(key, "connector.") {
			return holder
		}
	}
	return ""
}
