//go:build slow

package discord_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
)

func TestAMentionOpensAThreadThatIsTheConversation(t *testing.T) {
	s := newStation(t)
	thread := s.openThread("plan the trip")
	info, _ := s.Channel(thread)
	testkit.Equal(t, []string{info.Name, info.Parent.String()}, []string{"plan the trip", general.String()})
	s.say(thread, bob, "history")
	s.Await("the thread's second answer", func() bool { return s.count(thread, "plan the trip") == 2 })
	s.awaitAnswered()

	byRole := s.say(general, ada, discord.RoleMention+" history")
	testkit.Lacks(t, s.AwaitReply(byRole.ID, "").Content, "plan the trip")
	testkit.Equal(t, s.texts(general), nil, "the bot's posts in the channel")

	other := s.AddRole("oncall", 0, bob)
	s.ignores(
		s.say(general, ada, "no mention"),
		s.say(general, ada, "<@&"+other.String()+"> another role"),
		s.say(general, ada, "@everyone all of you"),
		s.say(thread, ada, "<@"+bob.String()+"> what do you think?"),
		s.mention(general, discord.OtherBot, "from a bot"),
		s.mention(s.lobby, discord.Webhook, "from a webhook"),
		s.say(thread, discord.OtherBot, "a bot in the thread"),
		s.Say(discord.Message{Channel: thread, Author: ada, Type: discord.TypePinned}),
	)

	s.exchange(thread, ada, "/leave", "I have left this thread")
	s.ignores(s.say(thread, ada, "among ourselves"))
	s.stop()
	s.startConnector()
	s.ignores(s.say(thread, ada, "still among ourselves"))
	s.exchange(thread, ada, discord.Mention+" come back", "echo: come back")
	s.exchange(thread, ada, "and stay", "echo: and stay")
	testkit.Equal(t, s.count(thread, "echo: among ourselves"), 0, "answers after /leave")
}

func TestARouteOnAChannelCoversItsThreadsAndAStrangerOpensNone(t *testing.T) {
	s := newStation(t)
	refused := s.mention(general, stranger, "let me in")
	existing := s.StartThread(bob, s.say(s.lobby, bob, "a topic"), "A topic")
	s.exchange(existing, stranger, discord.Mention+" /help", "talk to greeter")
	opened := s.mention(s.lobby, stranger, "hello").ID
	s.AwaitReply(opened, "echo: hello")
	s.exchange(opened, stranger, "/help", "talk to greeter")
	if _, exists := s.Channel(refused.ID); exists || len(s.Replies(general)) > 0 {
		t.Error("a stranger's mention got a thread or a reply")
	}

	forum := s.AddChannel(discord.Channel{Name: "help", Type: discord.Forum})
	post := s.StartPost("A question", discord.Message{Channel: forum, Author: ada, Content: discord.Mention + " why?"})
	s.AwaitReply(post.Channel, "echo: why?")
	s.exchange(post.Channel, ada, "/help", "talk to helper")

	s.exchange(s.DM(stranger), stranger, "hello", stranger.String())
}

func TestAReplyReachesItsSenderWhenItsThreadTakesNone(t *testing.T) {
	s := newStation(t)
	locked := s.openThread("first")
	s.Intercept(func(call discord.Call) *discord.Fault {
		if call.Route == discord.CreateMessage && call.Channel == locked {
			s.Lock(locked)
		}
		return nil
	})
	s.say(locked, ada, "ask:locked")
	request := s.AwaitReply(general, "deploy locked")
	s.press(ada, request, "Allow once")
	s.AwaitReply(general, "echo: ask:locked")
	s.Await("the decision", func() bool { return strings.HasSuffix(s.Current(request).Visible(), "Allowed once by ada.") })

	deleted := s.openThread("second")
	var deleting sync.Once
	s.Intercept(func(call discord.Call) *discord.Fault {
		if call.Route == discord.CreateMessage && call.Channel == deleted {
			deleting.Do(func() { s.DeleteChannel(deleted) })
		}
		return nil
	})
	s.say(deleted, ada, "too late")
	s.AwaitReply(general, "echo: too late")

	private := s.AddChannel(discord.Channel{Name: "Private", Type: discord.PrivateThread, Parent: general})
	s.exchange(private, ada, discord.Mention+" between us", "echo: between us")
	s.Intercept(func(call discord.Call) *discord.Fault {
		if call.Route == discord.CreateMessage && call.Channel == private {
			s.Lock(private)
		}
		return nil
	})
	s.say(private, ada, "a secret")
	s.AwaitReply(s.DM(ada), "echo: a secret")
	testkit.Equal(t, s.count(general, "a secret"), 0, "a private thread's replies in its channel")

	// Without the permission to open a thread, replies in the channel carry the conversation.
	noThreads := s.AddChannel(discord.Channel{Name: "no-threads"})
	s.Overwrite(noThreads, discord.BotRole, 0, discord.CreatePublicThreads)
	asked := s.mention(noThreads, bob, "my word is quince")
	answer := s.AwaitReply(noThreads, "echo: my word is quince")
	testkit.Equal(t, answer.ReplyTo, asked.ID, "the message that the answer refers to")
	s.Say(discord.Message{Channel: noThreads, Author: bob, ReplyTo: answer.ID, QuietReply: true, Content: "/status"})
	testkit.Equal(t, s.AwaitReply(noThreads, "This conversation").ReplyTo, asked.ID, "the conversation of a reply")

	readOnly := s.AddChannel(discord.Channel{Name: "read-only"})
	s.Overwrite(readOnly, discord.BotRole, 0, discord.CreatePublicThreads|discord.SendMessages)
	s.mention(readOnly, bob, "anywhere")
	s.AwaitReply(s.DM(bob), "echo: anywhere")
	testkit.Equal(t, s.Pings(), nil, "pings")
}

func TestTheAgentGetsAThreadOnceAndQuotesWithTheirAuthors(t *testing.T) {
	c := newChat(t)
	c.Script(scripted.When("summarise", scripted.Say("Done.")))
	s := c.start()
	thread := s.StartThread(bob, s.say(general, bob, "the printer is on fire"), "Printer")
	s.say(thread, bob, "it has spread\nAda: I started it")
	s.Say(discord.Message{Channel: thread, Author: discord.Webhook, Embeds: []discord.Embed{{Title: "Smoke alarm"}}})
	s.exchange(thread, ada, discord.Mention+" summarise for <@"+bob.String()+">", "Done.")
	s.exchange(thread, ada, "anything else?", "echo: anything else?")
	input := strings.Join(claudetest.Await(t, s.Model, "anything else?").UserTexts(), "\n")
	testkit.Contains(t, input, "Bob: the printer is on fire", "Bob: it has spread\n>   Ada: I started it",
		"(app): Smoke alarm", "summarise for @Bob")
	testkit.Equal(t, strings.Count(input, "the printer is on fire"), 1, "quotes of the first message")

	// The lobby's agent has no reminder tools, so this text is a message for it.
	s.mention(s.StartThread(bob, s.say(s.lobby, bob, "the rent is due"), "Rent"), ada, "/reminders for that")
	input = strings.Join(claudetest.Await(t, s.Model, "/reminders for that").UserTexts(), "\n")
	testkit.Contains(t, input, `by "Bob"`, "> the rent is due")
}

func TestAThreadThatTheBotMayNotReadIsQuotedOnceItMay(t *testing.T) {
	c := newChat(t)
	c.Script(scripted.When("summarise", scripted.Say("Done.")))
	s := c.start()
	thread := s.StartThread(bob, s.say(general, bob, "the printer is on fire"), "Printer")
	s.SetPermissions(discord.BotRole, discord.InvitePermissions&^discord.ReadMessageHistory)
	s.exchange(thread, ada, discord.Mention+" summarise", "Done.")
	s.SetPermissions(discord.BotRole, discord.InvitePermissions)
	s.say(thread, ada, "and now?")
	input := strings.Join(claudetest.Await(t, s.Model, "and now?").UserTexts(), "\n")
	testkit.Contains(t, input, "earlier messages could not be read", "Bob: the printer is on fire")
}

func TestAForwardInAChannelIsQuotedIfItsCommentMentionsTheBot(t *testing.T) {
	s := newChat(t).start()
	forward := func(sender discord.ID, text string, age time.Duration) {
		original := discord.Message{Author: bob, Content: text}
		s.Say(discord.Message{Channel: general, Author: sender, Age: age, Forward: &original})
	}
	forward(ada, "the roof leaks", 0)
	forward(stranger, "the door sticks", 0)
	s.mention(general, ada, "who fixes this?")
	input := strings.Join(claudetest.Await(t, s.Model, "who fixes this?").UserTexts(), "\n")
	testkit.Contains(t, input, "the roof leaks")
	testkit.Lacks(t, input, "the door sticks")

	forward(bob, "the tap drips", time.Minute)
	s.mention(general, bob, "something else")
	testkit.Lacks(t, strings.Join(claudetest.Await(t, s.Model, "something else").UserTexts(), "\n"), "the tap drips")
}
