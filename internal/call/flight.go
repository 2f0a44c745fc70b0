package call

import (
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/bus"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxInboxes bounds what callers that came and went leave behind. A live
// caller that is pushed out hears silence, and joins again.
const maxInboxes = 16

// A flight is one run of a handler, and the callers that wait for it.
type flight struct {
	bus *bus.Bus

	mu      sync.Mutex
	inboxes []string
	// latest is also the heartbeat, so a lost frame is made good by the next.
	latest *pb.Frame
	pulse  *time.Timer
}

func newFlight(b *bus.Bus, inbox string) *flight {
	f := &flight{bus: b, inboxes: []string{inbox}, latest: &pb.Frame{}}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pulse = time.AfterFunc(heartbeat, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.sendLocked()
	})
	return f
}

func (f *flight) join(inbox string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inboxes = append(f.inboxes[max(0, len(f.inboxes)+1-maxInboxes):], inbox)
	publish(f.bus, inbox, f.latest)
}

func (f *flight) report(progress *pb.Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = &pb.Frame{Body: &pb.Frame_Progress{Progress: proto.CloneOf(progress)}}
	f.sendLocked()
}

// land sends the last frame.
func (f *flight) land(last *pb.Frame) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = last
	f.sendLocked()
	f.inboxes = nil
	f.pulse.Stop()
}

func (f *flight) sendLocked() {
	for _, inbox := range f.inboxes {
		publish(f.bus, inbox, f.latest)
		f.pulse.Reset(heartbeat)
	}
}

// publish sends a frame if it can. A caller that misses one repeats its call.
func publish(b *bus.Bus, inbox string, frame *pb.Frame) {
	data, err := proto.Marshal(frame)
	if err == nil {
		err = b.Publish(inbox, data)
	}
	if err != nil && b.IsConnected() {
		b.Log.Warn("could not send a frame", "error", err)
	}
}
