package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// These give the shape of a generated record. Each day has 12,500 events, and a few more of its rare turns.
const (
	day                 = 24 * time.Hour
	turnsPerDay         = 1250
	callsPerTurn        = 3
	eventsPerTurn       = 4 + 2*callsPerTurn
	recordConversations = 500
	// rareTurns is how many turns have the rare agent, channel and outcome, an approval request, and a stranger's
	// message after them. They are spread over the whole record, so that no two are stored together.
	rareTurns, extraEventsOfRareTurn = 25, 3
	costPerTurn                      = 0.02
)

// A generatedRecord is the same traffic on each of a number of days. Its turns are numbered from zero.
type generatedRecord struct {
	start time.Time
	days  int
}

// recordOfDays returns a record that ends with yesterday.
func recordOfDays(days int) generatedRecord {
	return generatedRecord{start: time.Now().UTC().Truncate(day).AddDate(0, 0, -days), days: days}
}

func (r generatedRecord) turns() int { return r.days * turnsPerDay }
func (r generatedRecord) events() int {
	return r.turns()*eventsPerTurn + rareTurns*extraEventsOfRareTurn
}

// isRare reports whether a turn is one of the rareTurns.
func (r generatedRecord) isRare(turn int) bool { return (turn+1)%(r.turns()/rareTurns) == 0 }

func (r generatedRecord) timeOf(turn int) time.Time {
	return r.start.Add(time.Duration(turn) * (day / turnsPerDay))
}

func personOf(turn int) string { return fmt.Sprint("person", turn%recordConversations) }

func turnID(turn int) string { return id.Hash("turn", fmt.Sprint(turn)) }

// A writtenEvent is an event, and the role of the service that writes it.
type writtenEvent struct {
	writer string
	*pb.Event
}

func (r generatedRecord) eventsOfTurn(turn int) (events []writtenEvent) {
	chat, turnID := fmt.Sprint(turn%recordConversations), turnID(turn)
	conversation := id.Hash("conversation", chat)
	connector, agent, status := "telegram", agent, pb.Status_STATUS_ANSWERED
	if r.isRare(turn) {
		connector, agent, status = "slack", "rare", pb.Status_STATUS_FAILED
	}
	add := func(writer string, e *pb.Event) {
		e.Turn, e.Conversation, e.Connector, e.Chat = turnID, conversation, connector, chat
		e.Person, e.Sender, e.Agent = personOf(turn), chat, agent
		events = append(events, writtenEvent{writer, e})
	}
	text := func(bytes int) string { return strings.Repeat("word ", bytes/5) }

	add(service.Bridge, &pb.Event{Kind: &pb.Event_Received{Received: &pb.Received{Text: text(200), Direct: true}}})
	started := &pb.Started{Session: conversation, Gate: ".claude/settings.json", GateHash: turnID + turnID}
	add(service.Executor, &pb.Event{Kind: &pb.Event_Started{Started: started}})
	for i := range callsPerTurn {
		called := &pb.Called{Call: fmt.Sprint("toolu_", i), Tool: "Bash", Input: []byte(`{"command":"` + text(100) + `"}`)}
		returned := &pb.Returned{Call: called.Call, Verdict: pb.CallVerdict_CALL_VERDICT_ALLOWED, Result: text(300)}
		add(service.Executor, &pb.Event{Kind: &pb.Event_Called{Called: called}})
		if i == 0 && r.isRare(turn) {
			asked := &pb.Asked{Call: called.Call, Request: id.Short(turnID), Approvers: []string{personOf(0)}}
			decided := &pb.Decided{Call: called.Call, Decision: pb.Decision_DECISION_ALLOW_ONCE, Approver: personOf(0)}
			returned.Verdict = pb.CallVerdict_CALL_VERDICT_APPROVED
			add(service.Executor, &pb.Event{Kind: &pb.Event_Asked{Asked: asked}})
			add(service.Executor, &pb.Event{Kind: &pb.Event_Decided{Decided: decided}})
		}
		add(service.Executor, &pb.Event{Kind: &pb.Event_Returned{Returned: returned}})
	}
	outcome := &pb.Outcome{Status: status, Text: text(500), CostUsd: costPerTurn}
	add(service.Executor, &pb.Event{Kind: &pb.Event_Ended{Ended: &pb.Ended{Outcome: outcome}}})
	if r.isRare(turn) {
		stranger := &pb.Event_Stranger{Stranger: &pb.Stranger{Name: "Unlisted"}}
		event := &pb.Event{Connector: "telegram", Sender: fmt.Sprint(1_000_000 + turn), Kind: stranger}
		events = append(events, writtenEvent{service.Bridge, event})
	}
	delivered := &pb.Event_Delivered{Delivered: &pb.Delivered{Parts: 1}}
	return append(events, writtenEvent{"telegram", &pb.Event{Turn: turnID, Connector: "telegram", Kind: delivered}})
}

// storedForm encodes a record as the store does.
func storedForm(record proto.Message) ([]byte, error) {
	data, err := proto.Marshal(record)
	if err != nil {
		return nil, err
	}
	const format = 1
	checksum := crc32.Update(format, crc32.MakeTable(crc32.Castagnoli), data)
	return proto.Marshal(&pb.Stored{Format: format, Record: data, Checksum: &checksum})
}

// A streamMessage is one message of a generated stream.
type streamMessage struct {
	subject string
	stored  time.Time
	record  proto.Message
}

func (r generatedRecord) eventMessages(turn int) (messages []streamMessage) {
	for i, event := range r.eventsOfTurn(turn) {
		subject := "os.bench.events." + event.writer + "." + string(store.KindOf(event.Event))
		messages = append(messages, streamMessage{subject, r.timeOf(turn).Add(time.Duration(i) * time.Second), event.Event})
	}
	return messages
}

// usage returns the turns whose cost is stored. Usage is kept when events expire, so the small record has
// as much of it as the large one.
func (r generatedRecord) usage() generatedRecord {
	return generatedRecord{start: r.start.AddDate(0, 0, r.days-largeRecordDays), days: largeRecordDays}
}

func (r generatedRecord) usageMessages(turn int) []streamMessage {
	at := r.timeOf(turn)
	usage := &pb.Usage{
		Time: timestamppb.New(at), Agent: agent, Person: personOf(turn), CostUsd: costPerTurn, Id: turnID(turn),
	}
	return []streamMessage{{"os.bench.usage." + at.Format("2006-01"), at, usage}}
}

// writeSnapshot writes a NATS snapshot of a stream that has count messages, which ofTurn gives.
func writeSnapshot(w io.Writer, count int, ofTurn func(int) []streamMessage) error {
	framed := s2.NewWriter(w, s2.WriterUncompressed())
	entries := archive.NewWriter(framed)
	write := func(entry archive.Header, header string, payload []byte) error {
		entry.HeaderSize, entry.PayloadSize = int64(len(header)), int64(len(payload))
		if err := entries.WriteHeader(&entry); err != nil {
			return err
		}
		_, err := entries.Write(append([]byte(header), payload...))
		return err
	}
	state := fmt.Appendf(nil, `{"messages": %d, "first_seq": 1, "last_seq": %[1]d}`, count)
	if err := write(archive.Header{Name: "state.json"}, "", state); err != nil {
		return err
	}
	var sequence uint64
	for turn := 0; sequence < uint64(count); turn++ {
		for _, m := range ofTurn(turn) {
			sequence++
			header := fmt.Sprintf("NATS/1.0\r\n%s: %032x\r\n\r\n", nats.MsgIdHdr, sequence)
			payload, err := storedForm(m.record)
			if err == nil {
				err = write(archive.Header{Name: m.subject, Sequence: sequence, Timestamp: m.stored.UnixNano()}, header, payload)
			}
			if err != nil {
				return err
			}
		}
	}
	// An empty entry ends a snapshot.
	return errors.Join(write(archive.Header{}, "", nil), entries.Close(), framed.Close())
}

// fillRecord replaces the station's record and usage, while no process runs. It restores snapshots, because
// that is the only way to give NATS messages a time in the past. It also avoids a million synced writes.
func (s *station) fillRecord(r generatedRecord) {
	s.command("audit") // This creates the streams, with the product's settings.

	private, err := server.NewServer(&server.Options{
		DontListen: true, JetStream: true, StoreDir: s.serverDir(), NoSigs: true,
	})
	servicetest.Must(s.b, err)
	private.Start()
	defer private.WaitForShutdown()
	defer private.Shutdown()
	conn, err := nats.Connect("", nats.InProcessServer(private))
	servicetest.Must(s.b, err)
	defer conn.Close()

	replace := func(stream string, count int, ofTurn func(int) []streamMessage) {
		answer, err := conn.Request(fmt.Sprintf(server.JSApiStreamInfoT, stream), nil, servicetest.Timeout)
		servicetest.Must(s.b, err)
		var info server.StreamInfo
		servicetest.Must(s.b, json.Unmarshal(answer.Data, &info))
		_, err = conn.Request(fmt.Sprintf(server.JSApiStreamDeleteT, stream), nil, servicetest.Timeout)
		servicetest.Must(s.b, err)

		snapshot, writer := io.Pipe()
		defer snapshot.Close()
		go func() { writer.CloseWithError(writeSnapshot(writer, count, ofTurn)) }()
		_, err = private.GlobalAccount().RestoreStreamV2(&info.Config, snapshot)
		servicetest.Must(s.b, err)
	}
	replace("bench--events", r.events(), r.eventMessages)
	replace("bench--usage", r.usage().turns(), r.usage().usageMessages)
}
