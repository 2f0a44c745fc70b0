package erase_test

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/erase"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/pipelinetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestFindRefusesWhatIsNotOnePerson(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withZelda)
	f.say(pipelinetest.DM(zelda, "hello"))
	f.Rewrite(withoutZelda)
	for person, want := range map[string]string{
		"staff":             `"staff" is a group`,
		"telegram:" + bob:   `lists telegram:2 as "bob"`,
		"telegram:" + zelda: `stored under the name "zelda"`,
		"zeldo":             erase.ErrNothingStored.Error(),
		"telegram:9":        erase.ErrNothingStored.Error(),
		"*":                 erase.ErrNothingStored.Error(),
	} {
		if _, err := f.find(erase.Request{Person: person}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %q", person, err, want)
		}
	}
}

func TestAnUnlistedSenderIsErasedByTheirID(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withoutZelda)
	f.say(pipelinetest.DM(zelda, "quokka tool"))
	f.say(pipelinetest.DM("3", "walrus tool"))
	report := f.forget(erase.Request{Person: "telegram:" + zelda})
	f.expectGone("quokka", zelda)
	f.expectStored("walrus")
	testkit.Equal(t, f.callers(), []string{report.Pseudonym, ""})
}

func TestANameCoversWhatThePersonWroteBeforeTheyWereListed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withoutZelda)
	f.say(inGroup(zelda, "quokka"))
	f.Rewrite(withZelda)
	f.say(pipelinetest.DM(zelda, "hello"))
	f.Rewrite(withoutZelda)
	f.forget(erase.Request{Person: "zelda", Groups: true})
	f.expectGone("quokka", "zelda", zelda)
}

func TestAnIDThatPassedToSomeoneElseKeepsTheirMessages(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withZelda)
	f.say(inGroup(zelda, "quokka"))
	f.Rewrite(strings.Replace(withZelda, "zelda", "cy", 1))
	his := f.say(inGroup(zelda, "walrus"))
	f.forget(erase.Request{Person: "zelda"})
	testkit.Equal(t, f.turn(his).Message.Text, "walrus")
}

func TestOtherPeoplesMessagesLoseOnlyWhatTheyRepeat(t *testing.T) {
	t.Parallel()
	const hers = "my word is quokka"
	f := newFixture(t, withZelda)
	f.say(f.Attach(telegram, inGroup(zelda, hers), "hers.txt", "bilby"))
	quoting := f.Attach(telegram, inGroup(bob, "what is this?"), "his.txt", "walrus")
	quoting.Quote = &pb.Quote{Author: "Zelda", Text: hers}
	turn := f.say(f.Attach(telegram, quoting, "hers.txt", "bilby"))
	history := f.Send(telegram, inGroup(bob, "history"))
	history.Expect(answered, hers)

	f.forget(erase.Request{Person: "zelda"})
	f.expectGone("bilby")
	f.expectStored("walrus")
	message := f.turn(turn).Message
	if message.Text != "what is this?" || message.Quote != nil || len(message.Attachments) != 1 {
		t.Errorf("the quoting message is now %+v", message)
	}
	testkit.Equal(t, f.turn(history.Turn).Reply.Text, "", "the reply that repeated her message")

	// A second run has nothing to count, and finds the group's session again.
	again := f.forget(erase.Request{Person: "zelda"})
	testkit.Equal(t, [3]int{again.Messages, again.Attachments, len(again.GroupSessions)}, [3]int{0, 0, 1})
	testkit.Equal(t, again.Pseudonym, "")
	f.forget(erase.Request{Person: "zelda", Groups: true})
	f.expectGone("quokka", "zelda", zelda)
}

func TestARedeliveredMessageDoesNotRunAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withZelda)
	message := pipelinetest.DM(zelda, "quokka")
	f.say(message)
	f.forget(erase.Request{Person: "zelda"})
	f.Send(telegram, message).Expect(answered, "")
	testkit.Equal(t, f.Started(), []string{"quokka"})
}

func TestTheFirstReleasesSessionsAreFoundByIDAndBySpeaker(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withZelda)
	const note = `[Context from OpenStation, which is not part of the message]\n\n` +
		`This is a group conversation. The speaker is `
	for conversation, text := range map[string]string{
		zelda: "quokka", bob: "walrus", "-7": note + "zelda. numbat", "-8": note + "zeldana. narwhal",
	} {
		line := `{"type":"user","message":{"content":[{"type":"text","text":"` + text + `"}]}}` + "\n"
		chunk := &pb.Chunk{ClaudeSession: uuid.NewString(), Data: []byte(line)}
		_, err := f.Stores.Transcripts.Append(t.Context(), id.FirstSession(id.ForConversation(telegram, conversation), "a"),
			0, &pb.TranscriptEntry{Turn: id.Random(), Body: &pb.TranscriptEntry_Chunk{Chunk: chunk}})
		servicetest.Must(t, err)
	}
	report := f.forget(erase.Request{Person: "zelda", Groups: true})
	f.expectGone("quokka", "numbat")
	f.expectStored("walrus", "narwhal")
	testkit.Equal(t, report.UnattributedSessions, 2)
}

func TestTheIndexLeadsToTheCopies(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withZelda)
	turn := f.say(pipelinetest.DM(zelda, "quokka tool"))
	writer, err := store.NewEventWriter(f.bus)
	servicetest.Must(t, err)
	completeBlock := func() {
		const events = 1001
		results := make(chan error, events)
		for range events {
			writer.Append(&pb.Event{Kind: &pb.Event_Stranger{Stranger: &pb.Stranger{}}}, func(err error) { results <- err })
		}
		for range events {
			servicetest.Must(t, servicetest.Receive(t, "an event to be stored", results))
		}
		servicetest.Must(t, f.Stores.Events.UpdateIndex(t.Context()))
	}
	completeBlock()
	f.expectStored("event-index.rows")
	indexHas := func(person string) (found bool) {
		servicetest.Must(t, f.Stores.Events.EachRow(t.Context(), func(row store.Row) {
			found = found || row.Person == store.NameKey(person)
		}))
		return found
	}
	hash := strings.Trim(strconv.Quote(string(binary.LittleEndian.AppendUint64(nil, store.NameKey("zelda")))), `"`)
	testkit.Equal(t, strings.Contains(f.stored(), hash), true, "the hash of the name is stored")
	before := f.turn(turn)

	report := f.forget(erase.Request{Person: "zelda"})
	testkit.Equal(t, strings.Contains(f.stored(), hash), false, "the hash of the name is stored")
	testkit.Equal(t, []bool{indexHas("zelda"), indexHas(report.Pseudonym)}, []bool{false, true})
	completeBlock()
	f.expectGone("quokka", "zelda", zelda)
	after := f.turn(turn)
	testkit.Equal(t, after.Person, report.Pseudonym)
	testkit.Equal(t, after.Calls[0].Time, before.Calls[0].Time, "the call's time")
	testkit.Equal(t, f.callers(), []string{report.Pseudonym})
}

func TestTheRefusalThatToldAStrangerTheirIDIsErased(t *testing.T) {
	t.Parallel()
	const open, otherStranger = "routes: [{anyone: true, agent: a}]\n", zelda + "9"
	f := newFixture(t, strings.Replace(withoutZelda, open, "", 1))
	f.Send(telegram, pipelinetest.DM(zelda, "let me in")).Expect(pb.Status_STATUS_FORBIDDEN, zelda)
	other := pipelinetest.DM(otherStranger, "me too")
	f.Send(telegram, other).Expect(pb.Status_STATUS_FORBIDDEN, otherStranger)
	f.Rewrite(strings.Replace(withZelda, open, "", 1))
	f.say(pipelinetest.DM(zelda, "hello"))

	f.forget(erase.Request{Person: "zelda"})
	testkit.Lacks(t, strings.ReplaceAll(f.stored(), otherStranger, ""), zelda)
	f.Send(telegram, other).Expect(pb.Status_STATUS_FORBIDDEN, otherStranger)
}

func TestARenamedPersonsOtherNameIsReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t, strings.Replace(withZelda, "zelda", "zel", 1))
	f.say(pipelinetest.DM(zelda, "quokka"))
	f.say(inGroup(bob, "walrus"))
	f.Rewrite(withZelda)
	f.say(pipelinetest.DM(zelda, "numbat"))

	testkit.Equal(t, f.forget(erase.Request{Person: "zelda"}).OtherNames, []string{"zel"})
	f.expectStored("quokka")
	testkit.Equal(t, len(f.forget(erase.Request{Person: "zel"}).OtherNames), 0, "the other names of the second run")
	f.expectGone("quokka", "numbat", zelda)
}

// named gives a message's sender a display name.
func named(name string, envelope *pb.Envelope) *pb.Envelope {
	envelope.Sender.Name = name
	return envelope
}

// quoting returns a message of Bob to the group.
func quoting(author, text string) *pb.Envelope {
	envelope := inGroup(bob, "is that true?")
	envelope.Quote = &pb.Quote{Author: author, Text: text}
	return envelope
}

func TestAQuoteIsErasedInAGroupWhereThePersonNeverWroteToAnAgent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withZelda)
	f.say(named("Zelda Fox", pipelinetest.DM(zelda, "hello")))
	f.say(quoting("Zelda Fox", "quokka"))
	const his = "Bob: walrus\n  Zelda Fox: is what he wrote\n"
	thread := f.say(quoting("", his+"Zelda Fox: numbat\n  and bilby\nCy: narwhal"))

	testkit.Equal(t, len(f.forget(erase.Request{Person: "zelda"}).GroupSessions), 1, "the group sessions")
	testkit.Equal(t, f.turn(thread).Message.Quote.Text, his+"Cy: narwhal")
	f.forget(erase.Request{Person: "zelda", Groups: true})
	f.expectGone("quokka", "numbat", "bilby")
}

func TestAQuoteOfSomeoneWithTheSameDisplayNameStays(t *testing.T) {
	t.Parallel()
	for where, namesake := range map[string]struct{ hers, his *pb.Envelope }{
		"both write in the group":     {inGroup(zelda, "hello"), inGroup("3", "hi")},
		"neither writes in the group": {pipelinetest.DM(zelda, "hello"), pipelinetest.DM("3", "hi")},
	} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, withZelda)
			f.say(named("Alex", namesake.hers))
			f.say(named("Alex", namesake.his))
			turn := f.say(quoting("Alex", "walrus"))
			f.forget(erase.Request{Person: "zelda"})
			if f.turn(turn).Message.Quote == nil {
				t.Error("the quote was erased")
			}
		})
	}
}

func TestAReplyStaysIfItsOwnMessageHasTheSameWords(t *testing.T) {
	t.Parallel()
	const question = "are the pods up?"
	f := newFixture(t, withZelda)
	f.say(inGroup(zelda, question))
	his := f.say(inGroup(bob, "and now, "+question))
	f.Send(telegram, inGroup(bob, "history")).Expect(answered, question)

	testkit.Equal(t, f.forget(erase.Request{Person: "zelda"}).OtherTurns, 1, "the changed turns of other people")
	testkit.Contains(t, f.turn(his).Reply.Text, "and now, "+question)
}

func TestAQuoteIsRecognisedByTheDisplayNameInARequestForAccess(t *testing.T) {
	t.Parallel()
	f := newFixture(t, strings.Replace(withoutZelda, "anyone: true, ", "", 1))
	f.Send(telegram, named("Zelda Fox", pipelinetest.DM(zelda, "let me in"))).Expect(pb.Status_STATUS_FORBIDDEN, zelda)
	f.Rewrite(withZelda)
	f.say(pipelinetest.DM(zelda, "hello"))
	f.say(quoting("Zelda Fox", "quokka"))
	f.Rewrite(withoutZelda)
	f.forget(erase.Request{Person: "zelda", Groups: true})
	f.expectGone("quokka", "Zelda")
}
