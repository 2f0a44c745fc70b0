//go:build slow

package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// addJournal adds what the fake claude ran. It cuts each run at its waits.
func (h *history) addJournal(runs []stack.Run) {
	runOf := map[string]int{} // by text, a place in h.Runs
	for _, r := range joinAnswers(runs) {
		if i, began := runOf[r.Text]; began && r.Resumed {
			r.Text = h.Runs[i].Text
			h.Runs[i].Answers = append(h.Runs[i].Answers, r.answers...)
		}
		parts := []run{{
			Text: r.Text, Executor: r.Executor, Start: r.Start, End: r.End, Taken: r.Taken, Steered: r.Steered,
			Answers: r.answers, Given: r.Given,
		}}
		for _, w := range r.Waits {
			parts[len(parts)-1].End = w.Start
			if w.End.IsZero() {
				continue
			}
			parts = append(parts, run{Text: r.Text, Executor: r.Executor, Start: w.End, End: r.End})
			if strings.HasPrefix(w.Command, "erase ") {
				h.Ungranted = append(h.Ungranted, w.Command)
			}
		}
		if r.Resumed {
			h.Resumes = append(h.Resumes, resume{Command: r.Waits[0].Command, At: r.Start})
		} else {
			for _, text := range parts[0].texts() {
				runOf[text] = len(h.Runs)
			}
			h.Runs = append(h.Runs, parts[0])
		}
		h.Continuations = append(h.Continuations, parts[1:]...)
		for _, c := range r.Calls {
			h.Effects = append(h.Effects, effect{
				Call: c.ID, Text: r.Text, At: c.At, Command: c.Command, Reminder: c.Reminder, Result: c.Result,
			})
		}
	}
}

// A joinedRun is a turn's whole time in one fake claude.
type joinedRun struct {
	stack.Run
	answers []string
}

// joinAnswers makes one run of those in which claude answered twice in one turn. That happens when the rest
// of a backlog arrives after the turn's last tool call. A message that ran twice is still listed twice.
func joinAnswers(runs []stack.Run) (joined []joinedRun) {
	first := map[string]int{} // by turn, an index in joined
	for _, r := range runs {
		i, seen := first[r.Turn]
		if !seen || r.Turn == "" || joined[i].Executor != r.Executor {
			i = len(joined)
			first[r.Turn], joined = i, append(joined, joinedRun{Run: r})
		} else {
			host := &joined[i]
			host.Taken, host.End = slices.Concat(host.Taken, []string{r.Text}, r.Taken), r.End
			host.Calls, host.Waits = append(host.Calls, r.Calls...), append(host.Waits, r.Waits...)
		}
		if r.Answer != "" {
			joined[i].answers = append(joined[i].answers, r.Answer)
		}
	}
	return joined
}

// readRecord adds the workspace's record to the history, and returns the ids of the requests that it has.
func (s *runner) readRecord(h *history) (requests []string) {
	turns, texts := map[string]recordedTurn{}, map[string]string{}
	h.Recorded, h.RecordedCalls = map[string]recordedTurn{}, map[string]recordedCall{}
	servicetest.Must(s.t, s.Store().Events.Read(s.t.Context(), store.AnyKind, 0, func(event store.StoredEvent) error {
		s.events = append(s.events, event.Event)
		turn := turns[event.Turn]
		switch kind := event.Kind.(type) {
		case *pb.Event_Received:
			texts[event.Turn], turn.Sender = kind.Received.Text, event.Sender
		case *pb.Event_Called:
			if call := h.RecordedCalls[kind.Called.Call]; call.Stored.IsZero() {
				var input struct{ Command string }
				if err := json.Unmarshal(kind.Called.Input, &input); err != nil {
					return fmt.Errorf("read the input of %s: %w", kind.Called.Call, err)
				}
				call.Stored, call.Sender, call.Command = event.Time.AsTime(), event.Sender, input.Command
				h.RecordedCalls[kind.Called.Call] = call
			}
		case *pb.Event_Asked:
			requests = append(requests, kind.Asked.Request)
		case *pb.Event_Decided:
			d := kind.Decided
			turn.OverLimit = turn.OverLimit || strings.HasPrefix(d.Reason, "too many requests")
			if call := h.RecordedCalls[d.Call]; d.Decision != pb.Decision_DECISION_DENY && call.Approved.IsZero() {
				call.Approved, call.Approvers = event.Time.AsTime(), append([]string{d.Approver}, d.CoApprovers...)
				h.RecordedCalls[d.Call] = call
			}
		case *pb.Event_Ended:
			turn.Ended = true
		case *pb.Event_Delivered:
			turn.Delivered = true
		}
		turns[event.Turn] = turn
		return nil
	}))
	for turn, text := range texts {
		h.Recorded[text] = turns[turn]
	}
	return requests
}

// readRequests returns the stored requests that have one of the ids, or a copy in one of the chats.
func (s *runner) readRequests(ids []string, chats []int64) (requests []storedRequest) {
	known := map[string]bool{}
	for _, id := range ids {
		known[id] = true
	}
	for _, chat := range chats {
		for _, m := range s.telegram.Replies(chat) {
			if isCopy(m) {
				id, _, _ := command.ParseVerdict(m.Buttons[0].CallbackData)
				known[id] = true
			}
		}
	}
	stores := s.Store()
	for _, id := range slices.Sorted(maps.Keys(known)) {
		r, err := stores.Approvals.Get(s.t.Context(), id)
		servicetest.Must(s.t, err)
		if r == nil {
			s.t.Errorf("the request %s was made, but is not stored", id)
			continue
		}
		stored := storedRequest{
			Command: r.Shown, Asked: r.Asked.AsTime(),
			State: state(strings.ToLower(strings.TrimPrefix(r.State.String(), "APPROVAL_STATE_"))),
		}
		stored.DenialCounted = slices.ContainsFunc(r.Answers, func(a *pb.Answer) bool {
			return a.Decision == pb.Decision_DECISION_DENY
		})
		requests = append(requests, stored)
	}
	return requests
}
