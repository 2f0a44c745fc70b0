package rpc

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/bus"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Route names a call and fixes the types of its request and response. Its
// subject is os.<workspace>.call.<route>.<the caller's role>.
type Route[Req, Res proto.Message] string

// Every call that services make of each other. The rights in
// cmd/openstation-natsconf follow this list.
const (
	// Message takes a connector's message through the pipeline.
	Message Route[*pb.Envelope, *pb.Outcome] = "bridge.message"
	// Admit asks whether a message's sender would be let in.
	Admit Route[*pb.Envelope, *pb.Admission] = "bridge.admit"
	// Stranger reports an unlisted sender whose message the connector has dropped.
	Stranger Route[*pb.Envelope, *pb.Ack] = "bridge.stranger"
	// Provision has the bridge create the calling connector's stores, which
	// the connector has no right to do itself.
	Provision Route[*pb.Ack, *pb.Ack] = "bridge.provision"
	// Room asks how many more bytes of files an external NATS server has room for.
	Room Route[*pb.Ack, *pb.Room] = "bridge.room"
	// Posted says where the calling connector has sent a job's post.
	Posted Route[*pb.PostReport, *pb.Ack] = "bridge.posted"
	// AwaitApproval returns once an approval request is closed.
	AwaitApproval Route[*pb.ApprovalRef, *pb.ApprovalClosed] = "bridge.approval"

	// Run asks a turnrunner for the outcome of an admitted message.
	Run Route[*pb.Assignment, *pb.Outcome] = "turnrunner.run"

	// Hook hands a webhook to the leader scheduler, which answers once it is stored.
	Hook Route[*pb.Hook, *pb.Ack] = "scheduler.hook"
	// RunJob has the leader scheduler run a schedule or a trigger now, and returns the run's outcome.
	RunJob Route[*pb.ManualRun, *pb.Outcome] = "scheduler.run"

	// SignInLink has the console make a sign-in link. Only the operator and the bridge may call it.
	SignInLink Route[*pb.SignInRequest, *pb.SignInLink] = "console.link"
	// ChatSend hands a message to the leader console, which answers once it is stored.
	ChatSend Route[*pb.ChatMessage, *pb.Ack] = "console.chat-send"
	// ChatChanged tells every console what has changed in a chat.
	ChatChanged Route[*pb.ChatChange, *pb.Ack] = "console.chat-changed"

	// Review asks any executor what `check` shows. Only executors have the workspace's files.
	Review Route[*pb.Ack, *pb.Review] = "executors.review"

	// Stop tells every turnrunner and executor to end a turn.
	Stop Route[*pb.Stop, *pb.Ack] = "all.stop"
	// Presence asks every service to describe itself.
	Presence Route[*pb.Ack, *pb.Presence] = "all.presence"
	// RequestCapacity asks every executor to announce its Capacity now.
	RequestCapacity Route[*pb.Ack, *pb.Ack] = "all.roll"
	// Capacity is what an executor announces to the turnrunners: every
	// Timing.AnnounceInterval, and whenever it changes.
	Capacity Route[*pb.Capacity, *pb.Ack] = "all.capacity"
	// PoolChanged tells the turnrunners that a waiting turn was given a permit.
	PoolChanged Route[*pb.Ack, *pb.Ack] = "all.pool"
	// ActionContinued tells the executors that a conversation's queue has another
	// message of an action whose turn may already be running.
	ActionContinued Route[*pb.QueueChange, *pb.Ack] = "all.continued"
	// Erase asks every executor to carry out the stored erasures now. Each answers with its
	// instance, and with a problem if it could not.
	Erase Route[*pb.Ack, *pb.Presence] = "all.erase"
	// QueueMoved tells the turnrunners that a turn has left a conversation's queue.
	QueueMoved Route[*pb.QueueChange, *pb.Ack] = "all.queue"
	// ApprovalChanged tells the pipeline that an approval request is worth reading again.
	ApprovalChanged Route[*pb.ApprovalRef, *pb.Ack] = "all.approval"
	// AgentTools asks the executors which of the platform's tools an agent has. Only they can read its gate.
	AgentTools Route[*pb.AgentRef, *pb.AgentTools] = "all.tools"
)

// Execute asks one executor instance to run a turn, or its inbound handlers. If all the handlers pass
// the message on, the outcome has no status.
func Execute(instance string) Route[*pb.Assignment, *pb.Outcome] {
	return Route[*pb.Assignment, *pb.Outcome](executePrefix + instance)
}

const executePrefix = "executor."

// Decide answers an approval between a bridge and an executor of which one is of the first release,
// which does not store requests. Only the executor that waits for the answer listens.
func Decide(approval string) Route[*pb.Verdict, *pb.Ruling] {
	return Route[*pb.Verdict, *pb.Ruling]("approval." + approval)
}

// Deliver hands a reply to a channel's leader connector, which answers once it
// is stored.
func Deliver(connector string) Route[*pb.Delivery, *pb.Ack] {
	return Route[*pb.Delivery, *pb.Ack](deliverPrefix + connector)
}

// DeliveryStatus asks a channel's leader connector how far a Delivery has come.
func DeliveryStatus(connector string) Route[*pb.DeliveryRef, *pb.DeliveryStatus] {
	return Route[*pb.DeliveryRef, *pb.DeliveryStatus](deliverPrefix + connector + "-status")
}

const deliverPrefix = "deliver."

// DeliveryInboxPrefix starts the inboxes of a role's Deliver calls. They are kept apart so that a connector
// can be allowed to answer those calls, and no other request of that role.
func DeliveryInboxPrefix(role string) string { return bus.InboxPrefix(role) + deliverPrefix }

// InboxPrefix starts the inboxes of a role's calls on a route. Some routes have inboxes of their own, for
// the same reason as Deliver: their responders must not be able to answer the role's other requests.
func InboxPrefix[Req, Res proto.Message](r Route[Req, Res], role string) string {
	switch name := string(r); {
	case strings.HasPrefix(name, deliverPrefix):
		return DeliveryInboxPrefix(role)
	case name == string(Presence), name == string(Review), name == string(RunJob), name == string(SignInLink):
		return bus.InboxPrefix(role) + name + "."
	}
	return bus.InboxPrefix(role)
}
