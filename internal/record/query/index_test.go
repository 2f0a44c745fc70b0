package query_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// block is how many events a block of the index covers.
const block = 1000

func (f *fixture) indexedBlocks() int { return int(f.stream("event-index").CachedInfo().State.Msgs) }

func TestTheIndexChangesNoAnswerAndSavesReading(t *testing.T) {
	f := newFixture(t)
	ada, followUp, gone := turnOf("ada", "1"), turnOf("ada", "2"), turnOf("forgotten-1", "3")
	since := time.Now()
	f.write(ada.received("hello"), ada.called("call", "{}"), ada.asked("call"))
	until := time.Now()
	f.fill(block)
	f.write(ada.decided("call", once, "bob"), ada.returned("call", approved), ada.answered("hi"))
	f.fill(block)
	f.write(followUp.ended(&pb.Outcome{MergedInto: ada.id}))
	f.write(copied(since, gone.ran("copy")...)...)
	f.fill(block)
	f.write(ada.delivered())
	f.fill(block)

	type answers struct {
		Turn       *query.Turn
		Transcript *query.Transcript
		Audit      []query.AuditLine
	}
	ask := func() answers {
		transcript, err := f.Transcript(t.Context(), query.Prefix(ada.conversation[:4]))
		servicetest.Must(t, err)
		return answers{f.turn(ada), transcript, f.audit(query.Filter{Period: query.Period{Since: since, Until: until}})}
	}
	scanned := ask()
	testkit.Equal(t, []int{len(scanned.Turn.Merged), len(scanned.Turn.Deliveries), len(scanned.Audit)}, []int{1, 1, 2})

	var indexers sync.WaitGroup
	for range 3 {
		indexers.Go(func() {
			if err := f.events.UpdateIndex(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	indexers.Wait()
	f.index()
	if n := f.indexedBlocks(); n != 4 && time.Now().UTC().Day() == since.UTC().Day() {
		t.Errorf("the index has %d blocks, want 4", n)
	}
	testkit.Equal(t, ask(), scanned)

	if n := f.received(func() { f.turn(followUp) }); n > block/4 {
		t.Errorf("a turn of one event took %d messages", n)
	}
	instant := query.Filter{Period: query.Period{Since: until, Until: until.Add(time.Microsecond)}}
	if n := f.received(func() { f.audit(instant) }); n > block*3/2 {
		t.Errorf("a period took %d messages, which is more than one block", n)
	}

	servicetest.Must(t, f.stream("event-index").DeleteMsg(t.Context(), 2))
	testkit.Equal(t, ask(), scanned, "with a block missing from the index")
	f.index()
	if n := f.received(func() { f.turn(followUp) }); n > block/4 {
		t.Errorf("a turn of one event took %d messages, so the missing block was not replaced", n)
	}
}

func TestTheIndexFollowsTheRecord(t *testing.T) {
	f := newFixture(t)
	f.fill(2*block + 1)
	f.index()
	before := f.indexedBlocks()
	servicetest.Must(t, f.stream("events").Purge(t.Context(), jetstream.WithPurgeSequence(block+2)))
	f.index()
	testkit.Equal(t, f.indexedBlocks(), before-1, "blocks after the oldest events have expired")

	// The new stream has other events under the sequences that the index covers.
	servicetest.Must(t, f.js.DeleteStream(t.Context(), "desk--events"))
	f.open()
	ada := turnOf("ada", "1")
	f.fill(block + 10)
	f.write(ada.received("hello"))
	testkit.Equal(t, f.turn(ada).Message.Text, "hello")
}

func TestEntriesOfTheEarlierReleaseAreUsedAndReplaced(t *testing.T) {
	f := newFixture(t)
	ada := turnOf("ada", "1")
	f.write(ada.received("hello"))
	f.fill(2 * block)
	f.index()
	index := f.stream("event-index")
	// The earlier release writes the same entries without their rows, and on another subject.
	var old [][]byte
	for sequence := range index.CachedInfo().State.LastSeq {
		msg, err := index.GetMsg(t.Context(), sequence+1)
		servicetest.Must(t, err)
		var stored pb.Stored
		var entry pb.EventBlock
		servicetest.Must(t, errors.Join(proto.Unmarshal(msg.Data, &stored), proto.Unmarshal(stored.Record, &entry)))
		entry.Rows = nil
		record, err := proto.Marshal(&entry)
		servicetest.Must(t, err)
		data, err := proto.Marshal(&pb.Stored{Format: 1, Record: record})
		servicetest.Must(t, err)
		old = append(old, data)
	}
	servicetest.Must(t, index.Purge(t.Context()))
	list := func() { testkit.Equal(t, f.texts(f.ViewAll(), query.TurnQuery{}), []string{"hello"}) }

	for _, moment := range []string{"before the upgrade", "during the upgrade"} {
		for _, data := range old {
			_, err := f.js.Publish(t.Context(), "os.desk.event-index.blocks", data)
			servicetest.Must(t, err)
		}
		list()
		if n := f.received(func() { f.turn(ada) }); n > block/4 {
			t.Errorf("with entries from %s, a turn took %d messages", moment, n)
		}
		f.index()
		testkit.Equal(t, f.indexedBlocks(), len(old), "entries after those from "+moment+" are replaced")
		if n := f.received(list); n > block/4 {
			t.Errorf("after entries from %s, a list took %d messages", moment, n)
		}
	}
}

func TestACallThatNeverReturnsDoesNotHoldBackTheAudit(t *testing.T) {
	f := newFixture(t)
	lost, busy := turnOf("ada", "1"), turnOf("bob", "2")
	f.write(lost.called("lost", "{}"))
	input := fmt.Sprintf(`"%0*d"`, 500_000, 0)
	const calls = 40 // Their inputs are more than an audit holds.
	for i := range calls {
		f.write(busy.called(fmt.Sprint(i), input), busy.returned(fmt.Sprint(i), allowed))
	}
	lines := f.audit(query.Filter{})
	testkit.Equal(t, len(lines), 1+calls)
	testkit.Equal(t, describe(lines[0].Call), "{} allowed unfinished")
	testkit.Equal(t, string(lines[calls].Input) == input, true, "the last input is whole")
}
