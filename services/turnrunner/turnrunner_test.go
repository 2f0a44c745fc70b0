package turnrunner_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/bus"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/testkit/pipelinetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/bridge"
	"github.com/openstation-dev/openstation/services/turnrunner"
)

const (
	open = `
name: runner
agents: {a: {allow: [Skill]}}
routes: [{anyone: true, agent: a}]
connectors: {telegram: {token: unused}}
schedules: {job: {cron: "@daily", agent: a, message: unused}}
`
	chat       = manifest.ConnectorTelegram
	answered   = pb.Status_STATUS_ANSWERED
	busy       = "Still working on your previous message — please wait."
	atCapacity = "I'm at capacity right now — please try again in a minute."
)

func job(text string) *pb.Envelope {
	return &pb.Envelope{
		Key: text, Conversation: text, Text: text, Job: &pb.Job{Name: &pb.Job_Schedule{Schedule: "job"}},
	}
}

func stop(p *pipelinetest.Pipeline, sender string, stopped *pipelinetest.Call) {
	p.Send(chat, pipelinetest.DM(sender, "/stop")).Expect(answered, "Stopped.")
	stopped.Expect(pb.Status_STATUS_STOPPED, "I was stopped")
}

func expectPool(t *testing.T, p *pipelinetest.Pipeline, wantRunning, wantWaiting int) {
	t.Helper()
	// A turn's permit is released after its reply.
	servicetest.Eventually(t, fmt.Sprintf("%d turns to run and %d to wait", wantRunning, wantWaiting), func() bool {
		running, waiting := p.Pool()
		return running == wantRunning && waiting == wantWaiting
	})
}

func TestFortyCallersOnTwoTurnrunners(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t, open)
	p.Start(service.Turnrunner, turnrunner.Run)
	var calls []*pipelinetest.Call
	for i := range 40 {
		calls = append(calls, p.Send(chat, pipelinetest.DM(strconv.Itoa(i), fmt.Sprint("hang ", i))))
	}
	expectPool(t, p, 3, 32)
	for _, refused := range calls[35:] {
		refused.Expect(pb.Status_STATUS_AT_CAPACITY, atCapacity)
	}
	p.AwaitStarted(3)
	for i := range 32 {
		if started := p.Started(); len(started) != 3+i {
			t.Fatalf("with %d ended, these have started: %q", i, started)
		}
		stop(p, strconv.Itoa(i), calls[i])
		if got, want := p.AwaitStarted(4 + i)[3+i], fmt.Sprint("hang ", 3+i); got != want {
			t.Fatalf("%q started in place of %q", got, want)
		}
	}
	expectPool(t, p, 3, 0)
}

func TestFortyCallersAtOnce(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t, open)
	p.Start(service.Turnrunner, turnrunner.Run)
	var calls []*pipelinetest.Call
	for i := range 40 {
		calls = append(calls, p.Post(chat, pipelinetest.DM(strconv.Itoa(i), "hang")))
	}
	var ended []*pipelinetest.Call
	servicetest.Eventually(t, "five refusals", func() bool {
		ended = slices.DeleteFunc(slices.Clone(calls), func(c *pipelinetest.Call) bool { return !c.Ended() })
		return len(ended) >= 5
	})
	expectPool(t, p, 3, 32)
	for _, refused := range ended {
		refused.Expect(pb.Status_STATUS_AT_CAPACITY, atCapacity)
	}
	if started := p.AwaitStarted(3); len(started) != 3 {
		t.Errorf("%d started", len(started))
	}
}

func TestSecondMessageIsRefusedForGood(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t, open)
	first, second := p.Send(chat, pipelinetest.DM("ada", "hang")), pipelinetest.DM("ada", "second")
	p.AwaitStarted(1)
	p.Send(chat, second).Expect(pb.Status_STATUS_BUSY, busy)
	stop(p, "ada", first)
	p.Send(chat, second).Expect(pb.Status_STATUS_BUSY, busy) // redelivered
	third := pipelinetest.DM("ada", "third")
	for range 2 {
		p.Send(chat, third).Expect(answered, "echo: third")
	}
	held := servicetest.Leases(t, p.Connect("test").Bus)
	if started := p.Started(); !slices.Equal(started, []string{"hang", "third"}) || len(held) > 0 {
		t.Errorf("started %q, and the leases are %v", started, held)
	}
	expectPool(t, p, 0, 0)
}

func TestTurnsOutliveTheirTurnrunner(t *testing.T) {
	t.Parallel()
	p := pipelinetest.Empty(t, open+"limits: {concurrency: 1}\n")
	p.StartExecutor()
	p.Start(service.Bridge, bridge.Run)
	_, stopRunner := p.Start(service.Turnrunner, turnrunner.Run)
	running := p.Send(chat, pipelinetest.DM("ada", "hang"))
	waiting := []*pipelinetest.Call{
		p.Send(chat, pipelinetest.DM("bob", "one")), p.Send(chat, pipelinetest.DM("cy", "two")),
	}
	p.AwaitStarted(1)
	stopRunner()
	p.Start(service.Turnrunner, turnrunner.Run)
	stop(p, "ada", running)
	for _, c := range waiting {
		c.Expect(answered, "echo: ")
	}
	if started := p.Started(); !slices.Equal(started, []string{"hang", "one", "two"}) {
		t.Errorf("started %q", started)
	}
	expectPool(t, p, 0, 0)
}

func TestATurnThatWaitedIsCheckedAgain(t *testing.T) {
	t.Parallel()
	t.Run("for a permit", func(t *testing.T) { testCheckedAgain(t, "limits: {concurrency: 1}") })
	t.Run("for a slot", func(t *testing.T) { testCheckedAgain(t, "limits: {concurrency: 9}\nexecutor: {slots: 1}") })
}

func testCheckedAgain(t *testing.T, bottleneck string) {
	base := bottleneck + "\nname: runner\nagents: {a: {allow: [Skill]}}\n" +
		"people:\n  ada: {telegram: 1}\n  dee: {telegram: 4}\n"
	p := pipelinetest.New(t, base+"  bob: {telegram: 2}\n  cy: {telegram: 3}\n")
	running := p.Send(chat, pipelinetest.DM("1", "hang"))
	p.AwaitStarted(1)
	removed, broke, stopped := p.Send(chat, pipelinetest.DM("2", "removed")),
		p.Send(chat, pipelinetest.DM("3", "broke")), p.Send(chat, pipelinetest.DM("4", "stopped"))
	p.Rewrite(base + "  cy: {telegram: 3, budget: {daily_usd: 1}}\n")
	servicetest.Must(t, p.Stores.Usage.Add(t.Context(), "elsewhere",
		&pb.Usage{Time: timestamppb.Now(), Person: "cy", CostUsd: 1}))
	stop(p, "4", stopped)
	stop(p, "1", running)
	removed.Expect(pb.Status_STATUS_FORBIDDEN, "")
	broke.Expect(pb.Status_STATUS_OVER_BUDGET, "Your daily budget is spent, and it resets at 00:00 UTC")
	if started := p.Started(); len(started) != 1 {
		t.Errorf("started %q", started)
	}
}

func TestNoExecutor(t *testing.T) {
	t.Parallel()
	p := pipelinetest.Empty(t, open)
	p.Timing = bus.DefaultTiming().Scaled(0.25)
	p.Start(service.Bridge, bridge.Run)
	p.Start(service.Turnrunner, turnrunner.Run)
	orphan := pipelinetest.DM("bob", "claimed by one that is gone")
	_, _, err := p.Stores.Turns.Claim(t.Context(), id.ForTurn(chat, orphan.Key), "gone", "session")
	servicetest.Must(t, err)
	lost := p.Post(chat, orphan)
	p.Send(chat, pipelinetest.DM("ada", "anyone?")).Expect(pb.Status_STATUS_FAILED,
		"I have nothing to run your message on")
	lost.Expect(pb.Status_STATUS_INTERRUPTED, notice.Interrupted().Text)

	late := p.Send(chat, pipelinetest.DM("ada", "and now?"))
	p.StartExecutor()
	late.Expect(answered, "echo: and now?")
	if started := p.Started(); len(started) != 1 {
		t.Errorf("started %q", started)
	}
}

func TestAPanicEndsTheTurnWithAStoredNotice(t *testing.T) {
	t.Parallel()
	p := pipelinetest.Empty(t, open)
	p.Start(service.Turnrunner, turnrunner.Run)
	executor, bridge := p.Connect(service.Executor).Bus, p.Connect(service.Bridge).Bus
	received := make(chan *pb.Assignment, 1)
	server, err := rpc.Execute("broken").Serve(executor,
		func(_ context.Context, req rpc.Request[*pb.Assignment]) (*pb.Outcome, error) {
			received <- req.Body
			panic("crashed")
		})
	servicetest.Must(t, err)
	defer server.Close()
	servicetest.Must(t, rpc.Capacity.Broadcast(executor, &pb.Capacity{Instance: "broken", Slots: 1}))

	envelope := pipelinetest.DM("ada", "hello")
	envelope.Connector = chat
	turn, _ := admission.Resolve(p.Manifest.Current(), envelope)
	request := &pb.Assignment{Turn: turn}
	const unknown = "\xc0\x3e\x01" // field 1000, with the value 1
	request.ProtoReflect().SetUnknown([]byte(unknown))
	turn.ProtoReflect().SetUnknown([]byte(unknown))
	for range 2 {
		outcome, err := rpc.Run.CallWithRetry(t.Context(), bridge, turn.Id, request, nil)
		if err != nil || outcome.Status != pb.Status_STATUS_FAILED {
			t.Fatalf("got %v, %v", outcome, err)
		}
	}
	got := servicetest.Receive(t, "the assignment", received)
	if string(got.ProtoReflect().GetUnknown()) != unknown || string(got.Turn.ProtoReflect().GetUnknown()) != unknown {
		t.Errorf("the executor did not get the unknown fields: %v", got)
	}
	if len(received) > 0 {
		t.Error("the turn ran twice")
	}
	expectPool(t, p, 0, 0)
}
