package main

import (
	"context"
	"fmt"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/station"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// play runs the turns that the console then shows. People write as they would through the HTTP connector.
// The last turn is left waiting for the visitor's approval.
func play(ctx context.Context, s *station.Station) error {
	env, err := s.Connect(ctx, manifest.ConnectorHTTP)
	if err != nil {
		return err
	}
	client, err := connector.Open(ctx, env)
	if err != nil {
		return err
	}
	for _, turn := range []struct{ person, text, shows string }{
		{"ada", "Please file a note: renew the domain before March.", "a skill writes a file"},
		{"bob", "Please delete the welcome note.", "the gate refuses a call"},
	} {
		fmt.Printf("  %s writes, and %s\n", turn.person, turn.shows)
		envelope := message(turn.person, turn.text)
		outcome, err := client.Ask(ctx, envelope, nil)
		if err := answered(outcome, err); err != nil {
			return err
		}
		client.RecordDelivery(envelope, outcome, 1, nil)
	}

	fmt.Println("  the schedule digest runs a script")
	job := &pb.Job{Name: &pb.Job_Schedule{Schedule: "digest"}}
	result, err := s.RunJob(ctx, &pb.ManualRun{Id: id.Random(), Job: job})
	if err != nil {
		return err
	} else if err := answered(result.Outcome, nil); err != nil {
		return err
	}

	fmt.Println("  bob writes, and a call waits for your approval")
	return askUntilApproval(ctx, client, message("bob", "Make a copy of the welcome note."))
}

func message(person, text string) *pb.Envelope {
	return &pb.Envelope{
		Key: id.Random(), Conversation: person, Chats: []string{person}, Direct: true, Attended: true,
		Sender: &pb.Sender{Id: person, Name: person}, Text: text,
	}
}

// answered returns an error unless the turn was answered.
func answered(outcome *pb.Outcome, err error) error {
	if err == nil && outcome.Status != pb.Status_STATUS_ANSWERED {
		return fmt.Errorf("a turn was not answered: %s", outcome.Text)
	}
	return err
}

// askUntilApproval returns once the turn waits for an approval. The turn goes on in the background.
func askUntilApproval(ctx context.Context, client *connector.Client, envelope *pb.Envelope) error {
	first := make(chan error, 1)
	report := func(err error) {
		select {
		case first <- err:
		default:
		}
	}
	go func() {
		outcome, err := client.Ask(ctx, envelope, func(progress *pb.Progress) {
			if progress.Approval != nil {
				report(nil)
			}
		})
		if err == nil {
			client.RecordDelivery(envelope, outcome, 1, nil)
			err = fmt.Errorf("a turn ended without asking for approval: %s", outcome.Text)
		}
		report(err)
	}()
	return <-first
}
