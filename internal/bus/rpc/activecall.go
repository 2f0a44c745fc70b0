package rpc

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/bus"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxInboxes limits how many inboxes of disconnected callers a call can collect. If a live caller is
// dropped, it gets a heartbeat timeout and joins again.
const maxInboxes = 16

// An activeCall is one run of a handler, and the callers that wait for it.
type activeCall struct {
	bus *bus.Bus

	mu      sync.Mutex
	inboxes []string
	// latest is sent again as each heartbeat, so a caller that misses a frame still gets its content.
	latest    *pb.Frame
	heartbeat *time.Timer
}

func newActiveCall(b *bus.Bus, inbox string) *activeCall {
	call := &activeCall{bus: b, inboxes: []string{inbox}, latest: &pb.Frame{}}
	call.mu.Lock()
	defer call.mu.Unlock()
	call.heartbeat = time.AfterFunc(b.Timing.HeartbeatInterval, func() {
		call.mu.Lock()
		defer call.mu.Unlock()
		call.sendLocked()
	})
	return call
}

func (call *activeCall) join(inbox string) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if !slices.Contains(call.inboxes, inbox) {
		call.inboxes = append(call.inboxes[max(0, len(call.inboxes)+1-maxInboxes):], inbox)
	}
	publish(call.bus, inbox, call.latest)
}

func (call *activeCall) report(progress *pb.Progress) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if !call.latest.Delayed && call.latest.GetProgress() != nil && proto.Equal(call.latest.GetProgress(), progress) {
		return // The heartbeats already carry it.
	}
	call.latest = &pb.Frame{Body: &pb.Frame_Progress{Progress: proto.CloneOf(progress)}}
	call.sendLocked()
}

// reportDelay marks the heartbeats as delayed, until the next progress report.
func (call *activeCall) reportDelay() {
	call.mu.Lock()
	defer call.mu.Unlock()
	if !call.latest.Delayed {
		call.latest.Delayed = true
		call.sendLocked()
	}
}

// finish sends the last frame.
func (call *activeCall) finish(last *pb.Frame) {
	call.mu.Lock()
	defer call.mu.Unlock()
	call.latest = last
	call.sendLocked()
	call.inboxes = nil
	call.heartbeat.Stop()
}

func (call *activeCall) sendLocked() {
	for _, inbox := range call.inboxes {
		publish(call.bus, inbox, call.latest)
		call.heartbeat.Reset(call.bus.Timing.HeartbeatInterval)
	}
}

// publish sends a frame without a guarantee. A caller that misses the last frame retries its call.
func publish(b *bus.Bus, inbox string, frame *pb.Frame) {
	data, err := proto.Marshal(frame)
	if err == nil {
		err = b.Publish(inbox, data)
	}
	if err != nil && b.IsConnected() {
		b.Log.Warn("could not send a frame", "error", err)
	}
}
