package turnrunner_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/testkit/pipelinetest"
	"github.com/openstation-dev/openstation/services/bridge"
	"github.com/openstation-dev/openstation/services/turnrunner"
)

// A pool that has no queue would refuse the sender's next message if the finished turn still had its permit.
func TestWithNoQueueThePermitIsFreeBeforeTheReply(t *testing.T) {
	t.Parallel()
	p := pipelinetest.Empty(t, open+"limits: {concurrency: 1, waiting: 0}")
	disk := p.UseSlowDisk()
	p.StartExecutor()
	p.Start(service.Turnrunner, turnrunner.Run)
	p.Start(service.Bridge, bridge.Run)
	disk.SetDelay(200 * time.Millisecond)

	p.Send(chat, pipelinetest.DM("ada", "hello")).Expect(answered, "echo: hello")
	if running, _ := p.Pool(); running != 0 {
		t.Error("the turn still has its permit after its reply")
	}
}

// The waiting turns want more renewals than the disk can write. The running turns must keep their leases
// all the same, and the waiting ones must run in the end.
func TestUnderOverloadNoTurnIsLost(t *testing.T) {
	t.Parallel()
	const running, waiting = 3, 120
	p := pipelinetest.Empty(t, open+"limits: {waiting: 1000}")
	p.Timing = bus.DefaultTiming().Scaled(0.4)
	disk := p.UseSlowDisk()
	p.StartExecutor()
	p.Start(service.Turnrunner, turnrunner.Run)
	p.Start(service.Bridge, bridge.Run)

	var long, short []*pipelinetest.Call
	for i := range running {
		text := fmt.Sprint("wait:", (2 * p.Timing.RenewTimeout).Milliseconds())
		long = append(long, p.Send(chat, pipelinetest.DM(fmt.Sprint("long", i), text)))
	}
	p.AwaitStarted(running)
	disk.SetDelay(p.Timing.RenewTimeout / waiting)
	for i := range waiting {
		short = append(short, p.Post(chat, pipelinetest.DM(fmt.Sprint("short", i), "hello")))
	}
	for _, call := range long {
		call.Expect(answered, "echo: wait:")
	}
	disk.SetDelay(0)
	for _, call := range short {
		call.Expect(answered, "echo: hello")
	}
	if started := len(p.Started()); started != running+waiting {
		t.Errorf("%d messages made %d runs", running+waiting, started)
	}
	if strings.Contains(p.Log(), "lease was lost") {
		t.Error("a service lost a lease")
	}
	expectPool(t, p, 0, 0)
}
