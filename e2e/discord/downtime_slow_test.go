//go:build slow

package discord_test

import (
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const historyRead = "read the history for missed messages"

func TestARestartResumesTheSessionAndGetsWhatTheHistoryLacks(t *testing.T) {
	s := newStation(t)
	offer := text("Pick one.")
	offer.Buttons = []*pb.Button{{Id: "pick", Label: "Pick"}}
	s.deliver(bob, offer)
	post := s.AwaitReply(s.DM(bob), "Pick one.")
	s.exchange(s.DM(ada), ada, "before", "echo: before")
	s.stop()

	s.press(bob, post, "Pick")
	s.dm(stranger, "who am I?")
	s.dm(ada, "missed")
	s.startConnector()
	s.AwaitReply(s.DM(bob), "echo: pick")
	s.AwaitReply(s.DM(stranger), "no access")
	s.AwaitReply(s.DM(ada), "echo: missed")
	s.awaitLog(historyRead, 2)
	s.awaitAnswered()
	testkit.Equal(t, s.texts(s.DM(ada)), []string{"echo: before", "echo: missed"})
	testkit.Equal(t, s.Gateway().Identifies, 1, "identifies")
}

func TestEveryKindOfDisconnectionIsResumed(t *testing.T) {
	c := newChat(t)
	c.UseFakeClaude()
	c.Configure(func(settings *discord.Settings) { settings.HeartbeatInterval = 2 * time.Second })
	s := c.start()
	for name, disconnect := range map[string]func(){
		"a cut": s.CutSockets, "a request": s.Reconnect, "an interruption": s.InterruptSessions, "silence": s.Silence,
		"a close code": func() { s.CloseSockets(4000) },
	} {
		resumes := s.Gateway().Resumes
		disconnect()
		s.exchange(s.DM(ada), ada, "after "+name, "echo: after "+name)
		s.Await("a resume after "+name, func() bool { return s.Gateway().Resumes > resumes })
	}
	// One field of an unknown type costs neither the connection nor the message.
	id := s.say(general, bob, "only for its id").ID
	s.Dispatch("MESSAGE_CREATE", `{"id": "`+id.String()+`", "channel_id": "`+s.DM(bob).String()+`", "embeds": 7,
		"author": {"id": "`+bob.String()+`"}, "content": "from the future", "components": [{"type": 999}]}`)
	s.AwaitReply(s.DM(bob), "echo: from the future")
	testkit.Equal(t, len(s.texts(s.DM(ada))), 5, "the answers")
	testkit.Equal(t, s.Gateway().Identifies, 1, "identifies")
}

func TestARequestForAHeartbeatIsAnsweredAtOnce(t *testing.T) {
	c := newChat(t)
	c.UseFakeClaude()
	// With this interval, no regular heartbeat is sent during the test.
	c.Configure(func(settings *discord.Settings) { settings.HeartbeatInterval = 1000 * time.Hour })
	s := c.start()
	s.Await("the bot to come online", func() bool { return s.Gateway().Online == 1 })
	before := s.Gateway().Heartbeats
	s.RequestHeartbeat()
	s.Await("a heartbeat", func() bool { return s.Gateway().Heartbeats > before })
	testkit.Equal(t, s.Gateway().Connections, 1, "connections to the gateway")
}

func TestANewSessionAnswersTheHistoryOnce(t *testing.T) {
	c := newChat(t)
	c.UseFakeClaude()
	older := c.Say(discord.Message{Channel: general, Author: ada, Content: discord.Mention + " old", Age: time.Minute})
	s := c.start()
	joined, archived := s.openThread("first"), s.openThread("second")
	s.ignores(older)
	s.stop()
	s.EndSessions()

	// The position is moved back to before the limit, as after two days of downtime.
	servicetest.Must(t, connector.ChangeState(t.Context(), s.stores.State, "position", func(at *string) { *at = "1" }))
	late := s.AddChannel(discord.Channel{Name: "late"})
	expired := s.Say(discord.Message{Channel: late, Author: ada, Content: discord.Mention + " no", Age: 25 * time.Hour})
	unreadable := s.AddChannel(discord.Channel{Name: "no-history"})
	s.Overwrite(unreadable, discord.BotRole, 0, discord.ReadMessageHistory)
	s.mention(unreadable, ada, "lost")
	for _, word := range []string{"one", "two", "three"} {
		s.dm(bob, word)
	}
	for range 120 {
		s.say(general, stranger, "chatter")
	}
	mention := s.mention(general, ada, "missed")
	s.say(joined, bob, "in the thread")
	s.say(archived, bob, "in the archived thread")
	s.Archive(archived)
	unrelated := s.say(s.StartThread(bob, s.say(general, bob, "a topic"), "A topic"), bob, "not for the bot")
	s.startConnector()

	s.AwaitReply(mention.ID, "echo: missed")
	s.AwaitReply(joined, "echo: in the thread")
	s.AwaitReply(archived, "echo: in the archived thread")
	s.AwaitReply(s.DM(bob), "three")
	s.awaitLog("skipped the messages that are more than 24 hours old", 1)
	s.awaitLog("the bot lacks the permission Read Message History", 1)
	s.awaitLog(historyRead, 2)
	s.ignores(expired, unrelated)

	s.EndSessions()
	s.awaitLog(historyRead, 3)
	s.awaitAnswered()
	testkit.Equal(t, s.texts(s.DM(bob)), []string{"echo: one + two + three"})
	testkit.Equal(t, []int{len(s.texts(mention.ID)), len(s.texts(joined)), len(s.texts(archived))}, []int{1, 2, 2})
}

func TestACrashLoopCannotUseUpTheIdentifies(t *testing.T) {
	const waiting = "waiting to connect, so that Discord does not reset the token"
	s := newStation(t)
	s.Configure(func(settings *discord.Settings) { settings.RateLimits = true })
	for range 10 {
		s.stop()
		s.EndSessions()
		waits := strings.Count(s.fixture.Log(), waiting)
		s.startConnector()
		servicetest.Eventually(t, "a session or a wait", func() bool {
			return s.Gateway().Online == 1 || strings.Count(s.fixture.Log(), waiting) > waits
		})
	}
	s.awaitLog(waiting, 6)
	testkit.Equal(t, s.Gateway().Identifies, 5, "identifies in eleven starts")
}

func TestTheLastIdentifiesAreNeverUsed(t *testing.T) {
	c := newChat(t)
	c.UseFakeClaude()
	c.Configure(func(settings *discord.Settings) {
		settings.IdentifiesLeft, settings.IdentifiesResetAfter = 100, time.Second
	})
	s := c.start()
	s.awaitLog("only 100 of the day's identifies are left", 1)
	s.dm(ada, "while it waits")
	testkit.Equal(t, s.Gateway().Connections, 0, "connections")
	s.Configure(func(settings *discord.Settings) { settings.IdentifiesLeft = 1000 })
	s.AwaitReply(s.DM(ada), "echo: while it waits")
}
