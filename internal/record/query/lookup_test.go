package query_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestParsePrefix(t *testing.T) {
	whole := id.Hash("any")
	for text, want := range map[string]query.Prefix{
		"3f9a1c07": "3f9a1c07", "3F9A": "3f9a", "(ref 3f9a1c07)": "3f9a1c07", "ref=3f9a1c07": "3f9a1c07",
		"3f9a1c07).\r\n": "3f9a1c07", `"turn":"` + whole + `",`: query.Prefix(whole),
		"": "", "3f9": "", "hello": "", whole + "0": "", "3f9a 1c07": "",
	} {
		got, err := query.ParsePrefix(text)
		testkit.Equal(t, got, want, text)
		testkit.Equal(t, err != nil, want == "", text)
	}
}

func TestAPrefixMustMatchOneTurn(t *testing.T) {
	f := newFixture(t)
	_, err := f.Turn(t.Context(), "abcd")
	testkit.Equal(t, errors.Is(err, query.ErrNotFound), true, "an empty record")

	one, two := turn{id: "abcd1234" + strings.Repeat("0", 24)}, turn{id: "abcd1234" + strings.Repeat("1", 24)}
	f.write(one.received("one"), two.received("two"))
	_, err = f.Turn(t.Context(), "abcd1234")
	ambiguous, ok := errors.AsType[*query.AmbiguousError](err)
	if !ok {
		t.Fatalf("the error is %v", err)
	}
	testkit.Equal(t, slices.Sorted(maps.Keys(ambiguous.Matches)), []string{one.id, two.id})
	found, err := f.Turn(t.Context(), "abcd12341")
	servicetest.Must(t, err)
	testkit.Equal(t, found.Message.Text, "two")
	_, err = f.Turn(t.Context(), "abcd12342")
	testkit.Equal(t, errors.Is(err, query.ErrNotFound), true)
}

func TestTheBridgesOutcomeIsTheTrueOne(t *testing.T) {
	f := newFixture(t)
	early, late := turnOf("ada", "1"), turnOf("ada", "2")
	interrupted := &pb.Outcome{Status: pb.Status_STATUS_INTERRUPTED}
	f.write(early.answered("lost"))
	f.writeAs(service.Bridge, early.ended(interrupted), late.ended(interrupted))
	f.write(late.answered("lost"))
	testkit.Equal(t, f.turn(early).Reply.Outcome, "interrupted")
	testkit.Equal(t, f.turn(late).Reply.Outcome, "interrupted")
}

func TestATurnLinksToTheMessagesThatAffectedIt(t *testing.T) {
	f := newFixture(t)
	host, followUp, stop := turnOf("ada", "1"), turnOf("ada", "2"), turnOf("bob", "3")
	merged := followUp.ended(&pb.Outcome{MergedInto: host.id})
	f.write(host.answered("both"), merged, merged, stop.ended(&pb.Outcome{Stops: host.id}))
	found := f.turn(host)
	testkit.Equal(t, found.Reply.Text, "both")
	testkit.Equal(t, len(found.Merged), 1)
	testkit.Equal(t, string(found.Merged[0].Turn), followUp.id)
	testkit.Equal(t, found.StoppedBy[0].Person, "bob")
	testkit.Equal(t, string(f.turn(followUp).Reply.MergedInto), host.id)
}

func TestATranscriptHasEachTurnOnceAndInOrder(t *testing.T) {
	f := newFixture(t)
	first, second, other := turnOf("ada", "1"), turnOf("ada", "2"), turnOf("bob", "3")
	f.write(first.started(), first.received("one"), other.received("other"), second.received("two"),
		second.answered("2"), first.answered("1"), first.received("one"), first.delivered(), first.delivered())
	transcript, err := f.Transcript(t.Context(), query.Prefix(first.conversation[:6]))
	servicetest.Must(t, err)
	var said []string
	for _, turn := range transcript.Turns {
		said = append(said, turn.Message.Text, turn.Reply.Text)
	}
	testkit.Equal(t, said, []string{"one", "1", "two", "2"})
	testkit.Equal(t, len(transcript.Turns[0].Deliveries), 1)
}

func TestConversationsAndActivity(t *testing.T) {
	f := newFixture(t)
	direct, bob, ada, command := turnOf("ada", "1"), turnOf("bob", "2"), turnOf("ada", "3"), turnOf("ada", "4")
	ada.conversation, command.conversation, command.agent = bob.conversation, bob.conversation, ""
	status := command.received("/status")
	status.GetReceived().Command = "status"
	erased := turn{id: id.Hash("erased"), person: "forgotten-1"}
	f.write(bob.received("a"), direct.received("b"), ada.received("c"), status, direct.received("b"), erased.received(""))

	all, err := f.Conversations(t.Context(), "")
	servicetest.Must(t, err)
	group := &query.Conversation{
		ID: id.Conversation(bob.conversation), Connector: "telegram", Chat: "7", Agent: "clerk",
		People: []string{"ada", "bob"}, Turns: 2, LastAt: f.turn(command).Message.Time, Latest: "/status",
	}
	testkit.Equal(t, len(all), 2)
	testkit.Equal(t, all[0], group)
	testkit.Equal(t, all[1].Turns, 1)
	bobs, err := f.Conversations(t.Context(), "bob")
	servicetest.Must(t, err)
	testkit.Equal(t, bobs, []*query.Conversation{group})

	activity, err := f.LastActivity(t.Context(), []string{"ada", "bob", "cy"})
	servicetest.Must(t, err)
	testkit.Equal(t, activity["bob"], f.turn(bob).Message.Time)
}

func TestStrangersAreListedOnceWithTheirLatestName(t *testing.T) {
	f := newFixture(t)
	stranger := func(sender, name string) *pb.Event {
		return &pb.Event{Connector: "telegram", Sender: sender, Kind: &pb.Event_Stranger{Stranger: &pb.Stranger{Name: name}}}
	}
	f.write(stranger("1", "Old"))
	since := time.Now()
	f.write(stranger("2", "Eve"), stranger("3", "Max"), stranger("2", "Eva"))
	found, err := f.Strangers(t.Context(), since, 0)
	servicetest.Must(t, err)
	var names []string
	for _, s := range found {
		names = append(names, s.ID+" "+s.Name)
	}
	testkit.Equal(t, names, []string{"2 Eva", "3 Max"})
}
