//go:build slow

package discord_test

import (
	"testing"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestDoctorAndServeSayWhatIsWrongWithTheApplication(t *testing.T) {
	c := newChat(t)
	doctor := func(wantStatus int, want ...string) {
		t.Helper()
		result := c.Run("doctor")
		testkit.Contains(t, result.Stdout, want...)
		testkit.Lacks(t, result.Stdout+result.Stderr, discord.Token)
		testkit.Equal(t, result.Status, wantStatus, "doctor's exit status")
	}
	serveFails := func(want string) {
		t.Helper()
		result := c.Run("serve")
		testkit.Contains(t, result.Stderr, want)
		testkit.Lacks(t, result.Stderr, discord.Token)
		testkit.Equal(t, result.Status, 1, "serve's exit status")
	}
	const invite = "https://discord.com/oauth2/authorize?client_id=900000000000000001" +
		"&scope=bot+applications.commands&permissions=309237746752"
	doctor(0, "@station", "the Message Content intent is on", "every permission", invite)

	c.SetInGuild(false)
	doctor(0, "the bot is in no server", invite)
	c.SetInGuild(true)

	c.SetPermissions(discord.BotRole, discord.InvitePermissions&^(discord.SendMessagesInThreads|discord.AttachFiles))
	c.Configure(func(s *discord.Settings) {
		s.MessageContent, s.InteractionsURL, s.IdentifiesLeft = false, "https://example.com", 3
	})
	doctor(1, "turn on Message Content Intent", "lacks Send Messages in Threads", "lacks Attach Files",
		"Interactions Endpoint URL", "3 of the day's 1000 identifies", invite)
	serveFails("turn on Message Content Intent")

	c.Configure(func(s *discord.Settings) { s.Token = "another" })
	doctor(1, "Discord rejected the token in connectors.discord.token")
	serveFails("Discord rejected the token in connectors.discord.token")
	testkit.Equal(t, c.Gateway().Connections, 0, "connections to the gateway")
}
