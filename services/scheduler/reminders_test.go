package scheduler

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/reminder"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/bridge"
)

const withAda = `name: clock
agents: {a: {}}
people: {ada: {telegram: 1}}
connectors: {telegram: {token: "${TOKEN}"}}
`

// A reminderFixture runs the real bridge, and a chat connector whose channel is the fixture itself.
type reminderFixture struct {
	*fixture
	reminders *store.Reminders
	chat      *store.ConnectorStores
	stopChat  func()
	// failure, unless it is nil, is the channel's answer to every message.
	failure atomic.Pointer[error]

	sentMu sync.Mutex
	sent   []string
}

func newReminderFixture(t *testing.T) *reminderFixture {
	t.Parallel()
	f := &reminderFixture{fixture: &fixture{
		Fixture: servicetest.WithManifest(t, withAda), t: t, ticks: make(chan time.Time),
	}}
	f.now.Store(new(at(t, "2027-01-01T08:00:00+01:00")))
	env, _ := f.Start(service.Bridge, bridge.Run)
	f.reminders = f.Store().Reminders
	var err error
	f.stores, err = store.OpenConnectorStores(t.Context(), env.Bus, manifest.ConnectorScheduler, nil)
	servicetest.Must(t, err)
	f.chat, err = store.OpenConnectorStores(t.Context(), env.Bus, manifest.ConnectorTelegram, nil)
	servicetest.Must(t, err)
	f.startChat()
	return f
}

func (f *reminderFixture) startChat() {
	_, f.stopChat = f.Start(manifest.ConnectorTelegram, func(ctx context.Context, env *service.Runtime) error {
		client, err := connector.Open(ctx, env)
		if err != nil {
			return err
		}
		return client.Run(ctx, testChannel{f, env})
	})
}

type testChannel struct {
	*reminderFixture
	env *service.Runtime
}

func (c testChannel) Listen(ctx context.Context, _ *connector.Inbox) error {
	c.env.Health.Ready()
	<-ctx.Done()
	return nil
}

func (testChannel) Address(chat string) string { return chat }

func (c testChannel) Parts(r connector.Reply) []connector.Part {
	return []connector.Part{func(context.Context) error {
		if failure := c.failure.Load(); failure != nil {
			return *failure
		}
		c.sentMu.Lock()
		defer c.sentMu.Unlock()
		c.sent = append(c.sent, r.Address+" "+strings.TrimSpace(markdown.Plain(r.TextWithButtons())))
		return nil
	}}
}

// add stores a text reminder of Ada's, which is first due at 09:00 on 1 January in Berlin.
func (f *reminderFixture) add(text, cron string) {
	f.t.Helper()
	_, err := reminder.Add(f.t.Context(), f.reminders, "ada", &pb.Reminder{
		Id: id.Hash(text), Text: text, Cron: cron, Timezone: "Europe/Berlin", Address: "topic",
		Next:   timestamppb.New(at(f.t, "2027-01-01T09:00:00+01:00")),
		Origin: &pb.ReminderOrigin{Connector: manifest.ConnectorTelegram, Sender: "1", Chats: []string{"-7"}},
	})
	servicetest.Must(f.t, err)
}

func (f *reminderFixture) stored() []*pb.Reminder {
	f.t.Helper()
	all, err := f.reminders.Of(f.t.Context(), "ada")
	servicetest.Must(f.t, err)
	return all
}

// reach sets the clock to each local time in January, such as "01T09:00", and lets the deliveries end.
func (f *reminderFixture) reach(times ...string) {
	for _, text := range times {
		f.visit("2027-01-" + text + ":00+01:00")
		servicetest.Eventually(f.t, "the deliveries to end", func() bool {
			open, err := f.chat.Receipts.Select(f.t.Context(), func(r *pb.Receipt) bool { return !r.Closed })
			return err == nil && len(open) == 0
		})
	}
}

// received checks the messages that the chat has had since the last check.
func (f *reminderFixture) received(want ...string) {
	f.t.Helper()
	f.sentMu.Lock()
	defer f.sentMu.Unlock()
	testkit.Equal(f.t, f.sent, want)
	f.sent = nil
}

func (f *reminderFixture) rewrite(yaml string) {
	file := filepath.Join(f.Root, manifest.FileName)
	servicetest.Must(f.t, os.WriteFile(file+".new", []byte(yaml), 0o600))
	servicetest.Must(f.t, os.Rename(file+".new", file))
}

func TestAReminderFiresOnceAsPlainText(t *testing.T) {
	f := newReminderFixture(t)
	stopFirst := f.startReplica()
	f.startReplica()
	const text = "/new **now**\n```send-buttons\nyes|Yes\n```"
	f.add(text, "")
	f.reach("01T08:59")
	f.received()
	f.reach("01T09:00")
	f.received("topic " + text)
	testkit.Equal(t, len(f.stored()), 0)

	// This is what a leader leaves if it dies between storing the run and removing the reminder.
	stopFirst()
	f.add(text, "")
	f.reach("01T09:01")
	f.received()
	testkit.Equal(t, len(f.stored()), 0)
}

func TestAfterDowntimeAReminderFiresOnceAndSaysSo(t *testing.T) {
	f := newReminderFixture(t)
	f.add("daily", "0 9 * * *")
	f.now.Store(new(at(t, "2027-01-04T10:00:00+01:00")))
	f.startReplica()
	f.reach("04T10:00")
	f.received("topic This reminder is late. It was due on Mon 2027-01-04 09:00 (Europe/Berlin). " +
		"3 earlier occurrences were missed.\n\ndaily")
	f.reach("05T08:59", "05T09:00")
	f.received("topic daily")
}

func TestAReminderWaitsForItsConnector(t *testing.T) {
	f := newReminderFixture(t)
	f.startReplica()
	f.add("daily", "0 9 * * *")
	f.reach("01T09:00")
	f.received("topic daily")
	f.stopChat()
	f.reach("02T09:00")
	f.startChat()
	f.reach("02T09:30")
	f.received("topic This reminder is late. It was due on Sat 2027-01-02 09:00 (Europe/Berlin).\n\ndaily")
}

func TestAReminderNeedsARouteAndEndsWithItsOwner(t *testing.T) {
	f := newReminderFixture(t)
	f.startReplica()
	f.add("daily", "0 9 * * *")
	f.rewrite(withAda + "routes: [{direct: true, agent: a}]\n")
	f.reach("01T09:00")
	f.received()
	f.rewrite(withAda)
	f.reach("02T09:00")
	f.received("topic daily")

	f.rewrite(strings.Replace(withAda, "ada:", "bob:", 1))
	f.reach("02T09:01")
	testkit.Equal(t, len(f.stored()), 0)
}

func TestAReminderEndsAfterThreeFailedDeliveriesInARow(t *testing.T) {
	f := newReminderFixture(t)
	f.startReplica()
	f.add("weekly", "0 9 1-4,11 * *")
	blocked := connector.Permanent(os.ErrPermission)
	f.failure.Store(&blocked)
	f.reach("01T09:00")
	f.failure.Store(nil)
	f.reach("02T09:00")
	f.received("topic weekly")
	f.failure.Store(&blocked)
	f.reach("03T09:00", "04T09:00", "11T09:00")
	testkit.Equal(t, f.stored()[0].FailedDeliveries, 2)
	// The scheduler asks before the receipt expires, although the next occurrence is weeks away.
	f.reach("14T09:00")
	testkit.Equal(t, len(f.stored()), 0)
	f.logged("ended a reminder, because its deliveries keep failing")
}

func TestOccurrencesDoNotPileUpWhileAChatIsDown(t *testing.T) {
	f := newReminderFixture(t)
	f.startReplica()
	f.add("often", "*/15 * * * *")
	f.failure.Store(&os.ErrDeadlineExceeded)
	f.visit("2027-01-01T09:00:00+01:00", "2027-01-01T09:15:00+01:00", "2027-01-01T09:30:00+01:00")
	f.failure.Store(nil)
	f.reach("01T09:31")
	f.received("topic often")
	f.reach("01T09:45")
	f.received("topic often")
}

func TestAReminderThatItsChannelDelayedIsFollowedByANotice(t *testing.T) {
	f := newReminderFixture(t)
	f.startReplica()
	f.add("once", "")
	f.failure.Store(&os.ErrDeadlineExceeded)
	f.visit("2027-01-01T09:00:00+01:00")
	f.stopChat()
	// The connector reads the real clock, so the test makes its receipt an hour older.
	open, err := f.chat.Receipts.Select(t.Context(), func(r *pb.Receipt) bool { return !r.Closed })
	servicetest.Must(t, err)
	testkit.Equal(t, len(open), 1)
	open[0].Record.Received = timestamppb.New(time.Now().Add(-time.Hour))
	servicetest.Must(t, f.chat.Receipts.Set(t.Context(), open[0].Key, open[0].Record))
	f.failure.Store(nil)
	f.startChat()
	f.reach("01T10:00")
	f.received("topic once", "topic That reminder was late, because I could not send it sooner. "+
		"It was due on Fri 2027-01-01 09:00 (Europe/Berlin).")
}

func TestARejectedManifestDelaysAReminderAndDoesNotEndIt(t *testing.T) {
	for name, mistake := range map[string]string{
		"the person is hidden": "people: []",
		"the id is misspelt":   "people: {ada: {telegarm: 1}}\nroutes: 7",
		// A scheduler in its own process ignores these unknown keys, and the bridge rejects them.
		"only the id is misspelt":        "people: {ada: {telegarm: 1}}",
		"the person is indented too far": "people:\n  bob:\n    telegram: 2\n    ada: {telegram: 1}",
	} {
		t.Run(name, func(t *testing.T) {
			f := newReminderFixture(t)
			var err error
			f.Manifest, err = manifest.OpenFor(manifest.ConnectorScheduler, f.Root, f.Process.Log)
			servicetest.Must(t, err)
			f.startReplica()
			f.add("once", "")
			f.rewrite(strings.Replace(withAda, "people: {ada: {telegram: 1}}", mistake, 1))
			f.reach("01T08:59", "01T09:00")
			f.received()
			f.rewrite(withAda)
			f.reach("01T09:01")
			f.received("topic once")
		})
	}
}

func TestAReminderEndsWithItsConnectorOnlyIfThatIsRemovedAndNoLongerRuns(t *testing.T) {
	f := newReminderFixture(t)
	// This scheduler starts without the connector, as one does that has run since before the connector was added.
	withoutConnector, _, _ := strings.Cut(withAda, "connectors:")
	f.rewrite(withoutConnector)
	var err error
	f.Manifest, err = manifest.Open(f.Root, f.Process.Log)
	servicetest.Must(t, err)
	f.startReplica()
	f.rewrite(withAda)
	f.add("daily", "0 9 * * *")
	f.reach("01T09:00")
	f.received("topic daily")

	f.stopChat()
	f.reach("02T09:00")
	testkit.Equal(t, len(f.stored()), 1, "reminders while the file lists the connector")
	f.rewrite(withoutConnector + "routes: 7\n")
	f.reach("02T09:01")
	testkit.Equal(t, len(f.stored()), 1, "reminders while the file is invalid")

	f.rewrite(withoutConnector)
	f.startChat()
	f.reach("02T09:30")
	f.received("topic This reminder is late. It was due on Sat 2027-01-02 09:00 (Europe/Berlin).\n\ndaily")
	f.stopChat()
	f.reach("03T09:00")
	testkit.Equal(t, len(f.stored()), 0, "reminders once the connector is removed and has stopped")
}

func TestATasksReplySaysWhenItIsLate(t *testing.T) {
	t.Parallel()
	due := at(t, "2027-01-01T09:00:00Z")
	to := address{Reminder: &reminderAddress{Task: true, Due: due, Fired: due, Timezone: "UTC"}}
	sent := func(text string, after time.Duration) string {
		reply := connector.Reply{Outcome: &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Text: text}}
		return reminderDelivery(reply, to, due.Add(after)).Outcome.Text
	}
	testkit.Equal(t, sent("done", 5*time.Minute), "done")
	testkit.Contains(t, sent("done", 3*time.Hour), "This reminder is late.", "done")
	testkit.Equal(t, sent("", 3*time.Hour), "", "a late reply that has nothing to say")
}
