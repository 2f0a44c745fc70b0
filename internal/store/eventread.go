package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// AnyKind makes Events.Read return every kind of event.
const AnyKind EventKind = "*"

// eventReadTimeout is how long a reader waits for the next event.
const eventReadTimeout = time.Minute

// A StoredEvent is an event as it was read, with its time set.
type StoredEvent struct {
	*pb.Event
	Sequence uint64
	// Writer is the role of the service that wrote the event. NATS has authenticated it.
	Writer string
	// Stored is when NATS stored the event. It is also the event's time, unless the event is a copy.
	Stored time.Time
	// Copied says that the event is a copy of an earlier one, whose time it has.
	Copied bool
}

// Read calls each for the events of one kind that follow a sequence, oldest first. It logs and skips an
// event that is damaged, or that is not of the kind which its writer had the right to write.
func (e Events) Read(ctx context.Context, kind EventKind, after uint64, each func(StoredEvent) error) error {
	return e.ReadRange(ctx, kind, after, math.MaxUint64, each)
}

// errEnough ends a replay early.
var errEnough = errors.New("the reader needs no more messages")

// ReadRange is Read up to and including the sequence last. It fails if NATS stops answering, but each may
// take as long as it needs.
func (e Events) ReadRange(ctx context.Context, kind EventKind, after, last uint64, each func(StoredEvent) error) error {
	if after >= last {
		return nil
	}
	// The kind is selected here and not by the server. A server that filters keeps each file that it has read
	// in memory for several seconds, so its memory would grow with the record.
	suffix := "." + string(kind)
	err := e.stream.replayAll(ctx, after, func(msg *jetstream.RawStreamMsg) error {
		if msg.Sequence > last {
			return errEnough
		}
		if kind != AnyKind && !strings.HasSuffix(msg.Subject, suffix) {
			return nil
		}
		event, err := decodeEvent(msg)
		if errors.Is(err, errDamaged) {
			e.stream.bus.Log.Error("skipped an event in the record", "sequence", msg.Sequence, "error", err)
			return nil
		}
		if err != nil {
			return err
		}
		return each(event)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// At returns the event with a sequence. Its Event is nil if the record no longer has it, or if it is damaged.
func (e Events) At(ctx context.Context, sequence uint64) (StoredEvent, error) {
	if sequence == 0 {
		return StoredEvent{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, eventReadTimeout)
	defer cancel()
	var msg *jetstream.RawStreamMsg
	err := e.stream.retry(ctx, func(ctx context.Context) (err error) {
		msg, err = e.stream.handle.GetMsg(ctx, sequence)
		return err
	})
	var event StoredEvent
	if err == nil {
		event, err = decodeEvent(msg)
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, errDamaged) {
		return StoredEvent{}, nil
	}
	return event, err
}

func decodeEvent(msg *jetstream.RawStreamMsg) (StoredEvent, error) {
	event, err := decode[*pb.Event](msg.Data)
	if err != nil {
		return StoredEvent{}, err
	}
	tokens := strings.Split(msg.Subject, ".")
	writer, permitted := tokens[len(tokens)-2], EventKind(tokens[len(tokens)-1])
	if kind := KindOf(event); kind != "" && kind != permitted {
		return StoredEvent{}, fmt.Errorf("%w: it is a %q event on the subject %s", errDamaged, kind, msg.Subject)
	}
	copied := event.Time != nil
	if !copied {
		event.Time = timestamppb.New(msg.Time)
	}
	return StoredEvent{Event: event, Sequence: msg.Sequence, Writer: writer, Stored: msg.Time, Copied: copied}, nil
}
