package query_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// texts returns the messages of the turns that a query selects, from all pages.
func (f *fixture) texts(view query.View, q query.TurnQuery) (texts []string) {
	f.t.Helper()
	for {
		page, err := view.Turns(f.t.Context(), q)
		servicetest.Must(f.t, err)
		for _, turn := range page.Items {
			texts = append(texts, turn.Message.Text)
		}
		if page.Next.IsZero() {
			return texts
		}
		q.Before, err = query.ParseCursor(page.Next.String())
		servicetest.Must(f.t, err)
	}
}

func TestTurnsAreFilteredWithAndWithoutTheIndex(t *testing.T) {
	f := newFixture(t)
	overruled, open, other := turnOf("ada", "1"), turnOf("ada", "2"), turnOf("bob", "3")
	erased := turnOf("forgotten-1", "4")
	other.agent = "ops"
	onSlack := other.received("other")
	onSlack.Connector = "slack"
	f.write(overruled.received("overruled"), overruled.answered("done"))
	since := time.Now()
	f.write(open.received("open"))
	until := time.Now()
	f.fill(block)
	f.writeAs(service.Bridge, overruled.ended(&pb.Outcome{Status: pb.Status_STATUS_INTERRUPTED}))
	f.write(open.received("repeated"), onSlack, other.answered("hi"))
	f.write(copied(since.Add(-time.Hour), erased.received("copy"), erased.answered(""))...)
	f.fill(block)

	for range 2 {
		for _, c := range []struct {
			query.TurnQuery
			want []string
		}{
			{query.TurnQuery{}, []string{"other", "open", "overruled", "copy"}},
			{query.TurnQuery{Limit: 1}, []string{"other", "open", "overruled", "copy"}},
			{query.TurnQuery{Person: "ada"}, []string{"open", "overruled"}},
			{query.TurnQuery{Person: "nobody"}, nil},
			{query.TurnQuery{Agent: "ops"}, []string{"other"}},
			{query.TurnQuery{Connector: "slack"}, []string{"other"}},
			{query.TurnQuery{Outcome: "answered"}, []string{"other", "copy"}},
			{query.TurnQuery{Outcome: "interrupted"}, []string{"overruled"}},
			{query.TurnQuery{Outcome: query.Unfinished}, []string{"open"}},
			{query.TurnQuery{Outcome: "unknown"}, nil},
			{query.TurnQuery{Period: query.Period{Since: since, Until: until}}, []string{"open"}},
			{query.TurnQuery{Reference: query.Prefix(id.Short(open.id))}, []string{"open"}},
			{query.TurnQuery{Conversation: id.Conversation(other.conversation)}, []string{"other"}},
		} {
			testkit.Equal(t, f.texts(f.ViewAll(), c.TurnQuery), c.want, fmt.Sprintf("%+v", c.TurnQuery))
		}
		f.index()
	}

	servicetest.Must(t, f.stream("events").Purge(t.Context(), jetstream.WithPurgeSequence(3)))
	testkit.Equal(t, f.texts(f.ViewAll(), query.TurnQuery{}), []string{"other", "open", "copy"}, "after one has expired")
}

func TestLongListsAreWholeAndStable(t *testing.T) {
	f := newFixture(t)
	const jobs = 4600 // This is more than a reader holds at a time, of turns and of conversations.
	slow, again := turnOf("ada", "slow"), turnOf("ada", "again")
	events := []*pb.Event{slow.received("slow")}
	for i := range jobs {
		job := turnOf("", fmt.Sprint(i))
		job.conversation = job.id
		events = append(events, job.received(fmt.Sprint("job ", i)))
	}
	f.write(append(events, slow.answered("at last"), again.received("again"))...)
	f.index()
	all := f.ViewAll()
	testkit.Equal(t, f.texts(all, query.TurnQuery{Outcome: "answered"}), []string{"slow"})

	first, err := all.Turns(t.Context(), query.TurnQuery{Limit: 2})
	servicetest.Must(t, err)
	f.write(turnOf("bob", "new").received("new"))
	second, err := all.Turns(t.Context(), query.TurnQuery{Limit: 2, Before: first.Next})
	servicetest.Must(t, err)
	testkit.Equal(t, second.Items[0].Message.Text, fmt.Sprint("job ", jobs-2), "the second page after a new message")

	var listed []*query.Conversation
	for q := (query.ConversationQuery{Limit: 500}); ; {
		page, err := all.Conversations(t.Context(), q)
		servicetest.Must(t, err)
		listed = append(listed, page.Items...)
		if q.Before = page.Next; page.Next.IsZero() {
			break
		}
	}
	testkit.Equal(t, len(listed), jobs+2, "conversations")
	testkit.Equal(t, []int{listed[0].Turns, listed[1].Turns}, []int{1, 2}, "turns of bob and ada")
	testkit.Equal(t, slices.IsSortedFunc(listed, func(a, b *query.Conversation) int {
		return b.LastAt.Compare(a.LastAt)
	}), true, "newest first")
}

func TestASearchContinuesWhereItStopped(t *testing.T) {
	f := newFixture(t)
	asked, told := turnOf("ada", "asked"), turnOf("ada", "told")
	events := []*pb.Event{asked.received("Where is the QUOKKA?"), told.received("And?"), told.answered("A quokka.")}
	for i := range query.PageSize {
		events = append(events, turnOf("bob", fmt.Sprint(i)).received("hay"))
	}
	f.write(events...)

	page, err := f.ViewAll().Search(t.Context(), query.TurnQuery{}, "Quokka", 0)
	servicetest.Must(t, err)
	testkit.Equal(t, len(page.Items), 0, "matches when the time is up")
	page, err = f.ViewAll().Search(t.Context(), query.TurnQuery{Before: page.Next, Limit: 1}, "Quokka", time.Hour)
	servicetest.Must(t, err)
	testkit.Equal(t, page.Items[0].ID, id.Turn(told.id))
	page, err = f.ViewAll().Search(t.Context(), query.TurnQuery{Before: page.Next}, "Quokka", time.Hour)
	servicetest.Must(t, err)
	testkit.Equal(t, page.Items[0].ID, id.Turn(asked.id))
	testkit.Equal(t, page.Next.IsZero(), true, "the search has reached the start")
}
