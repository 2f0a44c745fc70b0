package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/diagnosis"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A ProblemKind lets a program tell problems apart.
type ProblemKind string

// The kinds of problem.
const (
	Absent             ProblemKind = "absent"
	NotReady           ProblemKind = "not_ready"
	StartingOrStopping ProblemKind = "starting_or_stopping"
	NoCredentials      ProblemKind = "no_credentials"
	Delivery           ProblemKind = "delivery"
	NATS               ProblemKind = "nats"
)

// A Problem is something that keeps messages from being answered.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	Text string      `json:"text"`
	Fix  string      `json:"fix"`
}

// Healthy reports whether nothing at all is wrong.
func (s *Status) Healthy() bool {
	failedServer := func(live Service) bool { return live.Executor != nil && len(live.Executor.FailedMCPServers) > 0 }
	return len(s.Problems)+len(s.Manifest)+len(s.Gates) == 0 && !slices.ContainsFunc(s.Services, failedServer)
}

// addProblem ignores a problem that another replica has already reported.
func (s *Status) addProblem(kind ProblemKind, text, fix string) {
	if problem := (Problem{kind, text, fix}); !slices.Contains(s.Problems, problem) {
		s.Problems = append(s.Problems, problem)
	}
}

// absentServices returns the services that the manifest needs, and that have no live instance.
func absentServices(m *manifest.Manifest, live []*pb.Presence) []string {
	connectors := m.Configured()
	needed := append([]string{service.Bridge, service.Turnrunner, service.Executor}, connectors...)
	return slices.DeleteFunc(needed, func(name string) bool {
		return slices.ContainsFunc(live, func(p *pb.Presence) bool {
			// A tagged executor runs the turns of one `ask` or `dev`, and none of a connector's.
			return p.Service == name && (p.Capacity.GetTag() == "" || len(connectors) == 0)
		})
	})
}

// checkServices adds the problems that the services report, and the services that are absent.
func (s *Status) checkServices(m *manifest.Manifest, live []*pb.Presence) {
	for _, name := range absentServices(m, live) {
		s.addProblem(Absent, fmt.Sprintf("no %s service is running", name), "start it, or run `openstation serve`")
	}
	unready := map[string][]string{} // by reason, because a full disk affects every service alike
	for _, p := range live {
		if p.Problem != "" && !isHarmlessStartOrStop(p, live) && !slices.Contains(unready[p.Problem], p.Service) {
			unready[p.Problem] = append(unready[p.Problem], p.Service)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(unready)) {
		text := fmt.Sprintf("%s not ready: %s", strings.Join(unready[reason], ", "), reason)
		if reason == service.Starting || reason == service.Stopping {
			s.addProblem(StartingOrStopping, text, "wait, and read the service's log if this lasts")
		} else {
			s.addProblem(NotReady, text, "remove that cause. The service keeps retrying, and its log has the details")
		}
	}
	for _, p := range live {
		if p.NoCredentials {
			s.addProblem(NoCredentials, "executor "+p.Instance+" has no key, token or login for Claude",
				diagnosis.AddCredentials+", where that executor runs")
		}
		for _, failure := range p.DeliveryFailures {
			s.addProblem(Delivery, describeFailure(m, p.Service, failure),
				"check that the connector is up, and that it may post in that chat")
		}
	}
}

// isHarmlessStartOrStop reports whether a service is starting or stopping while another instance does
// its work. A tagged executor does not count as one, because it runs only one client's turns.
func isHarmlessStartOrStop(p *pb.Presence, live []*pb.Presence) bool {
	if p.Problem != service.Starting && p.Problem != service.Stopping {
		return false
	}
	return slices.ContainsFunc(live, func(other *pb.Presence) bool {
		return other.Service == p.Service && other.Problem == "" && other.Capacity.GetTag() == ""
	})
}

func describeFailure(m *manifest.Manifest, connector string, failure *pb.DeliveryFailure) string {
	if failure.Job != "" {
		return fmt.Sprintf("replies of %s are not delivered: %s", failure.Job, failure.Error)
	}
	chat := fmt.Sprintf("%s chat %s", connector, failure.Chat)
	if jobs := jobsDeliveringTo(m, manifest.Destination{Connector: connector, Chat: failure.Chat}); len(jobs) > 0 {
		chat += " (" + strings.Join(jobs, ", ") + ")"
	}
	return fmt.Sprintf("replies to %s are not delivered: %s", chat, failure.Error)
}

func jobsDeliveringTo(m *manifest.Manifest, chat manifest.Destination) (jobs []string) {
	add := func(name string, job manifest.Job) {
		if job.Deliver != nil && *job.Deliver == chat {
			jobs = append(jobs, name)
		}
	}
	for name, schedule := range m.Schedules {
		add("schedule "+name, schedule.Job)
	}
	for name, trigger := range m.Triggers {
		add("trigger "+name, trigger.Job)
	}
	slices.Sort(jobs)
	return jobs
}

// checkServer adds the problems of NATS that no service has to be running for.
func (s *Status) checkServer(b *bus.Bus, server bus.Server) {
	if err := server.CheckDisk(); err != nil {
		s.addProblem(NATS, err.Error(), "make room on that disk. Running services then resume by themselves")
	} else if free := s.Storage.FreeBytes; free != nil && *free < bus.MinFreeDisk {
		s.addProblem(NATS, "NATS has under 1 MiB of storage left",
			"raise the account's max_file, or the server's max_file_store")
	}
	if limit := b.MaxPayload(); limit < bus.MinPayload {
		s.addProblem(NATS,
			fmt.Sprintf("max_payload is %s, so long messages and replies fail", FormatBytes(uint64(limit))),
			"set `max_payload: 1MB` or more on every NATS server, which is their default")
	}
}

func (s *Status) printProblems(w io.Writer) {
	problems := s.Problems
	if len(s.Services) == 0 { // One line then says that nothing is running.
		problems = slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.Kind == Absent })
	}
	for _, problem := range problems {
		// A problem can quote a remote server, whose control characters must not reach the terminal.
		fmt.Fprintf(w, "Problem: %s\n    fix: %s\n", printable(problem.Text), problem.Fix)
	}
	if len(problems) > 0 {
		fmt.Fprintln(w)
	}
}
