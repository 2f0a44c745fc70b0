package turnrunner_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/openstation-dev/openstation/internal/testkit/pipelinetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// Each request to a store costs a follow-up time and CPU, and a write also costs a sync. Whoever adds one
// must change this list, and the table in docs/reference/performance.md. The connector's receipt is not here.
func TestTheStoreRequestsOfAFollowUp(t *testing.T) {
	t.Parallel()
	want := map[string]int{
		"bridge reads turns": 1, "bridge writes events": 1,

		"turnrunner reads turns": 2, "turnrunner reads approvals": 1, "turnrunner reads sessions": 2,
		"turnrunner reads ended": 1, "turnrunner reads leases": 2,
		"turnrunner writes leases": 2, "turnrunner writes pool": 2,

		"executor reads leases": 1, "executor reads pool": 1, "executor reads sessions": 1, "executor reads turns": 2,
		"executor writes turns": 2, "executor writes sessions": 1, "executor writes usage": 1,
		"executor writes events": 2,
		// The first of these is refused on purpose, which is how NATS tells the transcript's position.
		"executor writes transcripts": 2,
	}
	p := pipelinetest.New(t, open)
	followUp := func() {
		message := pipelinetest.DM("ada", "hello")
		message.ReplyAddress = "ada"
		p.Send(chat, message).Expect(answered, "echo: hello")
		expectPool(t, p, 0, 0)
	}
	followUp()

	tap, seen := p.Connect("tap").Bus, make(chan *nats.Msg, 10_000)
	_, err := tap.ChanSubscribe(">", seen)
	servicetest.Must(t, err)
	// Timers make requests too, so a turn may have more than its own. Some turn has no others.
	var got map[string]int
	for range 20 {
		servicetest.Must(t, tap.Flush())
		countStoreRequests(seen)
		followUp()
		servicetest.Must(t, tap.Flush())
		if got = countStoreRequests(seen); maps.Equal(got, want) {
			return
		}
	}
	t.Errorf("a follow-up made these requests:\n%v\nwant:\n%v", got, want)
}

// countStoreRequests empties the channel, and counts the services' requests to each store.
func countStoreRequests(seen chan *nats.Msg) map[string]int {
	counts := map[string]int{}
	for len(seen) > 0 {
		msg := <-seen
		inbox, subject := strings.Split(msg.Reply, "."), strings.Split(msg.Subject, ".")
		if len(inbox) < 2 || inbox[1] == "test" {
			continue
		}
		service := inbox[1]
		switch {
		case subject[0] == "$KV":
			counts[service+" writes "+strings.TrimPrefix(subject[1], "runner--")]++
		case subject[0] == "os" && subject[2] != "call":
			counts[service+" writes "+subject[2]]++
		case subject[0] == "$JS":
			_, store, _ := strings.Cut(msg.Subject, "runner--")
			counts[service+" reads "+store]++
		}
	}
	return counts
}
