package executor_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/bridge"
	"github.com/openstation-dev/openstation/services/executor"
	"github.com/openstation-dev/openstation/services/turnrunner"
)

const (
	gateFile = ".claude/settings.notes.json"
	// The senders' Telegram ids.
	ada, bob = "1", "2"

	baseManifest = `name: test
people: {ada: {telegram: 1}, bob: {telegram: 2}}
connectors: {telegram: {token: "${TELEGRAM_BOT_TOKEN}"}}
`
)

func TestMain(m *testing.M) { testkit.CheckLeaks(m) }

var must, eventually = servicetest.Must, servicetest.Eventually

// setup describes a station. Its zero value has one agent with an empty gate.
type setup struct {
	script    *scripted.Script // for the real claude; nil runs the fake claude
	agent     string           // the agent's entry in the manifest
	manifest  string           // more of the manifest
	files     map[string]string
	variables []string
	options   executor.Options
	spares    bool
}

// A station is the real pipeline, with a test in the place of the connector.
type station struct {
	*servicetest.Fixture
	*node
	t       *testing.T
	setup   setup
	model   *scripted.Server
	chat    *connector.Client
	journal string
	// stopRouting stops the bridge and the turnrunner.
	stopRouting func()
	// panicTrigger holds the start of the log message at which an executor panics.
	panicTrigger atomic.Pointer[string]
}

// A node is one executor.
type node struct {
	env      *service.Runtime
	cacheDir string
	registry *prometheus.Registry
	stop     func()
}

func start(t *testing.T, given setup) *station {
	t.Helper()
	s := prepare(t, given)
	s.startRouting()
	s.node = s.addExecutor()
	s.openChat()
	return s
}

func (s *station) openChat() {
	s.t.Helper()
	var err error
	s.chat, err = connector.Open(s.t.Context(), s.Connect(manifest.ConnectorTelegram))
	must(s.t, err)
}

func (s *station) startRouting() {
	_, stopBridge := s.Start(service.Bridge, bridge.Run)
	_, stopTurnrunner := s.Start(service.Turnrunner, turnrunner.Run)
	s.stopRouting = func() {
		stopBridge()
		stopTurnrunner()
	}
}

func (s *station) restartRouting() {
	s.stopRouting()
	s.startRouting()
}

// prepare makes the workspace and its NATS server, and starts no service.
func prepare(t *testing.T, given setup) *station {
	t.Helper()
	s := &station{t: t, setup: given, journal: filepath.Join(t.TempDir(), "journal")}
	files := map[string]string{
		manifest.FileName: baseManifest + "agents: {notes: {" + given.agent + "}}\n" + given.manifest,
		gateFile:          `{}`,
	}
	maps.Copy(files, given.files)
	s.model = claudetest.Model(t, *cmp.Or(given.script, new(scripted.Echo())))
	binary := claudetest.Binary(t)
	if given.script == nil {
		binary = claudetest.Fake(t)
	}
	s.Fixture = servicetest.New(t, claudetest.Workspace(t, files), slices.Concat(claudetest.Environ(t, s.model),
		[]string{"OPENSTATION_CLAUDE=" + binary, "FAKE_CLAUDE_JOURNAL=" + s.journal, "TELEGRAM_BOT_TOKEN=canary"},
		given.variables)...)
	return s
}

// addExecutor starts an executor with an empty disk.
func (s *station) addExecutor() *node {
	s.t.Helper()
	n := &node{cacheDir: filepath.Join(s.t.TempDir(), "state", "test", "executor"), registry: prometheus.NewRegistry()}
	options := s.setup.options
	options.CacheDir, options.NoSpares = n.cacheDir, !s.setup.spares
	n.env, n.stop = s.Start(service.Executor, func(ctx context.Context, env *service.Runtime) error {
		env.Metrics = n.registry
		env.Log = slog.New(panickingLog{env.Log.Handler(), &s.panicTrigger})
		return executor.Run(ctx, env, options)
	})
	return n
}

func (s *station) replaceExecutor() {
	s.stop()
	s.node = s.addExecutor()
}

func script(rules ...scripted.Rule) *scripted.Script {
	return new(scripted.New(append(rules, scripted.Otherwise(scripted.Say("echo: "+scripted.Text)))...))
}

func eachKind(t *testing.T, test func(t *testing.T, options executor.Options)) {
	for _, kind := range []manifest.ExecutorKind{manifest.Resident, manifest.Oneshot} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, executor.Options{Kind: kind})
		})
	}
}

// dm is a message from ada, alone with the agent in the named conversation.
func dm(conversation, text string) *pb.Envelope {
	return &pb.Envelope{
		Key: id.Random(), Conversation: conversation, Chats: []string{conversation},
		Direct: true, Attended: true, Sender: &pb.Sender{Id: ada, Name: "Ada"}, Text: text,
	}
}

func inGroup(sender, text string) *pb.Envelope {
	e := dm("group", text)
	e.Direct, e.Sender.Id = false, sender
	return e
}

// A pending turn is one that a test watches while it runs.
type pending struct {
	t        *testing.T
	id, key  string
	progress chan *pb.Progress
	done     chan *pb.Outcome
}

func (s *station) send(e *pb.Envelope) *pending {
	p := &pending{
		t: s.t, id: string(s.chat.TurnID(e.Key)), key: e.Key,
		progress: make(chan *pb.Progress, 4096), done: make(chan *pb.Outcome, 1),
	}
	go func() {
		outcome, _ := s.chat.Ask(s.t.Context(), e, func(progress *pb.Progress) { p.progress <- progress })
		p.done <- outcome
		close(p.progress)
	}()
	return p
}

// await returns the next progress that matches.
func (p *pending) await(what string, matches func(*pb.Progress) bool) *pb.Progress {
	p.t.Helper()
	for {
		if progress := servicetest.Receive(p.t, what, p.progress); progress == nil {
			p.t.Fatalf("the turn ended with no sign of %s: %v", what, <-p.done)
		} else if matches(progress) {
			return progress
		}
	}
}

// ends waits for the outcome, which must have this status and contain text.
func (p *pending) ends(status pb.Status, text string) *pb.Outcome {
	p.t.Helper()
	outcome := servicetest.Receive(p.t, "the outcome", p.done)
	if outcome.GetStatus() != status || !strings.Contains(outcome.Text, text) {
		p.t.Fatalf("got %.2000v, want %v with %q", outcome, status, text)
	}
	return outcome
}

func (p *pending) answered(text string) *pb.Outcome {
	p.t.Helper()
	return p.ends(pb.Status_STATUS_ANSWERED, text)
}

// say sends a DM in the usual conversation, and wants an answer that contains want.
func (s *station) say(text, want string) *pb.Outcome {
	s.t.Helper()
	return s.send(dm("dm", text)).answered(want)
}

// metric returns the value of the series whose only label, if any, has that value.
func (n *node) metric(name, label string) float64 {
	families, _ := n.registry.Gather()
	for _, family := range families {
		for _, series := range family.Metric {
			if family.GetName() == name && (len(series.Label) == 0 || series.Label[0].GetValue() == label) {
				return series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return 0
}

// starts says how many turns began in each kind of process.
func (n *node) starts() string {
	count := func(start string) float64 { return n.metric("openstation_executor_starts_total", start) }
	return fmt.Sprintf("warm=%v spare=%v cold=%v", count("warm"), count("spare"), count("cold"))
}

// awaitCapacity waits for an announcement that matches.
func (s *station) awaitCapacity(what string, matches func(*pb.Capacity) bool) {
	s.t.Helper()
	seen := make(chan bool, 1)
	stop, err := rpc.Capacity.Listen(s.env.Bus, func(capacity *pb.Capacity) *pb.Ack {
		if matches(capacity) && len(seen) == 0 {
			seen <- true
		}
		return nil
	})
	must(s.t, err)
	defer stop()
	must(s.t, rpc.RequestCapacity.Broadcast(s.env.Bus, &pb.Ack{}))
	servicetest.Receive(s.t, what, seen)
}

func (s *station) write(name, content string) {
	s.t.Helper()
	must(s.t, os.WriteFile(filepath.Join(s.Root, name), []byte(content), 0o600))
}

func (s *station) exists(name string) bool {
	_, err := os.Stat(filepath.Join(s.Root, name))
	return err == nil
}

// logged wants a line of the log that has all the parts.
func (s *station) logged(parts ...string) {
	s.t.Helper()
	for line := range strings.Lines(s.Log()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			return
		}
	}
	s.t.Errorf("no line of the log has all of %q", parts)
}

// awaitPIDs waits for a file that lists processes.
func awaitPIDs(t *testing.T, file string) (pids []int) {
	t.Helper()
	eventually(t, file, func() bool {
		content, _ := os.ReadFile(file)
		for line := range strings.Lines(string(content)) {
			pid, err := strconv.Atoi(strings.TrimSpace(line))
			must(t, err)
			pids = append(pids, pid)
		}
		return len(pids) > 0
	})
	return pids
}

func awaitGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprint("the end of process ", pid), func() bool {
			state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
			return len(state) == 0 || strings.Contains(string(state), "Z")
		})
	}
}

func conversationID(name string) string {
	return string(id.ForConversation(manifest.ConnectorTelegram, name))
}

func argumentsOf(t *testing.T, pid string) string {
	t.Helper()
	arguments, err := exec.Command("ps", "-ww", "-o", "args=", "-p", pid).Output()
	must(t, err)
	return string(arguments)
}
