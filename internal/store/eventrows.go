package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Row is what the index has of one message: enough to select and sort it, and to find its events.
type Row struct {
	// Turn and Conversation are results of IDKey.
	Turn, Conversation uint64
	// Person is a result of NameKey. Agent and Connector are the lower half of one.
	Person           uint64
	Agent, Connector uint32
	// Time is when the message arrived, in nanoseconds since 1970.
	Time int64
	// Received and Ended are the sequences of those events. Ended is zero if the turn has no outcome.
	Received, Ended uint64
	Status          pb.Status
	// Command says that the message is a chat command.
	Command bool

	endedByBridge bool
}

// A Mark is what the index has of an approval request or of a stranger's message.
type Mark struct {
	Sequence uint64
	// Time is in nanoseconds since 1970.
	Time int64
	// Key is the NameKey of the request's id, or of the stranger's connector and id.
	Key uint64
	// Turn is the IDKey of a request's turn. People has the NameKey of the turn's person and of each approver.
	Turn   uint64
	People []uint64
}

// idKeyDigits is how many hex digits of an id a row keeps.
const idKeyDigits = 16

// IDKey returns the number under which a row has an id. It is zero for an empty id.
func IDKey(id string) uint64 {
	low, _ := IDKeyRange(id)
	return low
}

// IDKeyRange returns the lowest and the highest key of the ids that start with prefix.
func IDKeyRange(prefix string) (low, high uint64) {
	prefix = prefix[:min(len(prefix), idKeyDigits)]
	missing := idKeyDigits - len(prefix)
	low, _ = strconv.ParseUint(prefix+strings.Repeat("0", missing), 16, 64) // What is not hex is zero.
	return low, low | (1<<(4*missing) - 1)
}

// IDPrefix returns the start of the ids that have a key.
func IDPrefix(key uint64) string { return fmt.Sprintf("%0*x", idKeyDigits, key) }

// NameKey returns the hash under which the index has a name. It is zero for an empty name.
func NameKey(name string) uint64 {
	if name == "" {
		return 0
	}
	return IDKey(id.Hash("name", name))
}

// A rowsBuilder makes the rows of one block. Its zero value is ready for use.
type rowsBuilder struct {
	rows                []Row
	byTurn              map[uint64]int
	requests, strangers []*pb.EventRows_Mark
}

// add takes an event of the block that follows the sequence after.
func (b *rowsBuilder) add(event StoredEvent, after uint64) {
	mark := func(name string) *pb.EventRows_Mark {
		return &pb.EventRows_Mark{Offset: event.Sequence - after, Time: event.Time.AsTime().UnixNano(), Key: NameKey(name)}
	}
	switch kind := event.Kind.(type) {
	case *pb.Event_Received:
		b.addRow(Row{
			Turn: IDKey(event.Turn), Conversation: IDKey(event.Conversation), Person: NameKey(event.Person),
			Agent: uint32(NameKey(event.Agent)), Connector: uint32(NameKey(event.Connector)),
			Time: event.Time.AsTime().UnixNano(), Received: event.Sequence, Command: kind.Received.Command != "",
		})
	case *pb.Event_Ended:
		b.addRow(Row{
			Turn: IDKey(event.Turn), Ended: event.Sequence, Status: kind.Ended.GetOutcome().GetStatus(),
			endedByBridge: event.Writer == "bridge",
		})
	case *pb.Event_Asked:
		request := mark(kind.Asked.Request)
		request.Turn, request.People = IDKey(event.Turn), []uint64{NameKey(event.Person)}
		for _, approver := range kind.Asked.Approvers {
			request.People = append(request.People, NameKey(approver))
		}
		b.requests = append(b.requests, request)
	case *pb.Event_Stranger:
		b.strangers = append(b.strangers, mark(event.Connector+":"+event.Sender))
	}
}

func (b *rowsBuilder) addRow(row Row) {
	if i, known := b.byTurn[row.Turn]; known {
		b.rows[i].merge(row)
		return
	} else if b.byTurn == nil {
		b.byTurn = map[uint64]int{}
	}
	b.byTurn[row.Turn], b.rows = len(b.rows), append(b.rows, row)
}

func (b *rowsBuilder) finish(block *pb.EventBlock) *pb.EventRows {
	c := &pb.EventRows{Requests: b.requests, Strangers: b.strangers}
	start := block.Stored.Earliest.AsTime().UnixNano()
	offset := func(sequence uint64) uint64 { return max(sequence, block.After) - block.After }
	for _, row := range b.rows {
		c.Turns, c.Conversations = append(c.Turns, row.Turn), append(c.Conversations, row.Conversation)
		c.Received, c.Ended = append(c.Received, offset(row.Received)), append(c.Ended, offset(row.Ended))
		c.Times, c.People = append(c.Times, row.Time-start), append(c.People, row.Person)
		c.Agents, c.Connectors = append(c.Agents, row.Agent), append(c.Connectors, row.Connector)
		c.Commands, c.Statuses = append(c.Commands, row.Command), append(c.Statuses, int32(row.Status))
		c.EndedByBridge = append(c.EndedByBridge, row.endedByBridge)
	}
	return c
}

// rowsOf returns an entry's rows, or nil unless it has rows with every column complete.
func rowsOf(entry *pb.EventBlock) *pb.EventRows {
	c := &pb.EventRows{}
	if entry.Rows == nil || proto.Unmarshal(entry.Rows, c) != nil {
		return nil
	}
	for _, length := range []int{
		len(c.Received), len(c.Ended), len(c.Times), len(c.Conversations), len(c.People), len(c.Agents),
		len(c.Connectors), len(c.Commands), len(c.Statuses), len(c.EndedByBridge),
	} {
		if length != len(c.Turns) {
			return nil
		}
	}
	return c
}

// eachRows calls each with the rows of every block, indexed or not.
func (e Events) eachRows(ctx context.Context, each func(Block, *pb.EventRows)) error {
	var checked *pb.EventBlock
	var rows *pb.EventRows
	hasRows := func(entry *pb.EventBlock) bool {
		checked, rows = entry, rowsOf(entry)
		return rows != nil
	}
	return e.eachSummary(ctx, hasRows, func(b Block) {
		if b.summary == checked {
			each(b, rows)
		} else {
			each(b, rowsOf(b.summary)) // This summary has just been made, so it has rows.
		}
	})
}

// sequence returns the sequence at an offset in the block's entry, or zero if that event has expired.
func (b Block) sequence(offset uint64) uint64 {
	if sequence := b.summary.After + offset; sequence > b.After {
		return sequence
	}
	return 0
}

// EachRow calls each once for every message in the record, roughly oldest first. It reads the whole index and
// the events that the index does not cover. Its memory does not grow with the record.
func (e Events) EachRow(ctx context.Context, each func(Row)) error {
	join := rowJoin{each: each, places: map[uint64]int{}, incomplete: map[uint64]Row{}}
	err := e.eachRows(ctx, func(b Block, c *pb.EventRows) {
		start := b.summary.Stored.GetEarliest().AsTime().UnixNano()
		for i, turn := range c.Turns {
			join.add(Row{
				Turn: turn, Conversation: c.Conversations[i], Person: c.People[i], Agent: c.Agents[i],
				Connector: c.Connectors[i], Time: start + c.Times[i], Command: c.Commands[i],
				Received: b.sequence(c.Received[i]), Ended: b.sequence(c.Ended[i]),
				Status: pb.Status(c.Statuses[i]), endedByBridge: c.EndedByBridge[i],
			})
		}
	})
	if err == nil {
		join.finish()
	}
	return err
}

// EachRequest calls each for every Asked event, in the order in which they were stored.
func (e Events) EachRequest(ctx context.Context, each func(Mark)) error {
	return e.eachMark(ctx, (*pb.EventRows).GetRequests, each)
}

// EachStranger calls each for every Stranger event, in the order in which they were stored.
func (e Events) EachStranger(ctx context.Context, each func(Mark)) error {
	return e.eachMark(ctx, (*pb.EventRows).GetStrangers, each)
}

func (e Events) eachMark(ctx context.Context, marks func(*pb.EventRows) []*pb.EventRows_Mark, each func(Mark)) error {
	return e.eachRows(ctx, func(b Block, rows *pb.EventRows) {
		for _, m := range marks(rows) {
			if sequence := b.sequence(m.Offset); sequence != 0 {
				each(Mark{Sequence: sequence, Time: m.Time, Key: m.Key, Turn: m.Turn, People: m.People})
			}
		}
	})
}
