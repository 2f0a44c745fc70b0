package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/report"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/permit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func (c *console) overviewRoutes() []route {
	return []route{{pattern: "GET /{$}", access: signedIn, page: c.overviewPage}}
}

// overviewView holds only what its viewer may see.
type overviewView struct {
	Admin bool
	// Known is false until the services have answered.
	Known, Healthy   bool
	Running, Waiting int
	Turns            []activeTurn
	Requests         []waitingRequest
	Today            store.Spend

	// The following are for admins.
	Concurrency int
	Problems    []report.Problem
	Status      *report.Status
}

type activeTurn struct {
	ID, Agent, From string
	Running         bool
}

type waitingRequest struct {
	ID, Agent, Tool, From string
	Expires               time.Time
	// Yours is set if the viewer can answer the request.
	Yours bool
	// Turn is set if the viewer may open the request's turn.
	Turn string
}

func (c *console) overviewPage(r *request) (p page, err error) {
	view := overviewView{Admin: r.viewer.Admin}
	p = page{template: "overview", title: "Overview", section: "/", data: &view, regions: []string{"overview"}}
	if status := c.latestStatus(); status == nil {
		p.interval = refreshInterval / 4
	} else {
		view.Known, view.Healthy = true, status.Healthy()
		if view.Admin {
			view.Status, view.Problems = status, problemsOf(status)
		}
	}
	if view.Admin {
		view.Concurrency = r.manifest.Limits.Concurrency
	}
	if err := c.addActiveTurns(r, &view); err != nil {
		return p, err
	}
	if view.Requests, err = c.waitingRequests(r); err != nil {
		return p, err
	}
	view.Today, err = c.spentToday(r.Context(), r.viewer)
	return p, err
}

// problemsOf lists everything that makes a status unhealthy.
func problemsOf(status *report.Status) []report.Problem {
	problems := slices.Clone(status.Problems)
	for _, text := range status.Manifest {
		problems = append(problems, report.Problem{
			Text: "The manifest is rejected, so the services keep the last valid one. " + text,
		})
	}
	for _, text := range status.Gates {
		problems = append(problems, report.Problem{
			Text: "A gate is stale or invalid, so its agent's turns are refused. " + text,
		})
	}
	for _, s := range status.Services {
		if s.Executor != nil && len(s.Executor.FailedMCPServers) > 0 {
			problems = append(problems, report.Problem{
				Text: "Executor " + s.Instance + " cannot connect to these MCP servers: " +
					strings.Join(s.Executor.FailedMCPServers, ", "),
				Fix: "check their entries in .mcp.json, and that they run",
			})
		}
	}
	return problems
}

func (c *console) addActiveTurns(r *request, view *overviewView) error {
	pool, err := permit.Read(r.Context(), c.stores)
	for _, ticket := range pool.GetTickets() {
		person := personOfTicket(r.manifest, ticket)
		if !r.viewer.Sees(person) {
			continue
		}
		turn := activeTurn{ID: ticket.Turn, Agent: ticket.Agent, Running: ticket.Running, From: person}
		if ticket.Background {
			turn.From = cmp.Or(person, "a job")
		}
		turn.From = cmp.Or(turn.From, "an unlisted sender")
		view.Turns = append(view.Turns, turn)
		if ticket.Running {
			view.Running++
		} else {
			view.Waiting++
		}
	}
	return err
}

// personOfTicket returns the person whose turn has a ticket, or "". A ticket has only a hash of the name.
func personOfTicket(m *manifest.Manifest, ticket *pb.Ticket) string {
	isSender := func(person string) bool { return id.SenderOf(&pb.Turn{Person: person}) == ticket.Sender }
	for person := range m.People {
		if isSender(person) {
			return person
		}
	}
	if isSender(manifest.Operator) {
		return manifest.Operator
	}
	return ""
}

// waitingRequests returns the open requests that the viewer may answer, or that their own turns have made.
func (c *console) waitingRequests(r *request) (shown []waitingRequest, _ error) {
	open, err := c.approvalRequests().Open(r.Context())
	for _, request := range open {
		yours := isAsked(r, request)
		if !yours && !r.viewer.Sees(request.Turn.Person) {
			continue
		}
		from := cmp.Or(request.Turn.Person, "an unlisted sender")
		if request.Turn.Background {
			from = cmp.Or(request.Turn.Person, "a job")
		}
		waiting := waitingRequest{
			ID: request.Id, Agent: request.Turn.Agent, Tool: request.Tool, From: from,
			Expires: request.Expires.AsTime(), Yours: yours && !r.viewer.Impersonated,
		}
		if r.viewer.Sees(request.Turn.Person) {
			waiting.Turn = request.Turn.Id
		}
		shown = append(shown, waiting)
	}
	return shown, err
}

// spentToday adds up the viewer's own spending on this UTC day, or everyone's for an admin.
func (c *console) spentToday(ctx context.Context, v viewer) (total store.Spend, _ error) {
	now := time.Now().UTC()
	month, err := c.stores.Usage.Month(ctx, now)
	for account, spend := range month {
		if account.Day == now.Format(time.DateOnly) && v.Sees(account.Person) {
			total = total.Plus(spend)
		}
	}
	return total, err
}

// StoredBytes returns the size of all stores. Status must be set.
func (v overviewView) StoredBytes() (total uint64) {
	for _, size := range v.Status.Storage.Stores {
		total += size.Bytes
	}
	return total
}

// FreeSpace says how much room the stores have left. Status must be set.
func (v overviewView) FreeSpace() string {
	if free := v.Status.Storage.FreeBytes; free != nil {
		return report.FormatBytes(uint64(max(*free, 0))) + " free"
	}
	return "NATS does not show what is free"
}

// LargestStores returns the stores that take the most space. Status must be set.
func (v overviewView) LargestStores() []store.Size {
	const most = 6
	sizes := slices.DeleteFunc(slices.Clone(v.Status.Storage.Stores), func(s store.Size) bool { return s.Records == 0 })
	slices.SortStableFunc(sizes, func(a, b store.Size) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return sizes[:min(len(sizes), most)]
}
