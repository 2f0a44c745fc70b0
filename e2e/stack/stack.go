// Package stack runs a workspace as it is deployed: a process per service,
// against real nats-server processes on loopback. Every process can be killed,
// frozen and started again, and all of them end with the test.
package stack

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/trace/noop"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/embedded"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A Kind is a kind of process. A service's is the end of its binary's name.
type Kind string

// The kinds of process.
const (
	NATS       Kind = "nats"
	Telegram   Kind = "connector-telegram"
	HTTP       Kind = "connector-http"
	Bridge     Kind = "bridge"
	Turnrunner Kind = "turnrunner"
	Executor   Kind = "executor"
	Scheduler  Kind = "scheduler"
	// Serve is `openstation serve`. It uses its embedded server in a stack that has no nodes.
	Serve Kind = "serve"
)

// A Stack is a workspace's processes.
type Stack struct {
	// URL lists every NATS node, with the password.
	URL string
	// Members are in the order in which they were added, NATS first.
	Members []*Member

	t         testing.TB
	workspace *harness.Workspace
	options   Options
	// nodes holds the addresses on which the nodes take clients.
	nodes    []string
	password string
	// serveState is the state folder of the Serve member, and embedded is its server once the test has joined it.
	serveState string
	embedded   *embedded.Server
}

// Options prepare a stack for faults of the network and of disks.
type Options struct {
	// Proxies gives each service a [Proxy], through which it reaches the nodes.
	Proxies bool
	// Disks gives each node, executor and Serve a [Disk] for its data. The user must be able to mount one.
	Disks bool
}

// New starts NATS on that many nodes and a process for each service given, and
// returns once they are ready. It points the workspace's commands at NATS too.
func New(t testing.TB, w *harness.Workspace, nodes int, services ...Kind) *Stack {
	t.Helper()
	return Options{}.New(t, w, nodes, services...)
}

// New is the function [New] with these options.
func (o Options) New(t testing.TB, w *harness.Workspace, nodes int, services ...Kind) *Stack {
	t.Helper()
	s := &Stack{t: t, workspace: w, options: o}
	if nodes > 0 {
		s.startNATS(nodes)
		w.Setenv(bus.EnvURL, s.URL)
	}
	for _, kind := range services {
		s.Add(kind)
	}
	s.AwaitReady()
	return s
}

// Add starts one more process of a service, and does not wait for it. Each
// time it starts it has an empty state folder, except that Serve keeps its own.
func (s *Stack) Add(kind Kind) *Member {
	s.t.Helper()
	m, env, dir := &Member{Kind: kind}, []string{service.EnvAdminAddr + "=127.0.0.1:0"}, s.t.TempDir()
	if kind == Executor || kind == Serve {
		m.Disk, dir = s.newDisk()
	}
	if s.options.Proxies && len(s.nodes) > 0 {
		m.Proxy = NewProxy(s.t, s.nodes...)
		env = append(env, bus.EnvURL+"="+s.urlOf(m.Proxy.Addresses))
	}
	command := []string{"openstation-" + string(kind), s.workspace.Dir}
	if kind == Serve {
		command, s.serveState = []string{"openstation", "serve", s.workspace.Dir}, dir
	}
	return s.add(m, func() *harness.Process {
		state := dir
		if kind != Serve {
			var err error
			state, err = os.MkdirTemp(dir, "state")
			servicetest.Must(s.t, err)
		}
		cmd := s.workspace.Command(command[0], command[1:]...)
		cmd.Env = slices.Concat(cmd.Env, env, []string{"OPENSTATION_STATE_DIR=" + state})
		return harness.Start(s.t, cmd)
	})
}

func (s *Stack) add(m *Member, start func() *harness.Process) *Member {
	m.start = start
	m.Start()
	s.Members = append(s.Members, m)
	return m
}

// newDisk returns a folder for a member's data. The disk is nil unless the options ask for disks.
func (s *Stack) newDisk() (_ *Disk, dir string) {
	if !s.options.Disks {
		return nil, s.t.TempDir()
	}
	disk, err := MountDisk(s.t)
	servicetest.Must(s.t, err)
	return disk, disk.Dir
}

// All returns the members of a kind.
func (s *Stack) All(kind Kind) []*Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(m *Member) bool { return m.Kind != kind })
}

// First returns the earliest member of a kind.
func (s *Stack) First(kind Kind) *Member { return s.All(kind)[0] }

// AwaitReady waits until every member is ready.
func (s *Stack) AwaitReady() {
	s.t.Helper()
	for _, m := range s.Members {
		m.AwaitReady()
	}
}

// Connect gives the test a connection of its own. In a stack with no nodes, the test then hosts the
// embedded server as soon as Serve ends.
func (s *Stack) Connect() *bus.Bus {
	s.t.Helper()
	m, err := manifest.Load(s.workspace.Dir)
	servicetest.Must(s.t, err)
	server, log := bus.Server{URL: s.URL}, slog.New(slog.DiscardHandler)
	if len(s.nodes) == 0 {
		if s.embedded == nil {
			s.embedded, err = embedded.Open(filepath.Join(s.serveState, m.Name), log)
			servicetest.Must(s.t, err)
			s.t.Cleanup(func() { servicetest.Must(s.t, s.embedded.Close()) })
		}
		server = s.embedded.Bus()
	}
	b, err := bus.Connect(s.t.Context(), server, m.Name, "test", log, noop.Tracer{})
	servicetest.Must(s.t, err)
	s.t.Cleanup(b.Close)
	return b
}

// Store opens the services' stores on a new connection.
func (s *Stack) Store() *store.Store {
	s.t.Helper()
	stores, err := store.Open(s.t.Context(), s.Connect())
	servicetest.Must(s.t, err)
	return stores
}
