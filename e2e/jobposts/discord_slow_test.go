//go:build slow

package jobposts_test

import (
	"fmt"
	"testing"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
)

func TestAnAnswerToADiscordPostGetsThePostOrContinuesTheRun(t *testing.T) {
	t.Parallel()
	chat := discord.New(t)
	s := newStation(t, chat.Connector(), fmt.Sprintf("{connector: discord, chat: %s}", discord.General))
	s.serve = s.Serve()
	for _, trigger := range []string{"plain", "resumes", "resumes"} {
		s.run(trigger)
	}
	posts := chat.Replies(discord.General)
	say := func(m discord.Message, thread discord.ID) {
		m.Author = discord.Ada
		chat.Say(m)
		chat.AwaitReply(thread, "echo: "+m.Content)
	}

	thread := chat.StartThread(discord.Ada, posts[0], "About the build")
	say(discord.Message{Channel: thread, Content: "yes please"}, thread)
	s.expect("yes please", view{Posts: 1})

	say(discord.Message{Channel: discord.General, ReplyTo: posts[1].ID, Content: "go on"}, posts[1].ID)
	s.expect("go on", view{Posts: 1, InRun: true})
	say(discord.Message{Channel: posts[1].ID, Content: "and then"}, posts[1].ID)
	s.expect("and then", view{Posts: 1, InRun: true})

	chat.Press(discord.Ada, posts[2], "retry")
	chat.AwaitReply(posts[2].ID, "echo: retry")
	s.expect("retry", view{InRun: true})
}
