package turnrunner

import (
	"errors"
	"testing"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Under overload a waiting turn's lease can expire and pass to another turn. Choosing a session writes to the
// conversation's stores, so it needs the lease.
func TestATurnThatHasLostItsLeaseChoosesNoSession(t *testing.T) {
	t.Parallel()
	f := servicetest.WithManifest(t, `
name: runner
agents: {a: {allow: [Skill]}}
routes: [{anyone: true, agent: a}]
connectors: {telegram: {token: unused}}
`)
	r := &runner{
		env: f.Connect(service.Turnrunner), store: f.Store(),
		executors: &executorRegistry{executors: map[string]*executor{}, changed: make(chan struct{})},
	}
	r.executors.onAnnouncement(&pb.Capacity{Instance: "only", Slots: 1})
	resolved, _ := admission.Resolve(f.Manifest.Current(), &pb.Envelope{
		Connector: manifest.ConnectorTelegram, Key: "1", Conversation: "ada", Direct: true, Sender: &pb.Sender{Id: "ada"},
	})
	waiter := newTurn(r, &pb.Assignment{Turn: resolved})
	waiter.waiting = t.Context()
	defer waiter.describing.Wait()

	_, err := waiter.dispatch(t.Context(), false, func() error { return store.ErrNotHeld })
	if !errors.Is(err, store.ErrNotHeld) || waiter.resolved.Session != "" {
		t.Errorf("dispatch returned %v, and chose the session %q", err, waiter.resolved.Session)
	}
}
