package bridge

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// trustedEnvelope copies the fields that the caller may set, and no others. A
// field that this release does not know is dropped at every depth, because a
// newer service behind the bridge might treat it as a privilege.
func trustedEnvelope(caller string, sent *pb.Envelope) *pb.Envelope {
	e := &pb.Envelope{
		Connector:    caller, // NATS has authenticated the caller, but nothing in the body.
		Key:          sent.GetKey(),
		Conversation: sent.GetConversation(),
		Chats:        sent.GetChats(),
		Direct:       sent.GetDirect(),
		Text:         sent.GetText(),
		Attended:     sent.GetAttended(),
		Problem:      sent.GetProblem(),
		Discreet:     sent.GetDiscreet(),
		CommandMark:  sent.GetCommandMark(),
		OneOff:       sent.GetOneOff(),
		ReplyAddress: sent.GetReplyAddress(),
	}
	if sender := sent.GetSender(); sender != nil {
		e.Sender = &pb.Sender{Id: sender.Id, Name: sender.Name}
	}
	if target := sent.GetRepliesTo(); target != nil {
		e.RepliesTo = &pb.ReplyTarget{Message: target.Message, Thread: target.Thread}
	}
	if quote := sent.GetQuote(); quote != nil {
		e.Quote = &pb.Quote{Author: quote.Author, Text: quote.Text}
	}
	for _, file := range sent.GetAttachments() {
		kept := &pb.File{Object: file.Object, Name: file.Name, MediaType: file.MediaType, Size: file.Size}
		if v := file.Voice; v != nil {
			kept.Voice = &pb.Voice{Kind: v.Kind, Seconds: v.Seconds, TranscribedByChannel: v.TranscribedByChannel}
		}
		e.Attachments = append(e.Attachments, kept)
	}
	if r := sent.GetRelation(); r != nil {
		e.Relation = &pb.Relation{
			Continues: r.Continues, MoreExpected: r.MoreExpected, Backlog: r.Backlog, Pressed: r.Pressed, Edits: r.Edits,
		}
	}
	if caller == manifest.ConnectorREPL {
		e.Agent, e.ExecutorTag, e.Cancels = sent.GetAgent(), sent.GetExecutorTag(), sent.GetCancels()
	}
	if caller == manifest.ConnectorHTTP {
		e.Agent = sent.GetAgent() // Admission refuses an agent that the sender's route does not reach.
	}
	if caller == manifest.ConnectorConsole {
		e.Agent, e.ViewingAs = sent.GetAgent(), sent.GetViewingAs()
		if a := sent.GetAction(); a != nil {
			e.Action = &pb.ConsoleAction{
				StopTurn: a.StopTurn, RunAsTurn: a.RunAsTurn, CancelReminder: a.CancelReminder, ReminderOwner: a.ReminderOwner,
			}
		}
	}
	if job := sent.GetJob(); job != nil && caller == manifest.ConnectorScheduler {
		e.Job = &pb.Job{Name: job.Name, Preamble: job.Preamble}
		e.ExecutorTag = sent.GetExecutorTag() // `openstation run` calls in this role when it has its own executor.
		if run := job.GetReminder(); run != nil {
			e.Job.Reminder = trustedReminder(run)
		}
	}
	return e
}

func trustedReminder(sent *pb.ReminderRun) *pb.ReminderRun {
	from := sent.GetOrigin()
	return &pb.ReminderRun{
		Id: sent.Id, Person: sent.Person, Task: sent.Task, Due: timestamppb.New(sent.Due.AsTime()), Timezone: sent.Timezone,
		Origin: &pb.ReminderOrigin{
			Connector: from.GetConnector(), Sender: from.GetSender(), Chats: from.GetChats(), Direct: from.GetDirect(),
			Conversation: from.GetConversation(), Agent: from.GetAgent(),
		},
	}
}

// visibleProgress removes a tool's target for every caller but the terminal. The
// target is a command or a path, which only the operator may see.
func visibleProgress(caller string, progress *pb.Progress) *pb.Progress {
	if caller == manifest.ConnectorREPL || progress.GetToolTarget() == "" {
		return progress
	}
	visible := proto.CloneOf(progress)
	visible.ToolTarget = ""
	return visible
}
