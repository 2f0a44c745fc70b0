package erase

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// minRepeated is the length from which a message of the person is recognised in someone else's turn.
// Anybody could have written a shorter one.
const minRepeated = 12

// otherCopy returns someone else's event without the person's words and chats. If the event has none
// of those, it returns the event itself.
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
