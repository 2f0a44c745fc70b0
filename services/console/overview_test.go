package console

import (
	"context"
	"net/http"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func (f *fixture) addTicket(ticket *pb.Ticket) {
	f.t.Helper()
	servicetest.Must(f.t, f.Store().Pool.Update(f.t.Context(), "pool", func(pool *pb.Pool) {
		pool.Tickets = append(pool.Tickets, ticket)
	}))
}

// serveReview plays an executor's part for the screen Agents.
func (f *fixture) serveReview(review *pb.Review) {
	f.t.Helper()
	executor := f.Connect(service.Executor).Bus
	server, err := rpc.Review.Serve(executor, func(context.Context, rpc.Request[*pb.Ack]) (*pb.Review, error) {
		return review, nil
	})
	servicetest.Must(f.t, err)
	f.t.Cleanup(server.Close)
	servicetest.Must(f.t, executor.Flush())
}

func TestOverview(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	now := time.Now()
	for person, cost := range map[string]float64{"bob": 1.25, "cy": 2} {
		usage := &pb.Usage{Id: person, Agent: "notes", Person: person, CostUsd: cost, Time: timestamppb.New(now)}
		servicetest.Must(t, f.Store().Usage.Add(t.Context(), id.Turn(person), usage))
	}
	ada, bob := f.signIn("ada"), f.signIn("bob")
	adminPage, memberPage := ada.page("/"), bob.page("/")
	if now.UTC().Day() == time.Now().UTC().Day() { // Today's spending starts again at midnight.
		testkit.Contains(t, adminPage, "$3.25", "in 2 turns")
		testkit.Contains(t, memberPage, "$1.25", "in 1 turn<")
	}
	testkit.Contains(t, memberPage, "Nothing is running")

	admin, member := ada.stream("/"), bob.stream("/")
	testkit.Contains(t, admin.await(eventRegion, "no executor service is running"), "3 problems", "Largest stores")
	testkit.Lacks(t, member.await(eventRegion, "Something is wrong"), "executor", "stores")

	f.addTicket(&pb.Ticket{Turn: "0123456789ab", Agent: "<b>notes</b>", Sender: id.Hash("bob")})
	testkit.Contains(t, member.await(eventRegion, `action="/turns/0123456789ab/stop"`), "&lt;b&gt;notes", "1 waiting")
}

func TestAgents(t *testing.T) {
	t.Parallel()
	f := startConsole(t, teamManifest)
	ada := f.signIn("ada")
	alone := ada.get("/agents")
	testkit.Equal(t, alone.status, http.StatusServiceUnavailable)
	testkit.Contains(t, alone.body, "No executor is running", "data-retry")

	problem := &pb.Finding{Place: "gate.json:3", Message: "<script> is no rule", Fix: "mend it"}
	f.serveReview(&pb.Review{Problems: []*pb.Finding{problem}})
	testkit.Contains(t, ada.page("/agents"), "1 problem", "gate.json:3", "&lt;script&gt; is no rule", "mend it")
}
