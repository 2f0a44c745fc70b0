package main

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/store"
)

// A user is one service's NATS login, and the subjects that it may use.
type user struct {
	Name               string
	Publish, Subscribe []string

	workspace string
}

// route returns a route's name, so that routes of different types fit in one list.
func route[Req, Res proto.Message](r rpc.Route[Req, Res]) string { return string(r) }

func (u *user) publish(subjects ...string) { u.Publish = append(u.Publish, subjects...) }

// call lets the user call routes, under its own name only.
func (u *user) call(routes ...string) {
	for _, route := range routes {
		u.publish("os." + u.workspace + ".call." + route + "." + u.Name)
	}
}

// serve lets the user receive the calls on routes.
func (u *user) serve(routes ...string) {
	for _, route := range routes {
		u.Subscribe = append(u.Subscribe, "os."+u.workspace+".call."+route+".*")
	}
}

// answer lets the user publish to the callers' inboxes. NATS's allow_responses
// cannot replace this, because the right that it gives ends on a reconnect.
func (u *user) answer(callers ...string) {
	for _, caller := range callers {
		u.publish(inbox(caller))
	}
}

func inbox(role string) string { return bus.InboxPrefix(role) + ">" }

// These three return the name of the JetStream stream behind a store.

func (u *user) logStream(log string) string       { return u.workspace + "--" + log }
func (u *user) bucketStream(bucket string) string { return "KV_" + u.workspace + "--" + bucket }
func (u *user) fileStream(connector string) string {
	return "OBJ_" + u.workspace + "--" + connector + "-files"
}

// updateWhatItCreates lets the user change the settings of every stream that it may create.
func (u *user) updateWhatItCreates() {
	for _, subject := range u.Publish {
		if stream, ok := strings.CutPrefix(subject, "$JS.API.STREAM.CREATE."); ok {
			u.publish("$JS.API.STREAM.UPDATE." + stream)
		}
	}
}

// create lets the user create streams. No connector may have this right, because
// a new stream can copy the content of any other.
func (u *user) create(streams ...string) {
	for _, stream := range streams {
		u.publish("$JS.API.STREAM.INFO."+stream, "$JS.API.STREAM.CREATE."+stream)
	}
}

// describe lets the user read the settings and the size of streams, but none of their messages.
func (u *user) describe(streams ...string) {
	for _, stream := range streams {
		u.publish("$JS.API.STREAM.INFO." + stream)
	}
}

func (u *user) purge(stream string) { u.publish("$JS.API.STREAM.PURGE." + stream) }

// get lets the user read single messages of a stream.
func (u *user) get(stream string) {
	u.publish("$JS.API.STREAM.INFO."+stream, "$JS.API.STREAM.MSG.GET."+stream)
}

// read lets the user read a whole stream through a consumer.
func (u *user) read(stream string) {
	u.get(stream)
	u.publish(
		"$JS.API.CONSUMER.CREATE."+stream+".>",
		"$JS.API.CONSUMER.DELETE."+stream+".*",
		"$JS.API.CONSUMER.MSG.NEXT."+stream+".*",
	)
}

// writeKeys lets the user write the keys of a bucket that match a pattern.
func (u *user) writeKeys(bucket, pattern string) {
	u.publish("$KV." + u.workspace + "--" + bucket + "." + pattern)
}

// useBucket lets the user read and write a key-value bucket.
func (u *user) useBucket(bucket string) {
	u.read(u.bucketStream(bucket))
	u.writeKeys(bucket, ">")
}

// useLog lets the user read a log and append to it.
func (u *user) useLog(log string) {
	u.read(u.logStream(log))
	u.publish("os." + u.workspace + "." + log + ".*")
}

// record lets the user append the given kinds of event to the record, under its own name only.
func (u *user) record(kinds ...store.EventKind) {
	for _, kind := range kinds {
		u.publish("os." + u.workspace + ".events." + u.Name + "." + string(kind))
	}
}

// useFiles lets the user read, write and delete a connector's attachments.
func (u *user) useFiles(connector string) {
	stream := u.fileStream(connector)
	u.read(stream)
	u.purge(stream)
	u.publish("$JS.FC."+stream+".>", "$O."+u.workspace+"--"+connector+"-files.>")
}
