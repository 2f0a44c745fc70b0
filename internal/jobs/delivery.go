package jobs

import (
	"context"
	"errors"
	"sync"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Delivery says what became of a run's reply.
type Delivery string

// The states of a delivery. Only Pending can change.
const (
	Sent Delivery = "sent"
	// Pending means that the scheduler or the connector still tries to send the reply.
	Pending Delivery = "pending"
	Failed  Delivery = "failed"
	// NothingToSend means that the run had no reply.
	NothingToSend Delivery = "nothing_to_send"
	// NotRequested means that the job has no `deliver`, or that the person who started the run turned it off.
	NotRequested Delivery = "not_requested"
	// Unknown means that the receipts have expired, and the record has nothing about the delivery.
	Unknown Delivery = "unknown"
)

// A Reader reads how runs and their deliveries have ended. It needs the operator's or the console's rights
// on NATS, and no running service. It is safe for concurrent use.
type Reader struct {
	Shared    *store.Store
	Scheduler *store.ConnectorStores

	mu         sync.Mutex
	connectors map[string]*store.ConnectorStores
}

// OpenReader opens the stores, and creates those that are missing.
func OpenReader(ctx context.Context, b *bus.Bus) (r *Reader, err error) {
	r = &Reader{connectors: map[string]*store.ConnectorStores{}}
	if r.Shared, err = store.Open(ctx, b); err != nil {
		return nil, err
	}
	r.Scheduler, err = store.OpenConnectorStores(ctx, b, manifest.ConnectorScheduler, nil)
	return r, err
}

// Delivery returns the state of a reply that was meant for the named connector.
func (r *Reader) Delivery(ctx context.Context, turn id.Turn, name string) (Delivery, error) {
	// The scheduler closes its receipt after the connector has stored one, so they are read in that order.
	run, err := r.Scheduler.Receipts.Get(ctx, turn)
	if err != nil {
		return "", err
	}
	stores, err := r.connectorStores(ctx, name)
	if err != nil {
		return "", err
	}
	var delivery store.Entry[id.Turn, *pb.Receipt]
	if stores != nil {
		delivery, err = stores.Receipts.Get(ctx, id.ForTurn(name, connector.DeliveryKey(string(turn))))
	}
	switch state := connector.DeliveryStateOf(delivery.Record); {
	case err != nil:
		return "", err
	case state == pb.DeliveryState_DELIVERY_STATE_FAILED:
		return Failed, nil
	case state == pb.DeliveryState_DELIVERY_STATE_SENT:
		return Sent, nil
	case state == pb.DeliveryState_DELIVERY_STATE_PENDING, run.Record != nil && !run.Record.Closed:
		return Pending, nil
	}
	recorded, err := r.recordedTurn(ctx, turn)
	if err != nil || len(recorded.Deliveries) == 0 {
		return Unknown, err
	}
	for _, delivery := range recorded.Deliveries {
		if delivery.Error != "" {
			return Failed, nil
		}
	}
	return Sent, nil
}

// connectorStores returns nil for a connector that has never run, because it has no stores.
func (r *Reader) connectorStores(ctx context.Context, name string) (stores *store.ConnectorStores, err error) {
	r.mu.Lock()
	stores = r.connectors[name]
	r.mu.Unlock()
	if stores != nil {
		return stores, nil
	}
	if stores, err = r.Shared.ExistingConnectorStores(ctx, name); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connectors[name] = stores
	return stores, nil
}

// Outcome returns the OutcomeName of a run for which the scheduler keeps no note. It is "running" until the
// run ends, and "unknown" once nothing is stored about the run.
func (r *Reader) Outcome(ctx context.Context, turn id.Turn) (name string, hasReply bool, err error) {
	stored, err := r.Shared.Turns.Get(ctx, turn)
	if err != nil {
		return "", false, err
	}
	if outcome := stored.GetOutcome(); outcome != nil {
		return OutcomeName(outcome), reply.ShouldSend(outcome), nil
	}
	if run, err := r.Scheduler.Receipts.Get(ctx, turn); err != nil || run.Record != nil && !run.Record.Closed {
		return "running", true, err
	}
	recorded, err := r.recordedTurn(ctx, turn)
	if err != nil || recorded.Reply == nil {
		return "unknown", true, err
	}
	return recorded.Reply.Outcome, true, nil
}

// recordedTurn finds a turn through the record's index. The turn is empty if the record does not have it.
func (r *Reader) recordedTurn(ctx context.Context, turn id.Turn) (*query.Turn, error) {
	recorded, err := query.NewReader(r.Shared.Events).Turn(ctx, query.Prefix(turn))
	if errors.Is(err, query.ErrNotFound) {
		return &query.Turn{}, nil
	}
	return recorded, err
}
