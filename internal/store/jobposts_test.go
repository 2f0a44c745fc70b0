package store_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// sendPost stores a run as it is after its post has reached the conversation "dm". The run's id also names
// its session and its message.
func sendPost(t *testing.T, s *store.Store, run string) {
	t.Helper()
	ctx := t.Context()
	_, err := s.Transcripts.Append(ctx, id.Session(run), 0, chunk(run, "history"))
	servicetest.Must(t, err)
	servicetest.Must(t, s.Sessions.End(ctx, id.Session(run)))
	servicetest.Must(t, s.JobPosts().Create(ctx, &pb.JobPost{Run: run, Connector: "slack", Agent: "a", Session: run}))
	known, err := s.JobPosts().MarkSent(ctx, "slack", postReport(run), time.Now())
	servicetest.Must(t, err)
	testkit.Equal(t, known, true, "the post is known")
}

func postReport(run string) *pb.PostReport {
	return &pb.PostReport{Run: run, Text: run, Places: []*pb.PostPlace{{Conversation: "dm", Message: run}}}
}

func replyTo(run, turn, conversation string, thread bool) *pb.Turn {
	return &pb.Turn{
		Id: turn, Agent: "a", Conversation: string(id.ForConversation("slack", conversation)),
		Envelope: &pb.Envelope{
			Connector: "slack", RepliesTo: &pb.ReplyTarget{Message: run, Thread: thread}, ResumesRun: run,
		},
	}
}

func pendingPosts(t *testing.T, s *store.Store, turn string, now time.Time) (runs []string) {
	t.Helper()
	posts, err := s.JobPosts().GivePending(t.Context(), replyTo("", turn, "dm", false), now)
	servicetest.Must(t, err)
	for _, post := range posts {
		runs = append(runs, post.Run)
	}
	return runs
}

func TestOnlyOneTurnGetsTheLatestPosts(t *testing.T) {
	s, _ := open(t)
	for i := range 7 {
		sendPost(t, s, fmt.Sprint("r", i))
	}
	latest := []string{"r2", "r3", "r4", "r5", "r6"}
	testkit.Equal(t, pendingPosts(t, s, "first", time.Now()), latest)
	testkit.Equal(t, pendingPosts(t, s, "first", time.Now()), latest, "a retry")
	servicetest.Must(t, s.JobPosts().Return(t.Context(), "r3", "first"))
	servicetest.Must(t, s.JobPosts().Return(t.Context(), "r4", "another turn"))
	testkit.Equal(t, pendingPosts(t, s, "second", time.Now()), []string{"r3"})

	_, err := s.JobPosts().MarkSent(t.Context(), "slack", postReport("r6"), time.Now())
	servicetest.Must(t, err)
	testkit.Equal(t, pendingPosts(t, s, "third", time.Now()), nil, "after a repeated report")
}

func TestADayOldPostGoesOnlyToAReply(t *testing.T) {
	s, _ := open(t)
	sendPost(t, s, "run")
	testkit.Equal(t, pendingPosts(t, s, "late", time.Now().Add(25*time.Hour)), nil)
	post, err := s.JobPosts().Give(t.Context(), "run", "reply")
	servicetest.Must(t, err)
	testkit.Equal(t, post.GetText(), "run")
}

func TestAConnectorCannotReachAnotherConnectorsPost(t *testing.T) {
	s, _ := open(t)
	sendPost(t, s, "run")
	for _, run := range []string{"run", "no such run", "*.>"} {
		known, err := s.JobPosts().MarkSent(t.Context(), "email", postReport(run), time.Now())
		servicetest.Must(t, err)
		testkit.Equal(t, known, false, run)
	}
	post, err := s.JobPosts().RepliedTo(t.Context(),
		&pb.Envelope{Connector: "email", RepliesTo: &pb.ReplyTarget{Message: "run"}})
	servicetest.Must(t, err)
	testkit.Equal(t, post, nil)
}

func TestOnlyOneThreadAdoptsASessionWhichThenNeverExpires(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	sendPost(t, s, "adopted")
	sendPost(t, s, "unanswered")
	var turns []*pb.Turn
	var resuming sync.WaitGroup
	for i := range 4 {
		turn := replyTo("adopted", fmt.Sprint("turn", i), fmt.Sprint("thread", i), true)
		turns = append(turns, turn)
		resuming.Go(func() {
			for range 2 { // The turnrunner may repeat it.
				if err := s.JobPosts().Resume(ctx, turn); err != nil {
					t.Error(err)
				}
			}
		})
	}
	resuming.Wait()
	adopters := 0
	for _, turn := range turns {
		session, err := s.Sessions.Current(ctx, id.ConversationOf(turn), "a")
		servicetest.Must(t, err)
		if session == "adopted" {
			adopters++
		}
	}
	testkit.Equal(t, adopters, 1)

	servicetest.Must(t, s.ExpireSessions(ctx, time.Now().AddDate(1, 0, 0)))
	kept, _ := history(t, s, "adopted")
	expired, _ := history(t, s, "unanswered")
	testkit.Equal(t, []string{kept, expired}, []string{"history", ""})
}

func TestAThreadThatWasResetKeepsItsOwnSession(t *testing.T) {
	s, _ := open(t)
	sendPost(t, s, "run")
	turn := replyTo("run", "turn", "thread", true)
	servicetest.Must(t, s.Sessions.Reset(t.Context(), id.ConversationOf(turn), "a", "new"))
	servicetest.Must(t, s.JobPosts().Resume(t.Context(), turn))
	session, err := s.Sessions.Current(t.Context(), id.ConversationOf(turn), "a")
	servicetest.Must(t, err)
	testkit.Equal(t, session, id.SessionStartedBy("new"))
}

func TestASessionIsBorrowedByOneConversationWhileItExists(t *testing.T) {
	s, _ := open(t)
	sendPost(t, s, "run")
	borrow := func(turnID, conversation string) id.Session {
		turn := replyTo("run", turnID, conversation, false)
		servicetest.Must(t, s.JobPosts().Resume(t.Context(), turn))
		session, err := s.JobPosts().BorrowedSession(t.Context(), turn)
		servicetest.Must(t, err)
		return session
	}
	testkit.Equal(t, []id.Session{borrow("1", "dm"), borrow("2", "other"), borrow("3", "dm")},
		[]id.Session{"run", "", "run"})
	servicetest.Must(t, s.EraseSession(t.Context(), "run"))
	testkit.Equal(t, borrow("4", "dm"), "")
}

func TestAConditionsOutputIsKeptUntilItsRunEnds(t *testing.T) {
	s, _ := open(t)
	ctx := t.Context()
	_, _, err := s.Turns.Claim(ctx, "run", "first", "")
	servicetest.Must(t, err)
	_, err = s.Turns.MarkConditionPassed(ctx, "run", "3 new orders")
	servicetest.Must(t, err)
	_, won, err := s.Turns.Claim(ctx, "run", "second", "")
	servicetest.Must(t, err)
	testkit.Equal(t, won, false, "the program runs again")
	claim, _, err := s.Turns.Claim(ctx, "run", "second", "session")
	servicetest.Must(t, err)
	testkit.Equal(t, claim.ConditionOutput, "3 new orders")

	_, err = s.Turns.Finish(ctx, "run", &pb.Outcome{Status: pb.Status_STATUS_ANSWERED})
	servicetest.Must(t, err)
	record, err := s.Turns.Get(ctx, "run")
	servicetest.Must(t, err)
	testkit.Equal(t, record.ConditionOutput, "")
}
