package rpc_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	manifest = "name: calls\nagents: {a: {}}\n"

	echo rpc.Route[*pb.Note, *pb.Note] = "test.echo"
)

func serve(t *testing.T, b *bus.Bus, handle rpc.Handler[*pb.Note, *pb.Note]) *rpc.Server {
	t.Helper()
	server, err := echo.Serve(b, handle)
	servicetest.Must(t, err)
	t.Cleanup(server.Close)
	return server
}

func TestRepeatedCallJoinsTheRunningOne(t *testing.T) {
	t.Parallel()
	rig := servicetest.WithManifest(t, manifest, bus.EnvTimeScale+"=0.25")
	caller := rig.Connect("caller").Bus
	var runs atomic.Int32
	release := make(chan struct{})
	serve(t, rig.Connect("responder").Bus, func(_ context.Context, req rpc.Request[*pb.Note]) (*pb.Note, error) {
		runs.Add(1)
		req.Progress(&pb.Progress{Text: "halfway"})
		<-release
		return &pb.Note{Value: req.Body.Value + " for " + req.Caller}, nil
	})

	gone, leave := context.WithCancel(t.Context())
	_, err := echo.Call(gone, caller, "id", &pb.Note{Value: "tea"}, func(*pb.Progress) { leave() })
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the caller that left got %v", err)
	}
	// Heartbeats must carry the joiner past the silence limit.
	heard := 0
	got, err := echo.Call(t.Context(), caller, "id", &pb.Note{Value: "coffee"}, func(p *pb.Progress) {
		if p.Text != "halfway" {
			t.Errorf("the joiner saw %v", p)
		}
		heard++
		if heard == 6 {
			close(release)
		}
	})
	if err != nil || got.Value != "tea for caller" || runs.Load() != 1 {
		t.Errorf("got %v, %v after %d runs", got, err, runs.Load())
	}
}

func TestFailures(t *testing.T) {
	t.Parallel()
	rig := servicetest.WithManifest(t, manifest, bus.EnvTimeScale+"=0.25")
	caller, responder := rig.Connect("caller").Bus, rig.Connect("responder").Bus
	if _, err := echo.Call(t.Context(), caller, "id", &pb.Note{}, nil); !errors.Is(err, rpc.ErrNoResponder) {
		t.Errorf("with no responder: %v", err)
	}
	serve(t, responder, func(ctx context.Context, req rpc.Request[*pb.Note]) (*pb.Note, error) {
		if req.Body.Value == "die" {
			responder.Close()
			<-ctx.Done()
		}
		return nil, errors.New("no room")
	})
	if _, err := echo.Call(t.Context(), caller, "a", &pb.Note{}, nil); !errors.Is(err, rpc.ErrDeclined) ||
		!strings.Contains(err.Error(), "no room") {
		t.Errorf("declined: %v", err)
	}
	_, err := echo.CallWithRetry(t.Context(), caller, "b", &pb.Note{Value: strings.Repeat("x", 2<<20)}, nil)
	if !errors.Is(err, nats.ErrMaxPayload) {
		t.Errorf("a request that can never be sent: %v", err)
	}
	_, err = echo.Call(t.Context(), caller, "c", &pb.Note{Value: "die"}, nil)
	if !errors.Is(err, rpc.ErrHeartbeatTimeout) {
		t.Errorf("with a responder that died: %v", err)
	}
}

func TestRepeatMovesToAnotherResponder(t *testing.T) {
	t.Parallel()
	rig := servicetest.WithManifest(t, manifest, bus.EnvTimeScale+"=0.25")
	first := serve(t, rig.Connect("responder").Bus,
		func(ctx context.Context, req rpc.Request[*pb.Note]) (*pb.Note, error) {
			req.Progress(&pb.Progress{})
			<-ctx.Done()
			return nil, ctx.Err()
		})
	replace := sync.OnceFunc(func() {
		first.Close()
		serve(t, rig.Connect("responder").Bus, func(context.Context, rpc.Request[*pb.Note]) (*pb.Note, error) {
			return &pb.Note{Value: "second"}, nil
		})
	})
	got, err := echo.CallWithRetry(t.Context(), rig.Connect("caller").Bus, "id", &pb.Note{},
		func(*pb.Progress) { replace() })
	if err != nil || got.Value != "second" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCallWithoutItsRolesInboxIsDropped(t *testing.T) {
	t.Parallel()
	rig := servicetest.WithManifest(t, manifest, bus.EnvTimeScale+"=0.25")
	var runs atomic.Int32
	serve(t, rig.Connect("responder").Bus, func(context.Context, rpc.Request[*pb.Note]) (*pb.Note, error) {
		runs.Add(1)
		return &pb.Note{}, nil
	})
	b := rig.Connect("telegram").Bus
	for _, inbox := range []string{"", bus.InboxPrefix("telegram") + "x", "elsewhere"} {
		servicetest.Must(t, b.PublishMsg(&nats.Msg{Subject: b.Subject("call", string(echo), "repl"), Reply: inbox}))
	}
	_, err := echo.Call(t.Context(), b, "honest", &pb.Note{}, nil)
	if dropped := strings.Count(rig.Log(), "dropped a call"); err != nil || runs.Load() != 1 || dropped != 3 {
		t.Errorf("%d calls ran and %d were dropped (%v), want 1 and 3", runs.Load(), dropped, err)
	}
}

func TestAPanicEndsOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	rig := servicetest.WithManifest(t, manifest)
	caller := rig.Connect("caller").Bus
	var runs atomic.Int32
	crash := func(_ context.Context, req rpc.Request[*pb.Note]) (*pb.Note, error) {
		runs.Add(1)
		panic("crashed on " + req.Body.Value)
	}
	server := serve(t, rig.Connect("responder").Bus, crash)
	_, err := echo.CallWithRetry(t.Context(), caller, "a", &pb.Note{Value: "tea"}, nil)
	if !errors.Is(err, rpc.ErrPanicked) || runs.Load() != 1 || !strings.Contains(rig.Log(), "crashed on tea") {
		t.Errorf("got %v after %d runs", err, runs.Load())
	}
	server.Close()

	serve(t, rig.Connect("responder").Bus, rpc.OnPanic(crash,
		func(_ context.Context, _ rpc.Request[*pb.Note], cause error) (*pb.Note, error) {
			return &pb.Note{Value: cause.Error()}, nil
		}))
	got, err := echo.CallWithRetry(t.Context(), caller, "b", &pb.Note{Value: "milk"}, nil)
	if err != nil || !strings.Contains(got.Value, "crashed on milk") {
		t.Errorf("with OnPanic: %v, %v", got, err)
	}
}

func TestAListenerSurvivesAPanic(t *testing.T) {
	t.Parallel()
	b := servicetest.WithManifest(t, manifest).Connect("caller").Bus
	received := make(chan string, 1)
	stop, err := echo.Listen(b, func(note *pb.Note) *pb.Note {
		if note.Value == "bad" {
			panic("crashed")
		}
		received <- note.Value
		return nil
	})
	servicetest.Must(t, err)
	defer stop()
	servicetest.Must(t, echo.Broadcast(b, &pb.Note{Value: "bad"}))
	servicetest.Must(t, echo.Broadcast(b, &pb.Note{Value: "good"}))
	if got := servicetest.Receive(t, "the next broadcast", received); got != "good" {
		t.Errorf("received %q", got)
	}
}

// The first subscription stands for one that a silent NATS node has left behind.
func TestAStaleSubscriptionTakesNoCallFromAnExecutor(t *testing.T) {
	t.Parallel()
	rig := servicetest.WithManifest(t, manifest)
	route, executor, caller := rpc.Execute("one"), rig.Connect("executor").Bus, rig.Connect("turnrunner").Bus
	for _, answers := range []bool{false, true} {
		server, err := route.Serve(executor, func(ctx context.Context, _ rpc.Request[*pb.Assignment]) (*pb.Outcome, error) {
			if !answers {
				<-ctx.Done()
			}
			return &pb.Outcome{}, nil
		})
		servicetest.Must(t, err)
		t.Cleanup(server.Close)
	}
	ctx, cancel := context.WithTimeout(t.Context(), servicetest.Timeout)
	defer cancel()
	for range 20 {
		_, err := route.Call(ctx, caller, "", &pb.Assignment{}, nil)
		servicetest.Must(t, err)
	}
}
