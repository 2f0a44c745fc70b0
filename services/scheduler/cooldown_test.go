package scheduler

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/report"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const withCooldown = `name: hooks
agents: {a: {}}
schedules: {digest: {cron: "@every 1h", agent: a, message: Sum up.}}
triggers: {ci: {secret: s, cooldown: 10m, agent: a, message: Look.}}
`

// A hookFixture is a fixture whose bridge keeps the envelope of each turn.
type hookFixture struct {
	*fixture
	caller    *bus.Bus
	envelopes []*pb.Envelope // guarded by mu
}

func newHookFixture(t *testing.T) *hookFixture {
	f := &hookFixture{
		fixture: &fixture{Fixture: servicetest.WithManifest(t, withCooldown), t: t, ticks: make(chan time.Time)},
	}
	f.now.Store(new(at(t, "2027-03-01T09:00:00Z")))
	f.caller = f.Connect(manifest.ConnectorREPL).Bus
	bridge := f.Connect(service.Bridge).Bus
	var err error
	f.stores, err = store.OpenConnectorStores(t.Context(), bridge, manifest.ConnectorScheduler, nil)
	servicetest.Must(t, err)
	server, err := rpc.Message.Serve(bridge, func(_ context.Context, req rpc.Request[*pb.Envelope]) (*pb.Outcome, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !slices.ContainsFunc(f.envelopes, func(e *pb.Envelope) bool { return e.Key == req.Body.Key }) {
			f.envelopes = append(f.envelopes, req.Body)
		}
		return &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Text: "Done."}, nil
	})
	servicetest.Must(t, err)
	t.Cleanup(server.Close)
	return f
}

func (f *hookFixture) hook(delivery, body string) {
	hook := &pb.Hook{Trigger: "ci", Delivery: delivery, Body: body}
	ctx, cancel := context.WithTimeout(f.t.Context(), servicetest.Timeout)
	defer cancel()
	if _, err := rpc.Hook.CallWithRetry(ctx, f.caller, id.Random(), hook, nil); err != nil {
		f.t.Errorf("the webhook %s was not stored: %v", delivery, err)
	}
}

// lastOf moves the clock to a time of day, checks how many turns there have been, and returns the last one.
func (f *hookFixture) lastOf(count int, clock string) *pb.Envelope {
	f.t.Helper()
	f.visit("2027-03-01T" + clock + ":00Z")
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.envelopes) != count {
		f.t.Fatalf("at %s there were %d runs, want %d", clock, len(f.envelopes), count)
	}
	return f.envelopes[count-1]
}

func (f *hookFixture) listed(name string) report.Job {
	list, err := report.ReadJobs(f.t.Context(), f.caller, f.Manifest.Current(), *f.now.Load())
	servicetest.Must(f.t, err)
	return list.Jobs[slices.IndexFunc(list.Jobs, func(job report.Job) bool { return job.Name == name })]
}

func TestACooldownJoinsWebhooksIntoOneRunAcrossLeaders(t *testing.T) {
	t.Parallel()
	f := newHookFixture(t)
	stop := f.startReplica()
	f.startReplica()
	f.hook("first", "the first body")
	first := f.lastOf(1, "09:01")
	testkit.Equal(t, first.Job.Preamble+"|"+first.Text, "Look.|the first body")

	var senders sync.WaitGroup
	for i := range 20 {
		senders.Go(func() { f.hook(fmt.Sprint(i%10), fmt.Sprintf("<body %d>", i%10)) })
	}
	senders.Wait()
	f.hook("first", "the first body")
	stop()
	f.hook("3", "<body 3>")
	f.lastOf(1, "09:09")
	if job := f.listed("ci"); job.Held != 10 || !job.Next.Equal(at(t, "2027-03-01T09:10:00Z")) {
		t.Errorf("the trigger is listed as %+v", job)
	}

	shared := f.lastOf(2, "09:10")
	for i := range 10 {
		testkit.Equal(t, strings.Count(shared.Text, fmt.Sprintf("<body %d>", i)), 1)
	}
	if p := shared.Job.Preamble; !strings.HasPrefix(p, "Look.") || !strings.Contains(p, "number is 10.") ||
		strings.Contains(p, "<body") || strings.Contains(shared.Text, "first") {
		t.Errorf("the run has the preamble %q and the text %q", p, shared.Text)
	}

	f.hook("3", "<body 3>")
	f.hook("next", "<next body>") // The shared run has begun another cooldown.
	f.lastOf(2, "09:19")
	testkit.Equal(t, f.lastOf(3, "09:20").Text, "--- Webhook 1, received 2027-03-01T09:10:00Z ---\n<next body>\n")
	f.lastOf(3, "09:40")
	f.hook("late", "after a quiet period")
	testkit.Equal(t, f.lastOf(4, "09:40").Text, "after a quiet period")
}

func TestASharedRunSaysHowManyBodiesWereLeftOut(t *testing.T) {
	t.Parallel()
	f := newHookFixture(t)
	f.startReplica()
	large := strings.Repeat("\x01", 200<<10)
	for i, body := range []string{"", large, large, large, "small"} {
		f.hook(fmt.Sprint(i), body)
	}
	f.lastOf(1, "09:01")
	run := f.lastOf(2, "09:10")
	if !strings.Contains(run.Job.Preamble, "2 of the bodies did not fit") || run.Problem != "" ||
		strings.Count(run.Text, large) != 1 || !strings.HasSuffix(run.Text, "small\n") {
		t.Errorf("the run has the preamble %q, the problem %q and %d bytes", run.Job.Preamble, run.Problem, len(run.Text))
	}
}

func TestANewLeaderFinishesTheDecisionsOfOneThatCrashed(t *testing.T) {
	t.Parallel()
	f := newHookFixture(t)
	note, err := jobs.ReadCooldown(t.Context(), f.stores.State, "ci")
	servicetest.Must(t, err)
	note.Value = jobs.Cooldown{Began: *f.now.Load(), Run: &jobs.TriggerRun{Key: "trigger ci 1", Body: []byte("one")}}
	hold(&note.Value, jobs.TriggerRun{Key: "trigger ci 2", Body: []byte("two")}, *f.now.Load())
	servicetest.Must(t, note.Save(t.Context()))

	f.startReplica()
	testkit.Equal(t, f.lastOf(1, "09:01").Text, "one")
	f.hook("1", "one")
	f.hook("2", "two")
	testkit.Equal(t, f.lastOf(2, "09:10").Text, "--- Webhook 1, received 2027-03-01T09:00:00Z ---\ntwo\n")
	f.lastOf(2, "09:30")
}

func TestWebhooksThatAFullQueueHoldsAreDueFromTheFirstOne(t *testing.T) {
	t.Parallel()
	f := newHookFixture(t)
	note, err := jobs.ReadCooldown(t.Context(), f.stores.State, "ci")
	servicetest.Must(t, err)
	first := *f.now.Load()
	hold(&note.Value, jobs.TriggerRun{Key: "trigger ci 1"}, first) // The trigger has never run.
	hold(&note.Value, jobs.TriggerRun{Key: "trigger ci 2"}, first.Add(time.Hour))
	servicetest.Must(t, note.Save(t.Context()))
	if next := f.listed("ci").Next; !next.Equal(first) {
		t.Errorf("the next run is at %s, want %s", next, first)
	}
}

func TestRemovingACooldownRunsWhatItHeld(t *testing.T) {
	t.Parallel()
	f := newHookFixture(t)
	f.startReplica()
	f.hook("1", "one")
	f.hook("2", "two")
	f.lastOf(1, "09:01")
	edited := strings.Replace(withCooldown, "cooldown: 10m, ", "", 1)
	file := filepath.Join(f.Root, manifest.FileName)
	servicetest.Must(t, os.WriteFile(file+".new", []byte(edited), 0o600))
	servicetest.Must(t, os.Rename(file+".new", file))
	if run := f.lastOf(2, "09:02"); !strings.Contains(run.Text, "two") {
		t.Errorf("the run has the text %q", run.Text)
	}
}

func TestAManualRunMovesNeitherTheScheduleNorTheCooldown(t *testing.T) {
	t.Parallel()
	f := newHookFixture(t)
	f.startReplica()
	f.visit("2027-03-01T09:30:00Z")
	for _, job := range jobs.All(f.Manifest.Current()) {
		run, err := jobs.NewManualRun(job, "", true)
		servicetest.Must(t, err)
		result, err := jobs.Run(t.Context(), f.caller, f.Manifest.Current(), run, jobs.OnLeader(f.caller))
		servicetest.Must(t, err)
		testkit.Equal(t, result.Outcome.Text, "Done.")
		last := f.listed(job.Name).Last
		if last == nil || last.Turn != result.Turn || !last.Manual || last.Delivery != jobs.NotRequested {
			t.Errorf("the last run of %s is %+v", job, last)
		}
	}
	if next := f.listed("digest").Next; !next.Equal(at(t, "2027-03-01T10:00:00Z")) {
		t.Errorf("the next run is at %s", next)
	}
	f.hook("1", "at once")
	testkit.Equal(t, f.lastOf(3, "09:30").Text, "at once")
	testkit.Equal(t, f.lastOf(4, "10:00").Text, "Sum up.")
	testkit.Equal(t, f.listed("digest").Last.Manual, false)
}

func TestAManualRunReportsThatNoBridgeAnswers(t *testing.T) {
	t.Parallel()
	f := &fixture{Fixture: servicetest.WithManifest(t, withCooldown), t: t, ticks: make(chan time.Time)}
	f.Timing.DelayTimeout, f.Timing.StopTimeout = time.Millisecond, time.Millisecond
	f.now.Store(new(at(t, "2027-03-01T09:00:00Z")))
	caller := f.Connect(manifest.ConnectorREPL).Bus
	_, err := store.OpenConnectorStores(t.Context(), caller, manifest.ConnectorScheduler, nil)
	servicetest.Must(t, err)
	f.startReplica()
	f.set(*f.now.Load())
	run, err := jobs.NewManualRun(jobs.Ref{Kind: jobs.Schedule, Name: "digest"}, "", true)
	servicetest.Must(t, err)

	ctx, interrupt := context.WithTimeout(t.Context(), servicetest.Timeout)
	defer interrupt()
	_, err = jobs.Run(rpc.OnDelay(ctx, interrupt), caller, f.Manifest.Current(), run, jobs.OnLeader(caller))
	testkit.Equal(t, ctx.Err().Error(), context.Canceled.Error(), "the delay is reported before the timeout")
	testkit.Contains(t, fmt.Sprint(err), "the scheduler keeps the run")
}
