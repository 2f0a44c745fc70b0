package console

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A recordedTurn makes the events of one message.
type recordedTurn struct{ id, conversation, person string }

func newRecordedTurn(person, key string) recordedTurn {
	return recordedTurn{id.Hash("recorded", key), id.Hash("conversation", person), person}
}

func (t recordedTurn) with(e *pb.Event) *pb.Event {
	e.Turn, e.Conversation, e.Person, e.Agent, e.Connector = t.id, t.conversation, t.person, "notes", "telegram"
	return e
}

func (t recordedTurn) received(text string) *pb.Event {
	return t.with(&pb.Event{Kind: &pb.Event_Received{Received: &pb.Received{Text: text}}})
}

func (t recordedTurn) called(call, tool, input string) *pb.Event {
	return t.with(&pb.Event{Kind: &pb.Event_Called{Called: &pb.Called{Call: call, Tool: tool, Input: []byte(input)}}})
}

func (t recordedTurn) returned(call, result string) *pb.Event {
	returned := &pb.Returned{
		Call: call, Verdict: pb.CallVerdict_CALL_VERDICT_ALLOWED, Result: result, ResultSize: int64(len(result)),
	}
	return t.with(&pb.Event{Kind: &pb.Event_Returned{Returned: returned}})
}

func (t recordedTurn) answered(text string) *pb.Event {
	outcome := &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Text: text}
	return t.with(&pb.Event{Kind: &pb.Event_Ended{Ended: &pb.Ended{Outcome: outcome}}})
}

func strangerEvent(connector, sender, name string) *pb.Event {
	return &pb.Event{Connector: connector, Sender: sender, Kind: &pb.Event_Stranger{Stranger: &pb.Stranger{Name: name}}}
}

// recordEvents stores events in order.
func (f *fixture) recordEvents(events ...*pb.Event) {
	f.t.Helper()
	writer, err := store.NewEventWriter(f.bridge.Bus)
	servicetest.Must(f.t, err)
	for _, event := range events {
		stored := make(chan error, 1)
		writer.Append(event, func(err error) { stored <- err })
		servicetest.Must(f.t, servicetest.Receive(f.t, "an event to be stored", stored))
	}
}

func (f *fixture) recordUsage(usage *pb.Usage) {
	f.t.Helper()
	usage.Id = id.Random()
	if usage.Time == nil {
		usage.Time = timestamppb.Now()
	}
	servicetest.Must(f.t, f.Store().Usage.Add(f.t.Context(), id.Turn(usage.Id), usage))
}

// recordAccessRows stores the data that the rows ask for, and returns TestAccess's rows for recordRoutes.
func recordAccessRows(f *fixture) []accessRow {
	const message, reply, tool = "recorded question", "recorded answer", "RecordedTool"
	const input, result, adas, stranger = "recorded input", "recorded result", "what ada told the group", "Unlisted Ulf"
	bob, ada := newRecordedTurn("bob", "1"), newRecordedTurn("ada", "2")
	ada.id, ada.conversation = bob.id[:8]+ada.id[8:], bob.conversation // They write in one group.
	f.recordEvents(
		bob.received(message), bob.called("a", tool, `"`+input+`"`), bob.returned("a", result), bob.answered(reply),
		ada.received(adas), ada.answered("Noted."), strangerEvent("telegram", "4242", stranger),
	)
	const month = "2025-03"
	at := timestamppb.New(time.Date(2025, time.March, 2, 0, 0, 0, 0, time.UTC))
	f.recordUsage(&pb.Usage{Time: at, Agent: "notes", Person: "bob", CostUsd: 12.34})
	f.recordUsage(&pb.Usage{Time: at, Agent: "notes", Job: "schedule recorded", CostUsd: 43.21})

	bobsOnly := statuses{401, 200, 404, 200, 200}
	said, calls, others := []string{message}, []string{input}, []string{adas}
	return []accessRow{
		{pattern: "GET /turns", path: "/turns?channel=telegram", want: forSignedIn(200), bobs: said, adminOnly: others},
		{pattern: "GET /turns", path: "/turns?person=bob&channel=telegram", want: forSignedIn(200), bobs: said},
		{pattern: "GET /turns", path: "/turns?q=" + bob.id[:8], want: forSignedIn(200), bobs: said, adminOnly: others},
		{pattern: "GET /turns", path: "/turns?q=ded+ANSWER&channel=telegram", want: forSignedIn(200), bobs: said},
		{
			pattern: "GET /turns/{id}", path: "/turns/" + bob.id, want: bobsOnly,
			bobs: []string{message, reply, tool}, adminOnly: []string{input, result},
		},
		{pattern: "GET /turns/{id}", path: "/turns/" + bob.id[:8], want: statuses{401, 200, 404, 400, 200}},
		{pattern: "GET /turns/{id}", path: "/turns/" + ada.id, want: statuses{401, 404, 404, 200, 404}},
		{pattern: "GET /audit.csv", path: "/audit.csv", want: forAdmins(200), adminOnly: calls},
		{pattern: "GET /audit.json", path: "/audit.json", want: forAdmins(200), adminOnly: calls},
		{
			pattern: "GET /conversations", path: "/conversations?channel=telegram", want: forSignedIn(200),
			bobs: []string{bob.conversation}, adminOnly: others,
		},
		{
			pattern: "GET /conversations/{id}", path: "/conversations/" + bob.conversation, want: bobsOnly,
			bobs: []string{message, reply}, adminOnly: others,
		},
		{pattern: "GET /people", path: "/people", want: forAdmins(200), adminOnly: []string{stranger}},
		{
			pattern: "GET /usage", path: "/usage?month=" + month, want: forSignedIn(200),
			bobs: []string{"$12.34"}, adminOnly: []string{"$43.21", "$55.55", "schedule recorded"},
		},
	}
}
