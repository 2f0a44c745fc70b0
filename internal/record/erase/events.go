package erase

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// minRepeated is the length from which a message of the person is recognised in someone else's turn.
// Anybody could have written a shorter one.
const minRepeated = 12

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

// ownCopy returns what stays of an event of the person's turn, or nil if nothing does. It lists the fields
// that stay, so that a new field is erased unless it is added here.
func (p *Plan) ownCopy(event *pb.Event) *pb.Event {
	kept := &pb.Event{Time: event.Time, Turn: event.Turn, Connector: event.Connector, Agent: event.Agent}
	if event.GetDelivered() == nil {
		kept.Person = p.pseudonym
	}
	// A direct chat's id is often the sender's own, and its conversation and sessions are derived from it.
	inGroup := p.who.groupChats[address{event.Connector, event.Chat}]
	if inGroup {
		kept.Conversation, kept.Chat = event.Conversation, event.Chat
	}
	switch kind := event.Kind.(type) {
	case *pb.Event_Received:
		r := kind.Received
		kept.Kind = &pb.Event_Received{Received: &pb.Received{
			Direct: r.Direct, TextOmitted: true, Command: r.Command, Edits: r.Edits, Pressed: r.Pressed,
		}}
	case *pb.Event_Handled:
		kept.Kind = kind
	case *pb.Event_Started:
		started := &pb.Started{Executor: kind.Started.Executor, Gate: kind.Started.Gate, GateHash: kind.Started.GateHash}
		if inGroup {
			started.Session = kind.Started.Session
		}
		kept.Kind = &pb.Event_Started{Started: started}
	case *pb.Event_Transcribed:
		kept.Kind = withoutTranscript(kind.Transcribed)
	case *pb.Event_Called:
		c := kind.Called
		if c.Part > 0 {
			return nil
		}
		kept.Kind = &pb.Event_Called{Called: &pb.Called{Call: c.Call, Tool: c.Tool, Subagent: c.Subagent}}
	case *pb.Event_Asked, *pb.Event_Decided:
		kept.Kind = p.withApproverRenamed(event).Kind
	case *pb.Event_Returned:
		r := kind.Returned
		kept.Kind = &pb.Event_Returned{Returned: &pb.Returned{
			Call: r.Call, Verdict: r.Verdict, Failed: r.Failed, Unfinished: r.Unfinished,
		}}
	case *pb.Event_Ended:
		kept.Kind = withoutReply(kind.Ended)
	case *pb.Event_Delivered:
		delivered := &pb.Delivered{Parts: kind.Delivered.Parts}
		if kind.Delivered.Error != "" {
			delivered.Error = "the reason was erased" // A channel's error can name the recipient.
		}
		kept.Kind = &pb.Event_Delivered{Delivered: delivered}
	default:
		return nil
	}
	return kept
}

func withoutReply(ended *pb.Ended) *pb.Event_Ended {
	return &pb.Event_Ended{Ended: &pb.Ended{Outcome: store.WithoutText(ended.Outcome), TextOmitted: true}}
}

// otherCopy returns someone else's event without the person's words and chats. If that is nothing, it returns
// the event itself.
func (p *Plan) otherCopy(event *pb.Event) *pb.Event {
	turn, chat, kept := id.Turn(event.Turn), address{event.Connector, event.Chat}, event
	switch {
	case event.GetDelivered() != nil && (p.who.directChats[chat] || p.who.senders[chat]):
		kept = p.ownCopy(event) // This is a job's reply to them.
	case event.GetReceived() != nil && !event.GetReceived().Direct:
		if text := event.GetReceived().Text; p.repeats(chat, text, "") {
			p.events.alsoWritten[turn] = text
		}
		kept = p.withoutQuoted(event)
	case event.GetReturned() != nil && p.repeats(chat, event.GetReturned().Result, p.events.alsoWritten[turn]):
		p.events.edited.add(turn)
		kept = proto.CloneOf(event)
		kept.GetReturned().Result = ""
	case p.transcribesTheirs(chat, event):
		p.repeating.add(turn) // The stored outcome has the transcript too.
		p.events.edited.add(turn)
		kept = proto.CloneOf(event)
		kept.Kind = withoutTranscript(event.GetTranscribed())
	case p.events.quoting[turn] && event.GetStarted() != nil:
		p.noteSession(event)
	case event.GetEnded() != nil && p.replyRepeats(chat, event.GetEnded().Outcome, p.events.alsoWritten[turn]):
		p.repeating.add(turn)
		p.events.edited.add(turn)
		kept = proto.CloneOf(event)
		kept.Kind = withoutReply(event.GetEnded())
	}
	return kept
}

// withoutQuoted returns someone else's message without the text and the files that it quotes from the person.
func (p *Plan) withoutQuoted(event *pb.Event) *pb.Event {
	if r := event.GetReceived(); r.Quote == nil && len(r.Attachments) == 0 {
		return event
	}
	chat, kept := address{event.Connector, event.Chat}, proto.CloneOf(event)
	received := kept.GetReceived()
	if quote := received.Quote; quote != nil {
		if quote.Author == "" {
			quote.Text = p.withoutTheirReplies(chat, quote.Text)
		}
		if quote.Text == "" && event.GetReceived().Quote.Text != "" ||
			p.who.isShownAs(chat, quote.Author) || p.repeats(chat, quote.Text, "") {
			received.Quote = nil
		}
	}
	received.Attachments = slices.DeleteFunc(received.Attachments, func(file *pb.File) bool {
		theirs := p.events.groupFiles[groupFileOf(chat, file)]
		if theirs {
			p.objects.add(file.Object)
		}
		return theirs
	})
	if !proto.Equal(kept, event) {
		p.events.quoting.add(id.Turn(event.Turn))
		p.events.edited.add(id.Turn(event.Turn))
	}
	return kept
}

// withoutTheirReplies removes the person's messages from a quote of several. connector.Attribute starts each
// message of a thread with "AUTHOR: ", and indents its later lines.
func (p *Plan) withoutTheirReplies(chat address, quoted string) string {
	var theirs bool
	return strings.Join(slices.DeleteFunc(strings.Split(quoted, "\n"), func(line string) bool {
		if !strings.HasPrefix(line, "  ") {
			author, _, attributed := strings.Cut(line, ": ")
			theirs = attributed && p.who.isShownAs(chat, author)
		}
		return theirs
	}), "\n")
}

// repeats reports whether a text contains one of the person's messages in a group. A message does not count
// if asked contains it too, because the text then repeats what someone else has asked.
func (p *Plan) repeats(chat address, text, asked string) bool {
	return slices.ContainsFunc(p.events.groupTexts[chat], func(own string) bool {
		return strings.Contains(text, own) && !strings.Contains(asked, own)
	})
}

func (p *Plan) replyRepeats(chat address, outcome *pb.Outcome, asked string) bool {
	return p.repeats(chat, outcome.GetText(), asked) || slices.ContainsFunc(outcome.GetEarlier(),
		func(passage *pb.Passage) bool { return p.repeats(chat, passage.Text, asked) })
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
