package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store/permit"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor"
)

// The tests in this file use the fake claude, for faults that claude cannot be made to show.

// began returns the process of each turn that the fake claude began on text.
func (s *station) began(text string) (pids []int) {
	journal, _ := os.ReadFile(s.journal)
	for line := range strings.Lines(string(journal)) {
		var entry struct {
			Event, Text string
			PID         int
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Event == "start" && entry.Text == text {
			pids = append(pids, entry.PID)
		}
	}
	return pids
}

func (s *station) awaitBegun(text string) int {
	s.t.Helper()
	eventually(s.t, "the turn to begin", func() bool { return len(s.began(text)) > 0 })
	return s.began(text)[0]
}

// sendOrphan starts a turn whose claude ignores signals and has a child in
// another session, and returns the two.
func (s *station) sendOrphan() (*pending, []int) {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "pids")
	turn := s.send(dm("dm", "orphan:"+file))
	return turn, awaitPIDs(s.t, file)
}

// assignment makes a turn as a turnrunner would, with its lease and permit.
func (s *station) assignment(conversation, text string) *pb.Assignment {
	s.t.Helper()
	turn := &pb.Turn{
		Id: id.Random(), Envelope: dm(conversation, text), Conversation: conversationID(conversation), Agent: "notes",
		Session: id.Hash(conversation),
	}
	db := s.Store()
	_, err := db.Leases.Acquire(s.t.Context(), id.ConversationOf(turn), id.TurnOf(turn))
	must(s.t, err)
	pool, err := permit.Open(s.env.Bus, db, func() manifest.Limits { return manifest.Limits{Concurrency: 100} })
	must(s.t, err)
	defer pool.Close()
	must(s.t, pool.Enter(s.t.Context(), &pb.Ticket{Turn: turn.Id}))
	return &pb.Assignment{Turn: turn}
}

func (s *station) assign(to *node, a *pb.Assignment) (*pb.Outcome, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), servicetest.Timeout)
	defer cancel()
	return rpc.Execute(to.env.Instance).Call(ctx, to.env.Bus, a.Turn.Id, a, nil)
}

func TestNothingOutlivesAStoppedTurn(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, options executor.Options) {
		s := start(t, setup{options: options})
		turn, pids := s.sendOrphan()
		s.send(dm("dm", "hi")).ends(pb.Status_STATUS_BUSY, "")
		s.say("/stop", "")
		turn.ends(pb.Status_STATUS_STOPPED, "")
		awaitGone(t, pids...)
		s.say("history", "orphan:")
	})
}

func TestATurnTimesOut(t *testing.T) {
	t.Parallel()
	s := start(t, setup{manifest: "limits: {turn_timeout: 2s}"})
	s.send(dm("dm", "hang")).ends(pb.Status_STATUS_TIMED_OUT, "ran out of time")
	awaitGone(t, s.began("hang")...)
}

func TestACrashIsANoticeAndNeverARerun(t *testing.T) {
	t.Parallel()
	eachKind(t, func(t *testing.T, options executor.Options) {
		s := start(t, setup{options: options})
		s.say("first", "")
		turn := s.send(dm("dm", "crash:/some/path"))
		testkit.Lacks(t, turn.ends(pb.Status_STATUS_FAILED, "stopped unexpectedly").Text, "/some/path")
		s.logged("turn failed", turn.id, "exit status 1: /some/path")
		testkit.Equal(t, len(s.began("crash:/some/path")), 1)

		killed, pids := s.sendOrphan()
		must(t, syscall.Kill(pids[0], syscall.SIGKILL))
		killed.ends(pb.Status_STATUS_FAILED, "stopped unexpectedly")
		awaitGone(t, pids...)
		s.say("history", "first\ncrash:/some/path\norphan:")
	})
}

func TestAWarmProcessThatDiesIsReplacedUnseen(t *testing.T) {
	t.Parallel()
	s := start(t, setup{})
	s.say("first", "")
	must(t, syscall.Kill(s.began("first")[0], syscall.SIGKILL))
	s.say("second", "echo: second")

	// This one dies after it was sent the message, but before it read it.
	frozen := s.began("second")[0]
	must(t, syscall.Kill(frozen, syscall.SIGSTOP))
	const series = "openstation_executor_starts_total"
	before := s.metric(series, "warm")
	turn := s.send(dm("dm", "history"))
	eventually(t, "the message to be sent", func() bool { return s.metric(series, "warm") > before })
	must(t, syscall.Kill(frozen, syscall.SIGKILL))
	testkit.Equal(t, turn.answered("").Text, "first\nsecond")
	testkit.Equal(t, len(s.began("history")), 1)
}

func TestAFencedTurnStoresNothing(t *testing.T) {
	t.Parallel()
	s := start(t, setup{})
	s.say("first", "")
	turn := s.send(dm("dm", "hang"))
	s.awaitBegun("hang")
	_, err := s.Store().Interrupt(t.Context(), id.Turn(turn.id), notice.Interrupted())
	must(t, err)
	must(t, rpc.Stop.Broadcast(s.env.Bus, &pb.Stop{Turn: turn.id}))
	turn.ends(pb.Status_STATUS_INTERRUPTED, notice.Interrupted().Text)
	testkit.Equal(t, s.say("history", "").Text, "first")
}

func TestATurnThatLosesItsLeaseIsKilled(t *testing.T) {
	t.Parallel()
	s := start(t, setup{})
	s.say("first", "")
	turn, pids := s.sendOrphan()
	must(t, s.Store().Leases.Release(t.Context(), id.Conversation(conversationID("dm")), id.Turn(turn.id)))
	turn.ends(pb.Status_STATUS_INTERRUPTED, "")
	awaitGone(t, pids...)
	testkit.Equal(t, s.say("history", "").Text, "first")
}

func TestShutdownLetsTurnsFinishAndInterruptsTheRest(t *testing.T) {
	t.Parallel()
	s := start(t, setup{variables: []string{"OPENSTATION_DRAIN_TIMEOUT=3s"}})
	s.send(dm("idle", "warm")).answered("")
	stuck, pids := s.sendOrphan()
	late := s.assignment("late", "hi")
	slow := s.send(dm("other", "wait:1000"))
	s.awaitBegun("wait:1000")
	go s.stop()
	s.awaitCapacity("draining", func(c *pb.Capacity) bool { return c.Draining })
	if _, err := s.assign(s.node, late); !errors.Is(err, rpc.ErrDeclined) {
		t.Errorf("a draining executor answered a new turn with %v", err)
	}
	slow.answered("echo")
	stuck.ends(pb.Status_STATUS_INTERRUPTED, notice.Interrupted().Text)
	s.stop()
	awaitGone(t, append(pids, s.began("warm")...)...)
	left, _ := filepath.Glob(filepath.Join(s.cacheDir, "instances", "*"))
	testkit.Equal(t, fmt.Sprint(left), "[]")
}

func TestATurnIsClaimedOnceAndOnlyWhenItCanRun(t *testing.T) {
	t.Parallel()
	s := start(t, setup{manifest: "executor: {slots: 1}"})
	db := s.Store()
	declines := func(a *pb.Assignment, why string) {
		t.Helper()
		if _, err := s.assign(s.node, a); !errors.Is(err, rpc.ErrDeclined) || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want it declined with %q", err, why)
		}
	}
	claimed := func(conversation, executor string) *pb.Assignment {
		a := s.assignment(conversation, "never")
		_, _, err := db.Turns.Claim(t.Context(), id.TurnOf(a.Turn), executor, id.SessionOf(a.Turn))
		must(t, err)
		return a
	}

	waiting := s.assignment("a", "once")
	busy := s.send(dm("dm", "hang"))
	s.awaitBegun("hang")
	declines(waiting, "no slot")
	s.say("/stop", "")
	busy.ends(pb.Status_STATUS_STOPPED, "")
	for range 2 {
		outcome, err := s.assign(s.node, waiting)
		must(t, err)
		testkit.Equal(t, outcome.Text, "echo: once")
	}
	testkit.Equal(t, len(s.began("once")), 1)

	declines(s.assignment("a", "never"), "lease")
	// An offer can arrive late, as after a freeze, when its permit has gone to another.
	late := s.assignment("d", "never")
	_, err := db.Pool.Change(t.Context(), "pool", func(*pb.Pool) *pb.Pool { return &pb.Pool{} })
	must(t, err)
	declines(late, "permit")
	declines(claimed("b", "someone-else"), "another executor")
	orphan, err := s.assign(s.node, claimed("c", s.env.Instance))
	must(t, err)
	testkit.Equal(t, orphan.Status, pb.Status_STATUS_INTERRUPTED)
	testkit.Equal(t, len(s.began("never")), 0)
}

func TestSecretsStayOutOfTheChild(t *testing.T) {
	t.Parallel()
	s := start(t, setup{manifest: "env: {DECLARED: x}", variables: []string{"OPENSTATION_SOMETHING=x", "INHERITED=x"}})
	names := s.say("environ", "").Text
	testkit.Contains(t, names, "DECLARED", "INHERITED", "CLAUDE_CONFIG_DIR", "ANTHROPIC_API_KEY")
	testkit.Lacks(t, names, "TELEGRAM_BOT_TOKEN")
	testkit.Equal(t, regexp.MustCompile(`OPENSTATION_\w*`).FindAllString(names, -1), []string{"OPENSTATION_TURN_FILE"})
}

// executorPresence returns nil if the executor does not answer.
func (s *station) executorPresence() *pb.Presence {
	for p := range rpc.Presence.Gather(s.t.Context(), s.env.Bus, &pb.Ack{}, bus.DefaultTiming().HeartbeatTimeout) {
		if p.Service == service.Executor {
			return p
		}
	}
	return nil
}

func TestAMissingClaudeIsANoticeUntilItIsInstalled(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "claude")
	s := start(t, setup{variables: []string{"OPENSTATION_CLAUDE=" + binary}})
	eventually(t, "the executor to be unready", func() bool {
		return strings.Contains(s.executorPresence().GetProblem(), "OPENSTATION_CLAUDE")
	})
	testkit.Lacks(t, s.send(dm("dm", "hi")).ends(pb.Status_STATUS_FAILED, "not installed").Text, binary)

	must(t, os.Symlink(claudetest.Fake(t), binary))
	s.say("hi", "echo: hi")
	eventually(t, "the executor to be ready", func() bool {
		p := s.executorPresence()
		return p != nil && p.Problem == ""
	})
}

func TestABadGateStopsStartUp(t *testing.T) {
	t.Parallel()
	s := prepare(t, setup{files: map[string]string{gateFile: `{"model": 5}`}})
	err := executor.Run(t.Context(), s.Connect(service.Executor), executor.Options{})
	testkit.Contains(t, fmt.Sprint(err), gateFile, `"model"`)
}
