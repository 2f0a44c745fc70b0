//go:build slow

package discord_test

import (
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func TestAKillLosesNothingAndRepeatsNothing(t *testing.T) {
	const kind stack.Kind = "connector-discord"
	c := newChat(t)
	journal := stack.UseJournal(t, c.Workspace)
	c.ShortenTimers()
	services := stack.New(t, c.Workspace, 1, stack.Bridge, stack.Turnrunner, stack.Executor, kind)
	process := services.First(kind)
	stores, err := store.OpenConnectorStores(t.Context(), services.Connect(), manifest.ConnectorDiscord, nil)
	servicetest.Must(t, err)

	t.Log("a kill in mid-turn")
	thread := c.mention(general, ada, "wait:3000").ID
	servicetest.Eventually(t, "the turn to start", func() bool { return len(journal.Runs()) == 1 })
	process.Kill()
	process.Start()
	c.AwaitReply(thread, "echo: wait:3000")
	awaitClosed(t, stores)
	testkit.Equal(t, c.texts(thread), []string{"echo: wait:3000"})

	// killAt kills the connector when Discord has posted one part of a reply, and has not yet answered the call.
	killAt := func(part int32, message string, beforeRestart func()) {
		var posts atomic.Int32
		before, never := len(c.texts(thread)), make(chan struct{})
		c.Intercept(func(call discord.Call) *discord.Fault {
			if call.Route == discord.CreateMessage && !isSilent(call) && posts.Add(1) == part {
				return &discord.Fault{Hold: never}
			}
			return nil
		})
		c.say(thread, ada, message)
		c.Await("the part to be posted", func() bool { return len(c.texts(thread)) == before+int(part) })
		process.Kill()
		testkit.Lacks(t, process.Log(), discord.Token)
		beforeRestart()
		process.Start()
		awaitClosed(t, stores)
	}
	long := func(word string) string { return strings.Repeat(word+strings.Repeat("x", 1200)+"\n\n", 5) }

	t.Log("a kill between a send and its note, after which only the nonce can stop the repeat")
	killAt(2, long("pear"), func() {
		c.SetPermissions(discord.BotRole, discord.InvitePermissions&^discord.ReadMessageHistory)
	})
	testkit.Equal(t, c.count(thread, "pear"), 5, "the paragraphs")

	t.Log("the same, after Discord has forgotten the nonce")
	c.SetPermissions(discord.BotRole, discord.InvitePermissions)
	killAt(3, long("plum"), c.ExpireNonces)
	testkit.Equal(t, c.count(thread, "plum"), 5, "the paragraphs")

	testkit.Equal(t, len(journal.Runs()), 3, "the turns")
	testkit.Equal(t, c.Gateway().Identifies, 1, "identifies")
}

// isSilent reports whether a call posts a progress message.
func isSilent(call discord.Call) bool {
	var body struct{ Flags int }
	return json.Unmarshal(call.Body, &body) == nil && body.Flags&discord.FlagSuppressNotifications != 0
}
