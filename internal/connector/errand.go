package connector

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/notice"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxResumes is how many connectors may take a message up without getting it
// any further, before it is taken for the reason that they died.
const maxResumes = 10

// An errand sees one receipt through to its close.
type errand struct {
	*Inbox
	turn    string
	address string
	log     *slog.Logger
	lane    *lane
	place   place

	noting  sync.Mutex
	receipt store.Entry[*pb.Receipt]
}

func (e *errand) run() {
	if err := e.answer(); err != nil {
		e.log.Info("left a message for the next active connector", "reason", err)
		if e.hold.Err() == nil && e.noted().Resumed > 0 {
			_ = e.note(func(*pb.Receipt) {}) // A clean stop is not the message's fault.
		}
	}
}

func (e *errand) answer() error {
	if err := e.place.wait(e.waiting); err != nil {
		return err
	}
	start := e.noted()
	r := Reply{Outcome: start.Outcome, ID: e.turn, Address: e.address, Unprompted: start.Outcome != nil, files: e.core.Files}
	if !r.Unprompted {
		watcher := e.watch(start)
		defer watcher.clear()
		var err error
		r.Outcome, err = e.ask(start, watcher.see)
		watcher.stop()
		if e.waiting.Err() != nil {
			return context.Cause(e.waiting)
		} else if err != nil {
			r.Outcome = notice.Failure(e.log, e.turn, "I could not take that message in.", err)
		}
	}
	e.place.admitted()
	return e.deliver(r, int(start.PartsSent))
}

// ask completes the envelope and waits for its outcome.
func (e *errand) ask(receipt *pb.Receipt, progress func(*pb.Progress)) (*pb.Outcome, error) {
	envelope := receipt.Envelope
	if receipt.Resumed > maxResumes {
		e.log.Error("set a message aside: every connector that took it up has died", "attempts", receipt.Resumed)
		envelope.Problem = "I could not process that message."
	} else if len(receipt.Downloads) > 0 {
		if err := e.fetch(envelope, receipt.Downloads); err != nil {
			return nil, err
		}
	}
	return e.core.Ask(e.waiting, envelope, progress)
}

// noted returns a copy of the receipt as it was last stored.
func (e *errand) noted() *pb.Receipt {
	e.noting.Lock()
	defer e.noting.Unlock()
	return proto.CloneOf(e.receipt.Record)
}

// note stores a step forward. It fails with store.ErrConflict if another
// connector has taken the receipt over.
func (e *errand) note(edit func(*pb.Receipt)) error {
	e.noting.Lock()
	defer e.noting.Unlock()
	if e.receipt.Record.Closed {
		return nil
	}
	next := proto.CloneOf(e.receipt.Record)
	next.Resumed = 0
	edit(next)
	for {
		revision, err := e.core.Receipts.Put(e.life, e.turn, next, e.receipt.Revision)
		if err == nil {
			e.receipt.Record, e.receipt.Revision = next, revision
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		current, failed := e.core.Receipts.Get(e.life, e.turn)
		if failed != nil || e.hold.Err() != nil || current.Record.GetClosed() {
			return cmp.Or(failed, err)
		}
		// We are still the active connector, so it was a predecessor's late write.
		e.receipt.Revision = current.Revision
	}
}
