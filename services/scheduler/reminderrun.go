package scheduler

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/reminder"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxTaskDuration is how long after its start a task may reply without being called late. A task that takes
// longer has probably waited, for an executor or in the queue.
const maxTaskDuration = 15 * time.Minute

// A reminderAddress is the part of an address that only a reminder's run has.
type reminderAddress struct {
	// Reply is the reply address of the conversation in which the reminder was made.
	Reply    string    `json:"reply"`
	Task     bool      `json:"task,omitempty"`
	Due      time.Time `json:"due"`
	Timezone string    `json:"timezone"`
	Fired    time.Time `json:"fired"`
	Skipped  int       `json:"skipped,omitempty"`
}

// newReminderRun makes the message for one occurrence. A text goes through the bridge as a task does, so
// that the bridge checks the person's route and records it.
func newReminderRun(key, person string, r *pb.Reminder, o reminder.Occurrence, now time.Time) connector.Message {
	run := &pb.ReminderRun{
		Id: r.Id, Person: person, Origin: r.Origin, Task: r.Task, Due: timestamppb.New(o.Due), Timezone: r.Timezone,
	}
	to := address{
		Kind: jobs.Reminder, Name: id.Short(r.Id), Connector: r.Origin.GetConnector(),
		Reminder: &reminderAddress{
			Reply: r.Address, Task: r.Task, Due: o.Due, Timezone: r.Timezone, Fired: now, Skipped: o.Skipped,
		},
	}
	if chats := r.Origin.GetChats(); len(chats) > 0 {
		to.Chat = chats[0]
	}
	return connector.Message{
		Envelope: &pb.Envelope{Key: key, Conversation: key, Job: &pb.Job{Reminder: run}, OneOff: true, Text: r.Text},
		Address:  to.String(),
	}
}

// reminderDelivery returns the delivery of a reminder's outcome. It returns nil if the owner has lost their
// access, because the conversation must then get nothing.
func reminderDelivery(r connector.Reply, to address, now time.Time) *pb.Delivery {
	if r.Status == pb.Status_STATUS_FORBIDDEN {
		return nil
	}
	from, outcome := to.Reminder, forChat(r.Outcome, to)
	if r.Status != pb.Status_STATUS_ANSWERED {
		outcome.Text = fmt.Sprintf("Reminder %s failed: %s", to.Name, r.Text)
	}
	if from.Task && now.Sub(from.Fired) <= maxTaskDuration {
		now = from.Fired
	}
	due := reminder.InZone(from.Due, from.Timezone)
	note := reminder.LateNote(due, from.Skipped, now)
	if note != "" && reply.HasContent(outcome) {
		outcome.Text = strings.TrimSpace(markdown.Escape(note) + "\n\n" + outcome.Text)
	}
	delivery := &pb.Delivery{Key: r.ID, Chat: to.Chat, Address: from.Reply, Outcome: outcome}
	if reminder.LateNote(due, 0, now) == "" { // The message itself does not say that it is late.
		delivery.LateNotice = markdown.Escape(reminder.DelayNotice(due))
	}
	return delivery
}
