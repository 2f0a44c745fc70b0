package connector_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A markedWire is a wire that marks the message with the buttons.
type markedWire struct{ *wire }

func (w markedWire) SendButtons(ctx context.Context, to string, text markdown.Part, _ []*pb.Button) (string, error) {
	return "id", w.SendText(ctx, to, markdown.Part{Plain: text.Plain + " with buttons"})
}

// Discord needs 12 messages for a call of 12 lines with 1,000 characters each.
func TestAnApprovalRequestIsShownInFullBeforeItsButtons(t *testing.T) {
	t.Parallel()
	w := markedWire{newWire(t)}
	request := &pb.Outcome{Text: strings.Repeat("line\n", 11) + "last", Buttons: []*pb.Button{{Id: "yes"}}}
	for _, send := range connector.ChatParts(w, connector.Reply{Outcome: request, Approval: "0123456789"}) {
		servicetest.Must(t, send(t.Context()))
	}
	testkit.Equal(t, w.sent, append(slices.Repeat([]string{"line"}, 11), "last with buttons"))
}
