//go:build slow

package discord_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	"github.com/openstation-dev/openstation/internal/testkit/speechtest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/console"
	"github.com/openstation-dev/openstation/services/scheduler"
)

func text(markdown string) *pb.Outcome {
	return &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Text: markdown}
}

func TestNothingPingsAndNoLinkIsPreviewed(t *testing.T) {
	s := newStation(t)
	s.SetPermissions(discord.BotRole, discord.InvitePermissions|discord.MentionEveryone|discord.EmbedLinks)
	role := s.AddRole("oncall", 0, bob)
	pings := fmt.Sprintf("@everyone @here <@%s> <@!%[1]s> <@&%s> `<@%[1]s>` https://example.com/a", bob, role)

	offer := text(pings)
	offer.Buttons = []*pb.Button{{Id: "a", Label: "@everyone"}, {Id: "a", Label: strings.Repeat("😀", 60)}}
	s.deliver(general, offer)
	post := s.AwaitReply(general, "@everyone @here")
	pressed := s.press(ada, post, "@everyone")
	s.Await("the press to show", func() bool { return s.Answered(pressed) == discord.CallbackUpdate })
	s.AwaitReply(post.ID, "echo: a")

	// The request is edited after its thread has been archived.
	thread := s.mention(general, ada, "ask:@everyone").ID
	request := s.AwaitReply(thread, "deploy @everyone")
	s.Archive(thread)
	s.press(ada, request, "Deny")
	s.Await("the decision", func() bool { return strings.HasSuffix(s.Current(request).Visible(), "Denied by ada.") })
	testkit.Equal(t, s.Current(request).Buttons, nil, "the buttons of a decided request")

	testkit.Equal(t, s.Pings(), nil, "pings")
	for _, m := range []discord.Message{post, request} {
		if m = s.Current(m); m.Flags&discord.FlagSuppressEmbeds == 0 {
			t.Errorf("the edited message %q may have link previews", m.Content)
		}
	}
	testkit.Lacks(t, s.fixture.Log(), pressed.Token)
}

func TestProgressIsShownSilentlyAndRemoved(t *testing.T) {
	c := newChat(t)
	done := make(chan struct{})
	working := scripted.Bash("ls")
	working.Say = "Looking, @everyone."
	c.Script(scripted.When("look", working, scripted.Step{Say: "Found it.", Until: done}))
	c.SetPermissions(discord.BotRole, discord.InvitePermissions|discord.MentionEveryone)
	s := c.start()
	thread := s.mention(general, ada, "look").ID
	s.Await("typing and a progress message", func() bool {
		info, _ := s.Channel(thread)
		return info.Typing > 0 && len(s.Replies(thread)) == 1
	})
	testkit.Equal(t, s.texts(thread), nil, "the posts that notify")
	close(done)
	s.AwaitReply(thread, "Found it.")
	s.Await("the progress message to go", func() bool { return len(s.Replies(thread)) == 1 })
	testkit.Equal(t, s.Pings(), nil, "pings")
}

func TestDeliveriesFindTheirChatAndKeepToTheRateLimits(t *testing.T) {
	s := newStation(t)
	thread := s.StartThread(bob, s.say(general, bob, "a topic"), "A topic")
	for to, channel := range map[discord.ID]discord.ID{ada: s.DM(ada), discord.Cy: s.DM(discord.Cy), thread: thread} {
		s.deliver(to, text("| Part | Count |\n|---|--:|\n| bolts | 40 |"))
		testkit.Contains(t, s.AwaitReply(channel, "bolts").Content, "```\nPart  | Count\n")
	}
	s.deliver(42, text("to nobody"))
	s.awaitLog("find a channel or a user with the id 42", 1)

	s.Configure(func(settings *discord.Settings) { settings.RateLimits = true })
	s.deliver(general, text("```go\n"+strings.Repeat("x := 1\n", 1900)+"```\n\nThe end."))
	s.AwaitReply(general, "The end.")
	testkit.Equal(t, s.count(general, "x := 1"), 1900, "the lines")
	testkit.Equal(t, s.RateLimited(), 0, "answers of 429")

	// A send that takes effect and then fails is not repeated, even if Discord has forgotten its nonce.
	var calls atomic.Int32
	s.Intercept(func(call discord.Call) *discord.Fault {
		s.ExpireNonces()
		if call.Route != discord.CreateMessage {
			return nil
		}
		return map[int32]*discord.Fault{
			1: {Status: http.StatusTooManyRequests, RetryAfter: time.Second},
			2: {Status: http.StatusBadGateway},
			3: {Status: http.StatusBadGateway, Apply: true},
			5: {Status: http.StatusBadGateway},
		}[calls.Add(1)]
	})
	s.deliver(thread, text("only once"))
	s.awaitAnswered()
	testkit.Equal(t, s.count(thread, "only once"), 1, "the posts")
	testkit.Equal(t, calls.Load(), 3, "the calls")

	// A part that failed is sent again, although the part before it has the same text.
	s.deliver(thread, text(strings.Repeat("twin"+strings.Repeat("x", 1500)+"\n\n", 2)))
	s.awaitAnswered()
	testkit.Equal(t, s.count(thread, "twin"), 2, "the parts")

	// A part that failed is sent again, although another reply has since posted the same text in its chat. A
	// person's id and the id of their DM are two conversations for the connector, so neither waits for the other.
	var first sync.Once
	failed, posted := make(chan struct{}), make(chan struct{})
	s.Intercept(func(call discord.Call) (fault *discord.Fault) {
		switch call.Route {
		case discord.CreateMessage:
			first.Do(func() {
				fault = &discord.Fault{Status: http.StatusBadGateway}
				close(failed)
			})
		case discord.GetHistory:
			select {
			case <-posted:
			default:
				fault = &discord.Fault{Status: http.StatusBadGateway}
			}
		}
		return fault
	})
	s.deliver(ada, text("All is well."))
	servicetest.Receive(t, "the first attempt", failed)
	s.deliver(s.DM(ada), text("All is well."))
	s.AwaitReply(s.DM(ada), "All is well.")
	close(posted)
	s.awaitAnswered()
	testkit.Equal(t, s.count(s.DM(ada), "All is well."), 2, "the replies")
}

func TestASlowAnswerInAnotherChatDoesNotMakeAFailedPartCountAsSent(t *testing.T) {
	s := newStation(t)
	slowAnswer, firstAnswer := make(chan struct{}), make(chan struct{})
	var calls atomic.Int32
	s.Intercept(func(call discord.Call) *discord.Fault {
		if call.Route != discord.CreateMessage {
			return nil
		}
		return map[int32]*discord.Fault{
			1: {Hold: slowAnswer}, 2: {Hold: firstAnswer}, 3: {Status: http.StatusBadGateway},
		}[calls.Add(1)]
	})
	s.deliver(s.lobby, text("slow"))
	s.AwaitReply(s.lobby, "slow")
	s.deliver(general, text("Done."))
	s.AwaitReply(general, "Done.")
	close(firstAnswer)
	servicetest.Eventually(t, "the later delivery to finish first", func() bool {
		closed, err := s.stores.Receipts.Select(t.Context(), func(r *pb.Receipt) bool { return r.Closed })
		return err == nil && len(closed) == 1
	})
	close(slowAnswer)
	s.awaitAnswered()

	s.deliver(general, text("Done."))
	s.awaitAnswered()
	testkit.Equal(t, s.texts(general), []string{"Done.", "Done."})
}

func TestAFileThatIsTooLargeIsNamed(t *testing.T) {
	s := newStation(t)
	s.Write("large.bin", string(bytes.Repeat([]byte{1}, 11<<20)))
	s.Write("small.txt", "small")
	s.exchange(s.DM(ada), ada, "files\n```send-files\nlarge.bin\nsmall.txt\n```", "I couldn't send the file large.bin")
	replies := s.Replies(s.DM(ada))
	testkit.Equal(t, string(replies[len(replies)-1].Files[0].Content), "small")
}

func TestVoiceMessagesAreTranscribedEvenIfTheirURLHasExpired(t *testing.T) {
	api := speechtest.New(t)
	s := newStation(t, fmt.Sprintf("transcribe: {url: %q, model: %s, key: %s}", api.URL, speechtest.Model, speechtest.Key))
	var expire sync.Once
	s.Intercept(func(call discord.Call) *discord.Fault {
		if call.Route == discord.Download {
			expire.Do(s.ExpireURLs)
		}
		return nil
	})
	dm := s.DM(ada)
	s.Say(discord.Voice(dm, ada, speechtest.Wave(1, "water the plants"), 2))
	s.AwaitReply(dm, "water the plants")
	testkit.Equal(t, s.Calls(discord.Download), 2, "downloads")
	s.awaitAnswered()

	theirs := discord.Voice(general, bob, speechtest.Wave(1, "cats fly"), 2)
	s.Say(discord.Message{Channel: dm, Author: ada, Forward: &theirs})
	s.AwaitReply(dm, "I heard this in the quoted voice note:")
}

func TestSlashCommandsAndTypedOnesBothWork(t *testing.T) {
	s := newStation(t)
	s.Await("the commands", func() bool { return len(s.Commands()) > 0 })
	thread := s.mention(general, ada, "hang").ID
	s.Await("the thread", func() bool { _, exists := s.Channel(thread); return exists })

	s.Slash(ada, general, "stop")
	s.AwaitReply(general, "use that command in the thread")
	s.Slash(stranger, thread, "stop")
	s.AwaitReply(thread, "You have no access here.")
	s.say(thread, ada, "/status")
	s.AwaitReply(thread, "This conversation: running")
	stop := s.Slash(ada, thread, "stop")
	s.AwaitReply(thread, "I was stopped")
	s.Await("the acknowledgement", func() bool { return s.Answered(stop) == discord.CallbackMessage })

	s.Slash(ada, thread, "leave")
	s.AwaitReply(thread, "I have left this thread")
	s.ignores(s.say(thread, ada, "among ourselves"))
	s.Slash(bob, s.DM(bob), "whoami")
	s.AwaitReply(s.DM(bob), "Person: bob")
	testkit.Equal(t, s.texts(general), nil, "the posts that everyone in the channel sees")
}

func TestAnEditChangesAQueuedMessageOrAddsAMention(t *testing.T) {
	s := newStation(t, "limits: {when_busy: queue}")
	dm := s.DM(ada)
	s.dm(ada, "ask:first")
	request := s.AwaitReply(dm, "deploy first")
	queued := s.dm(ada, "buy pears")
	s.Await("the message to be queued", func() bool { return len(s.texts(dm)) == 2 })
	s.Edit(queued, "buy plums")
	servicetest.Eventually(t, "the edit to be taken", func() bool {
		all, err := s.stores.Receipts.Select(t.Context(), func(r *pb.Receipt) bool { return r.Closed })
		return err == nil && len(all) > 0
	})
	s.press(ada, request, "Deny")
	s.AwaitReply(dm, "echo: buy plums")

	plain := s.say(general, ada, "see https://example.com")
	s.Edit(plain, discord.Mention+" see https://example.com")
	s.AwaitReply(plain.ID, "echo: see")
	s.awaitAnswered()
	s.Unfurl(plain, discord.Embed{Type: "article", Title: "Example"})
	s.Edit(plain, discord.Mention+" too late")
	s.ignores()
	s.awaitAnswered()
	testkit.Equal(t, len(s.texts(plain.ID)), 1, "the answers")
	testkit.Equal(t, s.count(dm, "pears"), 0, "answers to the old text")
}

func TestAReminderReturnsToItsThread(t *testing.T) {
	c := newChat(t)
	c.Script(scripted.When("soon",
		scripted.Tool("mcp__station__remind", `{"in": "1s", "text": "Tea is ready."}`), scripted.Say("Will do.")))
	s := c.start()
	s.fixture.Start(manifest.ConnectorScheduler, scheduler.Run)
	s.AwaitReply(s.mention(general, ada, "soon").ID, "Tea is ready.")
}

func TestLoginSendsItsLinkOnlyInADMAndWithNoPreview(t *testing.T) {
	c := newChat(t, `console: {listen: "127.0.0.1:0"}`)
	c.UseFakeClaude()
	// Ada has no route, and may sign in because she is an approver.
	c.Write(manifest.FileName, strings.Replace(c.Read(manifest.FileName), "people: [ada, bob]", "people: [bob]", 1))
	s := c.start()
	s.fixture.Start(manifest.ConnectorConsole, console.Run)
	s.Await("the command", func() bool {
		return slices.ContainsFunc(s.Commands(), func(c discord.Command) bool { return c.Name == "login" })
	})
	s.Slash(bob, general, "login")
	s.AwaitReply(general, "only in a direct message")
	s.Slash(ada, s.DM(ada), "login")
	link := s.AwaitReply(s.DM(ada), "signs you in")
	s.AwaitReply(s.DM(ada), "I have received your command.")
	testkit.Equal(t, link.Flags&discord.FlagSuppressEmbeds, discord.FlagSuppressEmbeds, "the flag against previews")
	testkit.Lacks(t, s.fixture.Log(), harness.SignIn(t, link.Visible()).Token)
}

func TestAnApproverWithNoRouteAnswersACopyInAChannelOrADM(t *testing.T) {
	c := newChat(t)
	c.UseFakeClaude()
	audit := c.AddChannel(discord.Channel{Name: "approvals"})
	c.Write(manifest.FileName, strings.NewReplacer(
		"people: {", fmt.Sprintf("people: {cy: {discord: %s}, ", discord.Cy),
		"approvers: [ada]",
		fmt.Sprintf("approvers: [cy], approval: {direct: true, deliver: {connector: discord, chat: %s}}", audit),
	).Replace(c.Read(manifest.FileName)))
	s := c.start()
	for name, place := range map[string]discord.ID{"first": audit, "second": s.DM(discord.Cy)} {
		s.dm(bob, "ask:"+name)
		var copies []discord.Message
		for _, channel := range []discord.ID{audit, s.DM(discord.Cy), s.DM(bob)} {
			copies = append(copies, s.AwaitReply(channel, "deploy "+name))
		}
		s.press(discord.Cy, s.AwaitReply(place, "deploy "+name), "Allow once")
		s.AwaitReply(s.DM(bob), "echo: ask:"+name)
		s.awaitAnswered()
		for _, m := range copies {
			testkit.Contains(t, s.Current(m).Visible(), "Allowed once by cy.")
		}
	}
	testkit.Equal(t, s.Threads(audit), nil, "the threads that the presses opened")
}
