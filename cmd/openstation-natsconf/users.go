package main

import (
	"slices"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
)

// users returns the user of each service: the pipeline, every connector in
// manifest.ConnectorSpecs, the console and the scheduler.
func users(workspace string) []*user {
	all := []*user{bridge(workspace), turnrunner(workspace), executor(workspace)}
	for _, spec := range manifest.ConnectorSpecs() {
		all = append(all, connector(workspace, spec))
	}
	all = append(all, console(workspace), scheduler(workspace))
	for _, u := range all {
		u.Publish = slices.Compact(slices.Sorted(slices.Values(u.Publish)))
	}
	return all
}

// bridgeCallers returns every role that sends messages to the bridge.
func bridgeCallers() []string {
	return manifest.CallerNames()
}

// newService returns a user with the rights that every service has: it receives
// its own answers, reports its presence to the command line and the console, and hears
// the executors' announcements, by which it knows that the whole deployment is stopping.
func newService(workspace, name string) *user {
	u := &user{Name: name, Subscribe: []string{inbox(name)}, workspace: workspace}
	u.serve(route(rpc.Presence), route(rpc.Capacity))
	u.answer(manifest.ConnectorREPL)
	u.publish(rpc.InboxPrefix(rpc.Presence, manifest.ConnectorConsole) + ">")
	return u
}

// newPipelineService returns a user that may create and use the shared stores.
func newPipelineService(workspace, name string) *user {
	u := newService(workspace, name)
	for _, bucket := range []string{
		"turns", "leases", "pool", "sessions", "ended", "turned-away", "budgets", "approvals", "reminders",
	} {
		u.useBucket(bucket)
		u.create(u.bucketStream(bucket))
	}
	for _, log := range []string{"transcripts", "usage"} {
		u.useLog(log)
		u.create(u.logStream(log))
	}
	u.create(u.logStream("events"), u.logStream("event-index"))
	u.serve(route(rpc.ApprovalChanged))
	u.call(route(rpc.ApprovalChanged))
	return u
}

func bridge(workspace string) *user {
	u := newPipelineService(workspace, "bridge")
	u.serve("bridge.*")
	u.call(route(rpc.Run), route(rpc.Decide("*")), route(rpc.Stop), route(rpc.AgentTools))
	u.call(route(rpc.Deliver("*"))) // The bridge sends approval requests, and notices to admins.
	for _, caller := range bridgeCallers() {
		u.answer(caller)
		u.create(u.bucketStream(caller+"-receipts"), u.bucketStream(caller+"-notes"), u.fileStream(caller))
	}
	u.create(u.bucketStream(store.SignInStore))
	u.call(route(rpc.SignInLink))
	u.publish("$JS.API.INFO") // The bridge tells the others how much room there is for files.
	u.answer("executor")
	u.record(store.EventReceived, store.EventEnded, store.EventStranger, store.EventDecided)
	u.updateWhatItCreates() // The bridge migrates the stores' settings.
	return u
}

func turnrunner(workspace string) *user {
	u := newPipelineService(workspace, "turnrunner")
	u.serve(route(rpc.Run), route(rpc.Stop), route(rpc.PoolChanged))
	u.answer("bridge")
	u.call(route(rpc.Execute("*")), route(rpc.RequestCapacity), route(rpc.PoolChanged))
	u.serve(route(rpc.QueueMoved))
	u.call(route(rpc.QueueMoved), route(rpc.ActionContinued))
	u.purge(u.logStream("transcripts"))
	u.purge(u.bucketStream("sessions"))
	u.purge(u.bucketStream("ended"))
	u.read(u.logStream("events")) // The turnrunner builds the record's index.
	u.useLog("event-index")
	u.purge(u.logStream("event-index"))
	for _, caller := range bridgeCallers() { // A session's attachments are removed with it.
		u.get(u.fileStream(caller))
		u.purge(u.fileStream(caller))
	}
	return u
}

func executor(workspace string) *user {
	u := newPipelineService(workspace, "executor")
	u.serve(route(rpc.Execute("*")), route(rpc.Decide("*")))
	u.serve(route(rpc.Stop), route(rpc.RequestCapacity), route(rpc.PoolChanged), route(rpc.ActionContinued))
	u.serve(route(rpc.Erase), route(rpc.AgentTools), route(rpc.Review))
	u.answer("turnrunner", "bridge")
	u.publish(rpc.InboxPrefix(rpc.Review, manifest.ConnectorConsole) + ">")
	u.call(route(rpc.Capacity), route(rpc.PoolChanged), route(rpc.Room))
	u.record(store.EventHandled, store.EventStarted, store.EventTranscribed, store.EventEnded,
		store.EventCalled, store.EventAsked, store.EventDecided, store.EventReturned)
	u.purge(u.bucketStream("budgets"))
	for _, caller := range bridgeCallers() {
		u.useFiles(caller)
		u.create(u.fileStream(caller))
	}
	return u
}

// newBridgeCaller returns a user that may call the bridge and use its own stores.
func newBridgeCaller(workspace, name string) *user {
	u := newService(workspace, name)
	u.call(route(rpc.Message), route(rpc.Admit), route(rpc.Provision), route(rpc.Room), route(rpc.AwaitApproval))
	u.useBucket(name + "-receipts")
	u.useBucket(name + "-notes")
	u.useFiles(name)
	u.get(u.bucketStream("leases"))
	u.record(store.EventDelivered)
	return u
}

// lead lets the user hold the lease that makes one of its replicas the leader.
func (u *user) lead() { u.writeKeys("leases", store.LeaderKey(u.Name)) }

func connector(workspace string, spec manifest.ConnectorSpec) *user {
	u := newBridgeCaller(workspace, spec.Name)
	if spec.Name == manifest.ConnectorHTTP {
		// The HTTP connector receives the triggers. It has no leader, because
		// every replica serves requests.
		u.call(route(rpc.Hook))
	} else {
		u.lead()
	}
	if spec.IgnoresRefused {
		u.call(route(rpc.Stranger))
	}
	if spec.CanDeliver {
		u.call(route(rpc.Posted))
		u.serve(route(rpc.Deliver(spec.Name)), route(rpc.DeliveryStatus(spec.Name)))
		u.answer(manifest.ConnectorScheduler)
		u.publish(rpc.DeliveryInboxPrefix("bridge") + ">")
	}
	return u
}

func scheduler(workspace string) *user {
	u := newBridgeCaller(workspace, manifest.ConnectorScheduler)
	u.lead()
	u.serve(route(rpc.Hook), route(rpc.RunJob))
	u.useBucket("reminders")
	u.answer(manifest.ConnectorHTTP)
	u.publish(rpc.InboxPrefix(rpc.RunJob, manifest.ConnectorConsole) + ">")
	u.call(route(rpc.Deliver("*")))
	return u
}

// console returns a user that is a connector, and that may also read what the console's screens show. It
// writes only to its own stores, and it cannot read transcripts, or other connectors' attachments.
func console(workspace string) *user {
	u := connector(workspace, manifest.ConnectorSpec{Name: manifest.ConnectorConsole, CanDeliver: true})
	u.useBucket(store.SignInStore)
	u.serve(route(rpc.SignInLink), route(rpc.ApprovalChanged))
	u.publish(rpc.InboxPrefix(rpc.SignInLink, "bridge") + ">")
	u.serve(route(rpc.ChatSend), route(rpc.ChatChanged)) // Replicas pass their messages to the leader.
	u.call(route(rpc.ChatSend), route(rpc.ChatChanged))
	u.answer(u.Name)
	u.purge(u.bucketStream("console-notes")) // Chats expire.
	u.call(route(rpc.Presence), route(rpc.Review), route(rpc.RunJob))
	for _, log := range []string{"events", "event-index", "usage"} {
		u.read(u.logStream(log))
	}
	for _, bucket := range []string{"budgets", "approvals", "reminders", "scheduler-notes"} {
		u.read(u.bucketStream(bucket))
	}
	u.get(u.bucketStream("turns"))
	u.get(u.bucketStream("pool"))
	// The overview shows the size of every store.
	u.describe(u.bucketStream("sessions"), u.bucketStream("ended"), u.bucketStream("turned-away"))
	u.describe(u.logStream("transcripts"))
	for _, caller := range bridgeCallers() {
		u.describe(u.bucketStream(caller+"-notes"), u.fileStream(caller))
		u.get(u.bucketStream(caller + "-receipts")) // A receipt shows whether a job's reply was sent.
	}
	return u
}
