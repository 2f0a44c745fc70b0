//go:build slow

package deploy_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func (d *deployment) connect(user, role string, log *servicetest.Buffer) *bus.Bus {
	d.t.Helper()
	b, err := bus.Connect(d.t.Context(), bus.Server{URL: d.url(user)}, "shop", role,
		slog.New(slog.NewTextHandler(log, nil)), noop.Tracer{})
	servicetest.Must(d.t, err)
	d.t.Cleanup(b.Close)
	return b
}

func TestAConnectorKeepsToItsOwn(t *testing.T) {
	t.Parallel()
	d := deploy(t, plainWorkspace(t), nil)
	server := d.start("nats")
	connectors := append(manifest.ConnectorNames(), manifest.ConnectorScheduler)
	for i, name := range connectors {
		other := connectors[(i+1)%len(connectors)]
		conn, err := nats.Connect(d.url(name), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		servicetest.Must(t, err)
		defer conn.Close()
		// The server reports a refusal before it answers a flush.
		refused := func(subject string) bool {
			servicetest.Must(t, conn.Flush())
			return strings.Contains(fmt.Sprint(conn.LastError()), `"`+subject+`"`)
		}
		own := []string{"os.shop.call.bridge.message." + name, "$KV.shop--" + name + "-receipts.x",
			"$O.shop--" + name + "-files.C.x"}
		for _, subject := range slices.Concat(own, []string{
			"os.shop.call.executor.x." + name, "os.shop.call.executor.x.turnrunner",
			"os.shop.call.turnrunner.run." + name,
			"os.shop.call.approval.x." + name, "os.shop.call.all.stop." + name, "os.other.call.bridge.message." + name,
			"os.shop.call.bridge.message.repl", "os.shop.call.bridge.message." + other,
			"os.shop.call.deliver.slack.bridge",
			"os.shop.transcripts.x", "$JS.API.STREAM.MSG.GET.shop--transcripts",
			"$JS.API.CONSUMER.CREATE.shop--transcripts.x",
			"$JS.API.STREAM.SNAPSHOT.shop--transcripts", "$JS.API.STREAM.MSG.GET.KV_shop--turns", "$KV.shop--turns.x",
			"$JS.API.STREAM.MSG.GET.OBJ_shop--" + other + "-files",
			"$JS.API.CONSUMER.CREATE.OBJ_shop--" + other + "-files.x",
			"$KV.shop--" + other + "-receipts.x", "$KV.shop--leases.connector." + other, "$KV.shop--leases.x",
			"_INBOX.bridge.x", "_INBOX.console.x", "os.shop.call.console.link." + name, "$KV.shop--console-signins.x",
			"os.shop.call.console.chat-send." + name,
			"$JS.API.STREAM.CREATE.KV_shop--" + name + "-notes", "$JS.API.STREAM.UPDATE.KV_shop--" + name + "-notes",
		}) {
			servicetest.Must(t, conn.Publish(subject, nil))
			if got := refused(subject); got == slices.Contains(own, subject) {
				t.Errorf("%s publishing to %s: refused is %t", name, subject, got)
			}
		}
		for _, subject := range []string{">", "_INBOX.>", "_INBOX.repl.>", "_INBOX." + other + ".>",
			"os.shop.transcripts.*", "os.shop.call.bridge.message.*", "os.shop.call.deliver." + other + ".*"} {
			_, err := conn.SubscribeSync(subject)
			servicetest.Must(t, err)
			if !refused(subject) {
				t.Errorf("%s may subscribe to %s", name, subject)
			}
		}
	}
	server.AwaitLog("Publish Violation") // TestTheComposeStack relies on this wording.
}

func TestTheConsoleWritesOnlyItsOwnAndReadsNoTranscript(t *testing.T) {
	t.Parallel()
	d := deploy(t, plainWorkspace(t), nil)
	d.start("nats")
	b := d.connect("console", "console", &servicetest.Buffer{})
	own := []string{"$KV.shop--console-signins.x", "$JS.API.STREAM.MSG.GET.shop--events"}
	for _, subject := range slices.Concat(own, []string{
		"$JS.API.STREAM.MSG.GET.shop--transcripts", "$JS.API.CONSUMER.CREATE.shop--transcripts.x",
		"$JS.API.STREAM.MSG.GET.OBJ_shop--telegram-files", "$JS.API.STREAM.MSG.GET.KV_shop--email-notes",
		"$KV.shop--approvals.x", "$KV.shop--turns.x", "$KV.shop--reminders.x", "$KV.shop--telegram-receipts.x",
		"os.shop.usage.x", "os.shop.events.console.decided", "$JS.API.STREAM.PURGE.shop--events",
		"os.shop.call.executor.x.console", "os.shop.call.turnrunner.run.console", "os.shop.call.all.stop.console",
		"os.shop.call.bridge.message.repl", "_INBOX.bridge.x", "$JS.API.STREAM.CREATE.KV_shop--leases",
	}) {
		servicetest.Must(t, b.Publish(subject, nil))
		servicetest.Must(t, b.Flush())
		if refused := strings.Contains(fmt.Sprint(b.LastError()), `"`+subject+`"`); refused == slices.Contains(own, subject) {
			t.Errorf("the console publishing to %s: refused is %t", subject, refused)
		}
	}
}

func TestEachServiceWritesOnlyItsOwnEvents(t *testing.T) {
	t.Parallel()
	d := deploy(t, plainWorkspace(t), nil)
	d.start("nats")
	writes := map[string][]string{
		"bridge": {"received", "ended", "stranger", "decided"}, "turnrunner": nil,
		"executor": {"handled", "started", "transcribed", "called", "asked", "decided", "returned", "ended"},
		"telegram": {"delivered"}, "scheduler": {"delivered"},
	}
	kinds := slices.Concat(slices.Collect(maps.Values(writes))...)
	for user, own := range writes {
		b := d.connect(user, user, &servicetest.Buffer{})
		expect := func(subject string, allowed bool) {
			servicetest.Must(t, b.Publish(subject, nil))
			servicetest.Must(t, b.Flush())
			if refused := strings.Contains(fmt.Sprint(b.LastError()), `"`+subject+`"`); refused == allowed {
				t.Errorf("%s publishing to %s: refused is %t", user, subject, refused)
			}
		}
		for writer := range writes {
			for _, kind := range kinds {
				expect("os.shop.events."+writer+"."+kind, writer == user && slices.Contains(own, kind))
			}
		}
		for _, api := range []string{"PURGE", "MSG.DELETE", "DELETE"} {
			expect("$JS.API.STREAM."+api+".shop--events", false)
		}
		if user == "telegram" || user == "scheduler" {
			expect("$JS.API.STREAM.MSG.GET.shop--events", false)
			expect("$JS.API.CONSUMER.CREATE.shop--events.x", false)
		}
	}
}

func TestOnlyTheBridgeStopsATurn(t *testing.T) {
	t.Parallel()
	d := deploy(t, plainWorkspace(t), nil)
	d.start("nats")
	for user, may := range map[string]bool{"bridge": true, "turnrunner": false, "executor": false} {
		b := d.connect(user, user, &servicetest.Buffer{})
		servicetest.Must(t, rpc.Stop.Broadcast(b, &pb.Stop{Turn: "x"}))
		servicetest.Must(t, b.Flush())
		if (b.LastError() == nil) != may {
			t.Errorf("the %s's stop met with %v", user, b.LastError())
		}
	}
}

func TestTheBridgeMayDeliver(t *testing.T) {
	t.Parallel()
	d := deploy(t, plainWorkspace(t), nil)
	d.start("nats")
	var log servicetest.Buffer
	deliveries, err := rpc.Deliver("slack").Serve(d.connect("slack", "slack", &log),
		func(context.Context, rpc.Request[*pb.Delivery]) (*pb.Ack, error) { return &pb.Ack{}, nil })
	servicetest.Must(t, err)
	defer deliveries.Close()
	_, err = rpc.Deliver("slack").Call(t.Context(), d.connect("bridge", "bridge", &log), "id", &pb.Delivery{}, nil)
	servicetest.Must(t, err)
}

// NATS sends an answer to any reply subject, whatever the asker's rights.
func TestAReplySubjectCarriesNoCall(t *testing.T) {
	t.Parallel()
	d := deploy(t, plainWorkspace(t), nil)
	d.start("nats")
	var log, heard servicetest.Buffer
	bridge, telegram := d.connect("bridge", "bridge", &log), d.connect("telegram", "telegram", &servicetest.Buffer{})
	_, err := store.OpenConnectorStores(t.Context(), bridge, "telegram", nil)
	servicetest.Must(t, err)
	messages, err := rpc.Message.Serve(bridge,
		func(_ context.Context, req rpc.Request[*pb.Envelope]) (*pb.Outcome, error) {
			fmt.Fprint(&heard, req.Caller)
			return &pb.Outcome{}, nil
		})
	servicetest.Must(t, err)
	defer messages.Close()

	const asOperator, notes = "os.shop.call.bridge.message.repl", "KV_shop--telegram-notes"
	dropped := 0
	for _, try := range []nats.Msg{
		{Subject: "$JS.API.STREAM.INFO." + notes, Reply: asOperator},
		{Subject: "$KV.shop--telegram-notes.x", Reply: asOperator},
		{Subject: "os.shop.call.bridge.message.telegram", Reply: asOperator},
		{Subject: "os.shop.call.bridge.message.telegram", Reply: "_INBOX.repl.x"},
	} {
		servicetest.Must(t, telegram.PublishMsg(&try))
		dropped++
		servicetest.Eventually(t, "the bridge to drop what came by way of "+try.Subject, func() bool {
			return strings.Count(log.String(), "does not come from the role it names") >= dropped
		})
	}
	_, err = rpc.Message.CallWithRetry(t.Context(), telegram, "id", &pb.Envelope{Connector: "repl"}, nil)
	servicetest.Must(t, err)
	if heard.String() != "telegram" {
		t.Errorf("the bridge heard calls from %q", heard.String())
	}
}
