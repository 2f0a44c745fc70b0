package erase

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An eventSearch is what has been found in the record.
type eventSearch struct {
	position uint64
	// originals must be deleted once the copies are stored.
	originals []original
	copies    []store.StoredEvent
	// stored holds the copies that the record already has, by copyKey.
	stored set[string]

	// groupTexts are the person's messages in each group chat.
	groupTexts map[address][]string
	groupFiles set[groupFile]
	// quoting are other people's turns that quote the person.
	quoting set[id.Turn]
	// alsoWritten holds other people's messages that contain one of the groupTexts.
	alsoWritten map[id.Turn]string
	// edited are other people's turns that lose a quote, a result or their reply.
	edited set[id.Turn]
	// sessions describes the sessions of the person's turns and of the quoting turns.
	sessions map[id.Session]*pb.SessionInfo
	// recent holds the copy of each message of the person that is young enough to start a turn.
	recent map[id.Turn]*pb.Event
	// ended are the person's turns whose outcomes are in the record.
	ended set[id.Turn]
	calls set[[2]string]
}

// An original is an event that must be deleted. Those of a lower rank are deleted first, because a later
// run finds them through those of a higher rank.
type original struct {
	sequence uint64
	rank     int
}

const (
	rankOther = iota
	rankOwn
	rankOwnMessage
)

func (p *Plan) searchEvents(ctx context.Context) error {
	e := &p.events
	if e.sessions == nil {
		e.groupTexts, e.sessions = map[address][]string{}, map[id.Session]*pb.SessionInfo{}
		e.recent, e.alsoWritten = map[id.Turn]*pb.Event{}, map[id.Turn]string{}
	}
	// The first pass finds the person's ids, by which the second finds what they wrote before they were listed.
	err := p.store.Events.Read(ctx, store.AnyKind, e.position, func(event store.StoredEvent) error {
		p.who.learnFromEvent(event.Event)
		return nil
	})
	if err != nil {
		return err
	}
	return p.store.Events.Read(ctx, store.AnyKind, e.position, func(event store.StoredEvent) error {
		e.position = event.Sequence
		if event.Copied {
			e.stored.add(copyKey(event))
		}
		p.who.noteOtherName(event.Person, event.Connector, event.Sender)
		var replacement *pb.Event
		rank := rankOther
		switch {
		case p.who.wrote(event.Person, event.Connector, event.Sender):
			if rank = rankOwn; event.GetReceived() != nil {
				rank = rankOwnMessage
			}
			p.noteOwnEvent(event.Event)
			replacement = p.ownCopy(event.Event)
		case event.GetDelivered() != nil && p.turns[id.Turn(event.Turn)]:
			replacement = p.ownCopy(event.Event)
		default:
			replacement = p.withApproverRenamed(p.otherCopy(event.Event))
		}
		if replacement == event.Event || proto.Equal(replacement, event.Event) {
			return nil
		}
		e.originals = append(e.originals, original{event.Sequence, rank})
		if replacement != nil {
			e.copies = append(e.copies, store.StoredEvent{Event: replacement, Writer: event.Writer})
		}
		return nil
	})
}

func copyKey(event store.StoredEvent) string {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(event.Event) // It was decoded, so it encodes.
	return id.Hash(event.Writer, string(data))
}

// noteOwnEvent notes what else an event of the person leads to.
func (p *Plan) noteOwnEvent(event *pb.Event) {
	if event.Turn == "" {
		return
	}
	turn, chat := id.Turn(event.Turn), address{event.Connector, event.Chat}
	p.turns.add(turn)
	p.agents.add(event.Agent)
	p.addFiles(event.GetReceived().GetAttachments(), event.GetEnded().GetOutcome().GetFiles())
	p.noteSession(event)
	if called := event.GetCalled(); called != nil {
		p.events.calls.add([2]string{event.Turn, called.Call})
	}
	if event.GetEnded() != nil {
		p.events.ended.add(turn)
	}
	if text := event.GetTranscribed().GetHeard().GetText(); len(text) >= minRepeated && p.who.groupChats[chat] {
		p.events.groupTexts[chat] = append(p.events.groupTexts[chat], text)
	}
	received := event.GetReceived()
	if received == nil {
		return
	}
	if time.Since(event.Time.AsTime()) < store.MaxMessageAge {
		p.events.recent[turn] = p.ownCopy(event)
	}
	if received.Direct {
		return
	}
	if len(received.Text) >= minRepeated {
		p.events.groupTexts[chat] = append(p.events.groupTexts[chat], received.Text)
	}
	for _, file := range received.Attachments {
		p.events.groupFiles.add(groupFileOf(chat, file))
	}
}

// addMissingOutcomes gives the record the outcome of each stopped turn that no service has recorded.
func (p *Plan) addMissingOutcomes(ctx context.Context, stopped set[id.Turn]) error {
	for turn := range stopped {
		if p.events.recent[turn] == nil || p.events.ended[turn] {
			continue
		}
		record, err := p.store.Turns.Get(ctx, turn)
		if err != nil {
			return err
		}
		event := proto.CloneOf(p.events.recent[turn])
		event.Time, event.Kind = timestamppb.Now(), withoutReply(&pb.Ended{Outcome: record.GetOutcome()})
		p.events.copies = append(p.events.copies, store.StoredEvent{Event: event, Writer: service.Bridge})
	}
	return nil
}

func (p *Plan) noteSession(event *pb.Event) {
	if started := event.GetStarted(); started != nil {
		p.events.sessions[id.Session(started.Session)] = &pb.SessionInfo{
			Conversation: event.Conversation, Connector: event.Connector, Chat: event.Chat, Agent: event.Agent,
			Direct: p.who.directConversations[id.Conversation(event.Conversation)] != "",
		}
	}
}

// eraseEvents stores every copy before it deletes any original, so that an interruption loses no call.
func (p *Plan) eraseEvents(ctx context.Context) error {
	e := &p.events
	missing := slices.DeleteFunc(e.copies, func(event store.StoredEvent) bool { return e.stored[copyKey(event)] })
	if err := p.store.Events.AppendCopies(ctx, missing); err != nil {
		return err
	}
	slices.SortStableFunc(e.originals, func(a, b original) int { return cmp.Compare(a.rank, b.rank) })
	for _, event := range e.originals {
		if err := p.store.Events.Delete(ctx, event.sequence); err != nil {
			return err
		}
	}
	e.originals, e.copies = nil, nil
	return nil
}
