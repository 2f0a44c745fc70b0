package query

import (
	"context"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
)

// An AuditLine is a tool call, and whose turn made it.
type AuditLine struct {
	Time      time.Time `json:"time"`
	Turn      id.Turn   `json:"turn"`
	Person    string    `json:"person"`
	Agent     string    `json:"agent"`
	Connector string    `json:"connector"`
	Chat      string    `json:"chat"`
	Call
	Sender string `json:"sender,omitempty"`
	Job    string `json:"job,omitempty"`
}

// A Filter selects tool calls. An empty field selects all of them.
type Filter struct {
	Period
	Person, Agent, Connector string
}

// These limit how many calls, and how many bytes of their inputs, wait behind a call that has not returned.
const (
	maxWaitingCalls = 2000
	maxWaitingBytes = 16 << 20
)

// Audit calls each for the tool calls that the filter selects, oldest first.
func (r Reader) Audit(ctx context.Context, filter Filter, each func(AuditLine) error) error {
	blocks, err := r.events.Summarised(ctx)
	if err != nil {
		return err
	}
	a := audit{reader: r, blocks: blocks, each: each, byKey: map[callKey]*waitingCall{}, seen: newRecent[callKey]()}
	err = r.readPeriod(ctx, blocks, filter.Period, func(event store.StoredEvent) error {
		if callID(event) == "" || filter.Person != "" && event.Person != filter.Person ||
			filter.Agent != "" && event.Agent != filter.Agent ||
			filter.Connector != "" && event.Connector != filter.Connector {
			return nil
		}
		a.add(event)
		return a.flush(ctx, maxWaitingCalls)
	})
	if err != nil {
		return err
	}
	return a.flush(ctx, 0)
}

type callKey struct{ turn, call string }

func keyOf(event store.StoredEvent) callKey { return callKey{event.Turn, callID(event)} }

// An audit holds each call back until its verdict is known and the calls before it have been passed on.
type audit struct {
	reader Reader
	blocks []store.Block
	each   func(AuditLine) error

	waiting      []*waitingCall
	waitingBytes int
	byKey        map[callKey]*waitingCall
	seen         recent[callKey]
}

type waitingCall struct {
	callEvents
	bytes int
	// lookedUp says that the call has every event that the record holds for it.
	lookedUp bool
	// madeEarlier says that the call was first made before the events that are being read. A resumed turn
	// records its call again, which can be days later.
	madeEarlier bool
}

func (a *audit) add(event store.StoredEvent) {
	key := keyOf(event)
	if event.GetCalled() != nil && a.seen.add(key) {
		a.byKey[key] = &waitingCall{}
		a.waiting = append(a.waiting, a.byKey[key])
	}
	if call := a.byKey[key]; call != nil {
		if returned := event.GetReturned(); returned != nil {
			returned.Result = "" // An audit line has no result, so it need not be held.
		}
		call.add(event)
		call.bytes += len(event.GetCalled().GetInput())
		a.waitingBytes += len(event.GetCalled().GetInput())
	}
}

// flush passes on the calls that are complete, and as many more as leaves at most keep of them waiting.
func (a *audit) flush(ctx context.Context, keep int) error {
	for len(a.waiting) > 0 {
		call := a.waiting[0]
		if !call.complete() && !call.lookedUp {
			if len(a.waiting) <= keep && a.waitingBytes <= maxWaitingBytes {
				return nil
			}
			if err := a.lookUp(ctx, call.called.Turn); err != nil {
				return err
			}
		}
		a.waiting[0], a.waiting = nil, a.waiting[1:]
		a.waitingBytes -= call.bytes
		delete(a.byKey, keyOf(call.called))
		if call.madeEarlier {
			continue
		}
		event := call.called
		err := a.each(AuditLine{
			Time: timeOf(event), Turn: id.Turn(event.Turn), Person: event.Person, Agent: event.Agent,
			Connector: event.Connector, Chat: event.Chat, Call: call.call(), Sender: event.Sender, Job: event.Job,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lookUp completes a turn's waiting calls through the index. Their other events can be much later, outside
// the period, or missing.
func (a *audit) lookUp(ctx context.Context, turn string) error {
	var ended bool
	blocks := store.BlocksOfTurn(a.blocks, turn)
	err := a.reader.readBlocks(ctx, store.AnyKind, blocks, everyBlock, func(event store.StoredEvent) error {
		if event.Turn != turn {
			return nil
		}
		ended = ended || event.GetEnded() != nil
		if call := a.byKey[keyOf(event)]; call != nil {
			call.madeEarlier = call.madeEarlier || event.GetCalled() != nil &&
				event.Sequence < call.called.Sequence && timeOf(event).Before(timeOf(call.called))
			call.add(event)
		}
		return nil
	})
	for _, call := range a.waiting {
		if call.called.Turn == turn {
			call.lookedUp, call.turnEnded = true, ended
		}
	}
	return err
}
