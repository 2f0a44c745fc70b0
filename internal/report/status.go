// Package report tells the operator what a workspace is doing, and what it
// has cost.
package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/permit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// presenceTimeout is how long ReadStatus waits for the live services to answer.
const presenceTimeout = time.Second

// Status is what a workspace is doing now.
type Status struct {
	Workspace string    `json:"workspace"`
	Services  []Service `json:"services"`
	Running   []Turn    `json:"running"`
	// Waiting is in order of arrival.
	Waiting []Turn `json:"waiting"`
	// QueuedRuns counts the background runs that wait in the scheduler. They are not in Waiting.
	QueuedRuns int `json:"queued_runs"`
	// WaitingApprovals counts the open approval requests. Their turns are in neither Running nor Waiting.
	WaitingApprovals int     `json:"waiting_approvals"`
	Storage          Storage `json:"storage"`
	// Problems leaves out those of the files and of MCP servers, which have fields of their own.
	Problems []Problem `json:"problems"`
	FileProblems
}

// A Service is one live instance.
type Service struct {
	Name     string `json:"name"`
	Instance string `json:"instance"`
	Version  string `json:"version"`
	// State is "ready", "standby", "draining" or "not_ready".
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	// Executor is nil for any other service.
	Executor *Executor `json:"executor,omitempty"`
}

// Executor counts an executor's turns and its processes.
type Executor struct {
	Slots   int `json:"slots"`
	Running int `json:"running"`
	Warm    int `json:"warm"`
	Spares  int `json:"spares"`
	// FailedMCPServers names the servers that its processes could not connect to.
	FailedMCPServers []string `json:"failed_mcp_servers,omitempty"`
}

// A Turn holds a permit or waits for one.
type Turn struct {
	ID         string `json:"id"`
	Agent      string `json:"agent"`
	Background bool   `json:"background"`
}

// ReadStatus asks the live services, and reads the stores. What it cannot read becomes one of the
// status's problems.
func ReadStatus(ctx context.Context, b *bus.Bus, w service.Workspace) *Status {
	return ReadStatusFrom(ctx, b, nil, w)
}

// ReadStatusFrom is [ReadStatus] for a caller that reads repeatedly, and keeps the stores open. If stores is nil,
// it opens them only when they are in use, because opening them creates those that are missing.
func ReadStatusFrom(ctx context.Context, b *bus.Bus, stores *store.Store, w service.Workspace) *Status {
	s := &Status{
		Workspace: b.Namespace, Services: []Service{}, Running: []Turn{}, Waiting: []Turn{}, Problems: []Problem{},
	}
	m := w.Manifest.Current()
	live := gatherPresence(ctx, b, m)
	for _, presence := range live {
		s.Services = append(s.Services, describe(presence))
		s.addFileProblems(presence.ManifestProblems, presence.GateProblems)
		s.QueuedRuns += int(presence.QueuedRuns)
	}

	ctx, cancel := context.WithTimeoutCause(ctx, storeTimeout, fmt.Errorf("no answer in %s", storeTimeout))
	defer cancel()
	var err error
	s.Storage, err = readStorage(ctx, b, w.Server)
	if err == nil && stores == nil && (len(live) > 0 || s.Storage.hasApprovals()) {
		stores, err = store.Open(ctx, b)
	}
	// Without a live service, any ticket in the pool is left over from a crash.
	if err == nil && len(live) > 0 {
		err = s.readTurns(ctx, stores)
	}
	if err == nil && s.Storage.hasApprovals() {
		err = s.countApprovals(ctx, b, stores)
	}
	if err == nil && len(live) > 0 {
		err = s.checkReminders(ctx, stores, m, live)
	}
	if err != nil {
		s.addProblem(NATS, "the stores cannot be read: "+err.Error(), "read the NATS server's log")
	}
	s.checkServer(b, w.Server)
	s.checkServices(m, live)
	return s
}

// gatherPresence returns the live services, sorted by name and instance. If some seem absent it asks
// once more, so that a service which is only slow is not reported.
func gatherPresence(ctx context.Context, b *bus.Bus, m *manifest.Manifest) []*pb.Presence {
	live := slices.Collect(rpc.Presence.Gather(ctx, b, &pb.Ack{}, presenceTimeout))
	if len(absentServices(m, live)) > 0 {
		live = slices.AppendSeq(live, rpc.Presence.Gather(ctx, b, &pb.Ack{}, presenceTimeout))
	}
	slices.SortFunc(live, func(a, b *pb.Presence) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Instance, b.Instance))
	})
	return slices.CompactFunc(live, func(a, b *pb.Presence) bool { return a.Instance == b.Instance })
}

func (s *Status) readTurns(ctx context.Context, stores *store.Store) error {
	pool, err := permit.Read(ctx, stores)
	for _, ticket := range pool.GetTickets() {
		turn := Turn{ID: ticket.Turn, Agent: ticket.Agent, Background: ticket.Background}
		if ticket.Running {
			s.Running = append(s.Running, turn)
		} else {
			s.Waiting = append(s.Waiting, turn)
		}
	}
	return err
}

func describe(p *pb.Presence) Service {
	s := Service{Name: p.Service, Instance: p.Instance, Version: p.Version, State: "ready", Problem: p.Problem}
	switch {
	case p.Capacity.GetDraining():
		s.State = "draining"
	case p.Problem != "":
		s.State = "not_ready"
	case p.Standby:
		s.State = "standby"
	}
	if c := p.Capacity; c != nil {
		s.Executor = &Executor{Slots: int(c.Slots), Running: int(c.Running), Warm: len(c.Warm), Spares: int(c.Spares),
			FailedMCPServers: c.FailedMcpServers}
	}
	return s
}

// Print writes the status for a person to read.
func (s *Status) Print(w io.Writer) error {
	s.printFileProblems(w)
	s.printProblems(w)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(s.Services) == 0 {
		fmt.Fprintf(table, "Nothing is running for %s. Start it with `openstation serve`.\n", s.Workspace)
	} else {
		s.printServices(table)
	}
	if s.WaitingApprovals > 0 {
		fmt.Fprintf(table, "Approval requests: %d waiting, which `openstation approvals` lists\n", s.WaitingApprovals)
	}
	fmt.Fprintf(table, "\nStorage: %s\n", s.Storage.Summary())
	s.Storage.PrintStores(table)
	return table.Flush()
}

// printServices writes the services and their turns to a table.
func (s *Status) printServices(table io.Writer) {
	fmt.Fprintln(table, "SERVICE\tINSTANCE\tVERSION\tSTATE")
	for _, service := range s.Services {
		state := strings.ReplaceAll(service.State, "_", " ")
		if service.Problem != "" {
			state += fmt.Sprintf(": %q", service.Problem)
		}
		if e := service.Executor; e != nil {
			state += fmt.Sprintf(", %d of %d slots busy, %d warm, %d spare", e.Running, e.Slots, e.Warm, e.Spares)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", service.Name, service.Instance, service.Version, state)
	}
	s.printFailedMCPServers(table)
	fmt.Fprintf(table, "\nTurns: %d running, %d waiting\n", len(s.Running), len(s.Waiting))
	if s.QueuedRuns > 0 {
		fmt.Fprintf(table, "More background runs that wait in the scheduler: %d\n", s.QueuedRuns)
	}
	list := func(state string, turns []Turn) {
		for _, turn := range turns {
			agent := turn.Agent
			if turn.Background {
				agent += " (background)"
			}
			fmt.Fprintf(table, "  %s\t%s\t%s\n", state, id.Short(turn.ID), agent)
		}
	}
	list("running", s.Running)
	list("waiting", s.Waiting)
}

// printFailedMCPServers writes a line for each server that an executor cannot reach.
func (s *Status) printFailedMCPServers(w io.Writer) {
	separator := "\n"
	for _, service := range s.Services {
		if service.Executor == nil {
			continue
		}
		for _, server := range service.Executor.FailedMCPServers {
			fmt.Fprintf(w, "%sMCP server %q failed on executor %s. The log says why, and the next turn tries it again.\n",
				separator, server, service.Instance)
			separator = ""
		}
	}
}
