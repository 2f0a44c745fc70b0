package erase

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A messageSearch is what has been found among the receipts and the turn records.
type messageSearch struct {
	// unfinished are the person's turns that have no outcome.
	unfinished set[id.Turn]
	// withText are the finished turns whose records have text to erase.
	withText set[id.Turn]
	receipts []foundReceipt
	// naming are other people's turns whose records name the person as an approver, or have their words in a
	// checkpoint. The open receipts in namingReceipts name them as an approver too.
	naming         set[id.Turn]
	namingReceipts []foundReceipt
}

type foundReceipt struct {
	connector string
	turn      id.Turn
}

func (p *Plan) searchMessages(ctx context.Context) error {
	m := &p.messages
	*m = messageSearch{}
	for turn := range p.events.recent {
		m.unfinished.add(turn)
	}
	if err := p.searchReceipts(ctx); err != nil {
		return err
	}
	var direct set[id.Session]
	for _, session := range p.sessions.direct {
		direct.add(session.ID)
	}
	// A stranger's message has no event. Only the text of its refusal shows whose it was.
	var refusals set[string]
	for _, connector := range manifest.ConnectorNames() {
		for _, sender := range p.who.ownSenders(connector) {
			refusals.add(notice.TellID(connector, sender))
		}
	}
	// A message that joined a turn gets its outcome after that turn does, so one pass finds both.
	return p.store.Turns.Each(ctx, func(turn id.Turn, record *pb.TurnRecord) {
		waiting := record.Waiting.GetEnvelope()
		if direct[id.Session(record.Session)] || p.turns[id.Turn(record.MergedInto)] ||
			waiting != nil && p.who.wrote(record.Waiting.Person, waiting.Connector, waiting.Sender.GetId()) {
			p.turns.add(turn)
		}
		switch {
		case p.turns[turn] && record.Outcome == nil:
			m.unfinished.add(turn)
			p.addFiles(waiting.GetAttachments())
		case p.turns[turn]:
			delete(m.unfinished, turn)
			p.addFiles(record.Outcome.Files)
		case record.Outcome.GetStatus() == pb.Status_STATUS_FORBIDDEN && refusals[record.Outcome.Text]:
		case !p.repeating[turn] && !p.repeating[id.Turn(record.MergedInto)] && !p.showsTheirSpeech(record.Outcome):
			if p.removeFromTurn(turn, record) {
				m.naming.add(turn)
			}
			return
		}
		if record.Outcome != nil && !proto.Equal(record.Outcome, store.WithoutText(record.Outcome)) {
			m.withText.add(turn)
		}
	})
}

// removeFromTurn edits the record of someone else's turn, and reports whether it had anything of the person.
func (p *Plan) removeFromTurn(turn id.Turn, record *pb.TurnRecord) (changed bool) {
	if p.namesApprover(record.Outcome.GetText()) {
		record.Outcome.Text = p.renameApprover(record.Outcome.Text)
		return true
	}
	return record.Checkpoint != nil && p.removeFromCheckpoint(turn, record.Checkpoint)
}

func (p *Plan) searchReceipts(ctx context.Context) error {
	for connector, stores := range p.connectors {
		receipts, err := stores.Receipts.Select(ctx, func(receipt *pb.Receipt) bool {
			return proto.Size(receipt.Envelope) > 0
		})
		if err != nil {
			return err
		}
		senders := p.who.ownSenders(connector)
		for _, receipt := range receipts {
			envelope := receipt.Record.Envelope
			if !p.turns[receipt.Key] && !slices.Contains(senders, envelope.Sender.GetId()) {
				p.searchOtherReceipt(foundReceipt{connector, receipt.Key}, receipt.Record)
				continue
			}
			p.messages.receipts = append(p.messages.receipts, foundReceipt{connector, receipt.Key})
			if receipt.Record.Approval != "" {
				continue // A copy has its turn's sender, but it is no message.
			}
			p.turns.add(receipt.Key)
			p.addFiles(envelope.Attachments)
			if !receipt.Record.Closed {
				p.messages.unfinished.add(receipt.Key)
			}
		}
	}
	return nil
}

// searchOtherReceipt notes a receipt that is not for a message of the person, if it is the copy of an approval
// request that they made, were sent or are named in.
func (p *Plan) searchOtherReceipt(found foundReceipt, receipt *pb.Receipt) {
	m, request := &p.messages, receipt.Approval
	chat, delivered := strings.CutPrefix(receipt.Envelope.Conversation, "delivery ")
	switch {
	case request == "":
	case p.approvals.own[request], delivered && p.who.isOwnChat(address{found.connector, chat}):
		m.receipts = append(m.receipts, found)
	case p.namesApprover(receipt.Outcome.GetText()):
		m.namingReceipts = append(m.namingReceipts, found)
	}
}

// eraseMessages leaves every turn record and receipt in place, because they keep a message from running twice.
func (p *Plan) eraseMessages(ctx context.Context) error {
	for turn := range p.messages.withText {
		if err := p.store.Turns.EraseText(ctx, turn); err != nil {
			return err
		}
	}
	if err := p.removeFromOtherMessages(ctx); err != nil {
		return err
	}
	for _, found := range p.messages.receipts {
		_, err := p.connectors[found.connector].Receipts.Change(ctx, found.turn, func(receipt *pb.Receipt) *pb.Receipt {
			if receipt.GetClosed() {
				// Over HTTP, the address is the hash by which a retry is recognised.
				return &pb.Receipt{Closed: true, Address: receipt.Address}
			}
			return &pb.Receipt{Closed: true}
		})
		if err != nil {
			return err
		}
	}
	return p.store.Queues.RemoveEverywhere(ctx, p.turns)
}

func (p *Plan) removeFromOtherMessages(ctx context.Context) error {
	for turn := range p.messages.naming {
		err := p.store.Turns.Redact(ctx, turn, func(record *pb.TurnRecord) bool { return p.removeFromTurn(turn, record) })
		if err != nil {
			return err
		}
	}
	for _, found := range p.messages.namingReceipts {
		_, err := p.connectors[found.connector].Receipts.Change(ctx, found.turn, func(receipt *pb.Receipt) *pb.Receipt {
			if receipt.GetOutcome() == nil {
				return nil
			}
			receipt.Outcome.Text = p.renameApprover(receipt.Outcome.Text)
			return receipt
		})
		if err != nil {
			return err
		}
	}
	return nil
}
