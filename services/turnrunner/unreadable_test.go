package turnrunner_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/pipelinetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// With no queue for permits, the release comes before the reply, so an expiry cannot make this test pass.
func TestAMessageThatFailsOnAnUnreadableRecordReleasesWhatItHolds(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"a turn": "hello", "a reset": "/new"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := pipelinetest.New(t, open+"limits: {concurrency: 1, waiting: 0}")
			message := pipelinetest.DM("ada", text)
			message.Connector = chat
			turn, _ := admission.Resolve(p.Manifest.Current(), message)
			conversation := id.ConversationOf(turn)
			js, err := jetstream.New(p.Connect("test").Bus.Conn)
			servicetest.Must(t, err)
			const laterFormat = "\x08\x02"
			pointer := "$KV.runner--sessions." + string(id.FirstSession(conversation, "a"))
			_, err = js.Publish(t.Context(), pointer, []byte(laterFormat))
			servicetest.Must(t, err)

			p.Send(chat, message).Expect(pb.Status_STATUS_FAILED, "I cannot read what is stored")
			running, _ := p.Pool()
			testkit.Equal(t, running, 0, "permits in use")
			holder, err := p.Stores.Leases.Holder(t.Context(), conversation)
			servicetest.Must(t, err)
			testkit.Equal(t, holder, "", "the lease's holder")
		})
	}
}
