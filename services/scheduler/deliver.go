package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An address names the job that a reply belongs to, and the chat that gets the reply. It is stored
// with the receipt, so the reply arrives even if the job has been removed from the manifest.
type address struct {
	Kind      jobs.Kind `json:"kind"`
	Name      string    `json:"name"`
	Connector string    `json:"connector,omitempty"` // It is empty if the reply is not delivered.
	Chat      string    `json:"chat,omitempty"`

	Reminder *reminderAddress `json:"reminder,omitempty"`
}

func newAddress(job *pb.Job, deliver *manifest.Destination) address {
	ref, _ := jobs.RefOf(job)
	a := address{Kind: ref.Kind, Name: ref.Name}
	if deliver != nil {
		a.Connector, a.Chat = deliver.Connector, deliver.Chat
	}
	return a
}

func (a address) String() string {
	encoded, _ := json.Marshal(a) // None of its fields can fail to encode.
	return string(encoded)
}

// Parts returns the reply as one part, because the connector that delivers it splits it.
// A notice that the run waits is not sent, because nobody in the chat has asked for anything.
func (s *scheduler) Parts(reply connector.Reply) []connector.Part {
	if reply.WaitNotice {
		return nil
	}
	return []connector.Part{func(ctx context.Context) error { return s.deliver(ctx, reply) }}
}

func (s *scheduler) deliver(ctx context.Context, reply connector.Reply) error {
	var to address
	if err := json.Unmarshal([]byte(reply.Address), &to); err != nil {
		return connector.Permanent(fmt.Errorf("read a run's address: %w", err))
	}
	delivery := &pb.Delivery{Key: reply.ID, Chat: to.Chat, Outcome: forChat(reply.Outcome, to)}
	if to.Reminder != nil {
		delivery = reminderDelivery(reply, to, s.clock.now())
	}
	if to.Connector != "" && delivery != nil && reply.Silence == pb.Silence_SILENCE_UNSPECIFIED {
		delivery.Outcome.PostOf = reply.ID
		_, err := rpc.Deliver(to.Connector).Call(ctx, s.env.Bus, reply.ID, delivery, nil)
		if errors.Is(err, nats.ErrMaxPayload) {
			return connector.Permanent(err)
		} else if err != nil {
			return fmt.Errorf("hand a reply to the %s connector: %w", to.Connector, err)
		}
	}
	s.env.Log.Info("run ended", string(to.Kind), to.Name, "turn", reply.ID, "outcome", notice.Name(reply.Status))
	return nil
}

// forChat returns the outcome to send to a chat. A notice names its job, because the chat has no
// earlier message that would explain it.
func forChat(outcome *pb.Outcome, from address) *pb.Outcome {
	text := outcome.Text
	if outcome.Status != pb.Status_STATUS_ANSWERED {
		text = fmt.Sprintf("The %s “%s” failed: %s", from.Kind, markdown.Escape(from.Name), text)
	}
	return &pb.Outcome{
		Status: outcome.Status, Earlier: outcome.Earlier, Text: text, Buttons: outcome.Buttons, Files: outcome.Files,
		RecordedAs: outcome.RecordedAs,
	}
}
