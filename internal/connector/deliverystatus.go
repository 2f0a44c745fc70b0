package connector

import (
	"context"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// deliveryStatus says how far a Delivery has come. The scheduler asks, so that it can end a repeating
// reminder whose chat no longer takes messages.
func (c *Client) deliveryStatus(ctx context.Context, req rpc.Request[*pb.DeliveryRef]) (*pb.DeliveryStatus, error) {
	entry, err := c.Receipts.Get(ctx, c.TurnID(DeliveryKey(req.Body.Key)))
	if err != nil {
		return nil, err
	}
	return &pb.DeliveryStatus{State: DeliveryStateOf(entry.Record)}, nil
}

// DeliveryStateOf returns the state that a delivery's receipt shows. The receipt is nil if there is none.
func DeliveryStateOf(receipt *pb.Receipt) pb.DeliveryState {
	switch {
	case receipt == nil:
		return pb.DeliveryState_DELIVERY_STATE_NONE
	case !receipt.Closed:
		return pb.DeliveryState_DELIVERY_STATE_PENDING
	case receipt.DeliveryFailed:
		return pb.DeliveryState_DELIVERY_STATE_FAILED
	}
	return pb.DeliveryState_DELIVERY_STATE_SENT
}

// DeliveryKey returns the key of the receipt that a connector stores for the delivery with the given key.
func DeliveryKey(key string) string { return "delivery " + key }
