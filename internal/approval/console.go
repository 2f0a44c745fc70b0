package approval

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Console takes the place of the conversation for an answer that is given anywhere in the console.
const Console id.Conversation = "console"

// ErrViewingAs refuses every answer from a session in which the operator views the console as a person.
const ErrViewingAs Refusal = "A session that views the console as another person cannot answer a request."

// isAskedInConsole reports whether a person may answer a turn's request in the console. Anywhere is as in
// the request. A turn that a command has started often runs without a console, so it asks there only if it
// also asks in other chats.
func isAskedInConsole(m *manifest.Manifest, turn *pb.Turn, person string, anywhere bool) bool {
	from := turn.Envelope.GetConnector()
	if person == manifest.Operator {
		return from == manifest.ConnectorConsole
	}
	startedByCommand := from == manifest.ConnectorREPL || turn.Envelope.GetExecutorTag() != ""
	return m.Console != nil && (anywhere || !startedByCommand)
}

// answersFrom reports whether a person's answer counts if it was sent in that conversation.
func answersFrom(m *manifest.Manifest, r *pb.ApprovalRequest, person string, from id.Conversation) bool {
	if from == Console {
		return isAskedInConsole(m, r.Turn, person, r.Anywhere)
	}
	return from == id.ConversationOf(r.Turn) || r.Anywhere && person != manifest.Operator
}

// CheckConsoleAnswer returns the Refusal that an answer in the console would get now, or nil if it would
// count. It changes nothing.
func CheckConsoleAnswer(m *manifest.Manifest, r *pb.ApprovalRequest, person string, decision pb.Decision) error {
	return count(m, proto.CloneOf(r), &pb.Answer{Person: person, Decision: decision}, Console, time.Now())
}
