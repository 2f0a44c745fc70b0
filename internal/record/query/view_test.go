package query_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// askedOf returns the events of a call that an approver allowed.
func (t turn) askedOf(approver, call, input string) []*pb.Event {
	asked, returned := t.asked(call), t.returned(call, approved)
	asked.GetAsked().Request, asked.GetAsked().Approvers = "request-"+call, []string{approver}
	returned.GetReturned().Result = "hidden result"
	return []*pb.Event{t.called(call, input), asked, asked, t.decided(call, once, approver), returned}
}

func asJSON[T any](t *testing.T, value T) string {
	data, err := json.Marshal(value)
	servicetest.Must(t, err)
	return string(data)
}

func TestAPersonsViewHasOnlyTheirOwn(t *testing.T) {
	f := newFixture(t)
	ada, bob, stop, job := turnOf("ada", "1"), turnOf("bob", "2"), turnOf("bob", "3"), turnOf("", "4")
	bob.id, bob.conversation = ada.id[:8]+bob.id[8:], ada.conversation // They write in one group.
	started, failed := ada.started(), ada.delivered()
	started.GetStarted().Gate, failed.GetDelivered().Error = "hidden gate", "hidden error"
	f.write(ada.received("mine"), started)
	f.write(ada.askedOf("cy", "a", `"hidden input"`)...)
	f.write(stop.ended(&pb.Outcome{Stops: ada.id}), ada.ended(&pb.Outcome{
		Text: "my reply", Earlier: []*pb.Passage{{Text: "hidden narration", Narration: true}},
	}), failed)
	f.write(bob.received("hidden message"), bob.answered("hidden reply"), job.received("hidden job"))
	f.write(bob.askedOf("ada", "b", `"to approve"`)...)
	f.write(bob.askedOf("cy", "c", `"hidden call"`)...)
	waiting := bob.askedOf("ada", "d", `"hidden while it waits"`)[:2]
	waiting[1].GetAsked().Expires = timestamppb.New(time.Now().Add(time.Hour))
	waiting[0].Turn, waiting[1].Turn = job.id, job.id
	f.write(waiting...)
	ctx, view := t.Context(), f.ViewOf("ada")

	own, err := view.Turn(ctx, query.Prefix(ada.id[:8]))
	servicetest.Must(t, err)
	testkit.Contains(t, asJSON(t, own), "mine", "my reply", "Bash", "approved")
	testkit.Lacks(t, asJSON(t, own), "hidden", "bob", stop.id)
	whole, err := f.Turn(ctx, query.Prefix(ada.id))
	servicetest.Must(t, err)
	testkit.Contains(t, asJSON(t, whole), "hidden input", "hidden result", "hidden gate", "hidden error", stop.id)
	for _, theirs := range []turn{bob, job} {
		if _, err := view.Turn(ctx, query.Prefix(theirs.id)); !errors.Is(err, query.ErrNotFound) {
			t.Errorf("someone else's turn gave %v", err)
		}
	}

	testkit.Equal(t, f.texts(view, query.TurnQuery{}), []string{"mine"})
	testkit.Equal(t, f.texts(view, query.TurnQuery{Person: "bob"}), nil)
	testkit.Equal(t, f.texts(f.ViewOf(""), query.TurnQuery{}), nil, "a job's turn belongs to nobody")
	found, err := view.Search(ctx, query.TurnQuery{}, "hidden", time.Hour)
	servicetest.Must(t, err)
	testkit.Equal(t, len(found.Items), 0, "matches in what is hidden")

	conversations, err := view.Conversations(ctx, query.ConversationQuery{})
	servicetest.Must(t, err)
	testkit.Equal(t, conversations.Items, []*query.Conversation{{
		ID: id.Conversation(ada.conversation), Connector: "telegram", Chat: "7", Agent: "clerk",
		People: []string{"ada"}, Turns: 1, LastAt: own.Message.Time, Latest: "mine",
	}})
	conversations, err = view.Conversations(ctx, query.ConversationQuery{Person: "bob"})
	servicetest.Must(t, err)
	testkit.Equal(t, len(conversations.Items), 0, "conversations in which bob is known to have written")
	group, err := view.Conversation(ctx, id.Conversation(ada.conversation), query.Cursor{})
	servicetest.Must(t, err)
	testkit.Contains(t, asJSON(t, group.Items), "mine", "my reply")
	testkit.Lacks(t, asJSON(t, group.Items), "hidden")

	decisions, err := view.Decisions(ctx, query.Cursor{}, 0)
	servicetest.Must(t, err)
	testkit.Equal(t, len(decisions.Items), 2, "ada's decisions")
	testkit.Equal(t, []id.Turn{decisions.Items[0].Turn, decisions.Items[1].Turn}, []id.Turn{"", id.Turn(ada.id)})
	testkit.Contains(t, asJSON(t, decisions.Items), "to approve")
	testkit.Lacks(t, asJSON(t, decisions.Items), "hidden")
	decisions, err = f.ViewAll().Decisions(ctx, query.Cursor{}, 0)
	servicetest.Must(t, err)
	testkit.Equal(t, len(decisions.Items), 3, "all decisions")
}
