package discord

import (
	"context"
	"slices"
	"time"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/manifest"
)

// menuPoll is how often the manifest is checked for a change to the slash commands.
const menuPoll = 2 * time.Second

// followMenu keeps the application's slash commands in line with the manifest until ctx ends. It gives up
// on a menu that Discord refuses, because typed commands work without one.
func (c *channel) followMenu(ctx context.Context) {
	var published []command.Command
	pause := backoff.Backoff{Min: time.Second, Max: 10 * time.Minute}
	for ; ctx.Err() == nil; _ = backoff.Sleep(ctx, menuPoll) {
		menu := command.Menu(manifest.ConnectorDiscord, c.env.Manifest.Current())
		if slices.Equal(menu, published) {
			continue
		}
		err := c.api.send(ctx, rest.SetGlobalCommands.Compile(nil, c.self.application.ID), slashCommands(menu))
		if err != nil && ctx.Err() == nil {
			c.env.Log.Warn("could not register the slash commands", "error", err)
		}
		if err == nil || isPermanent(err) {
			published = menu
		} else {
			_ = pause.Wait(ctx) // The loop ends if ctx has.
		}
	}
}

func slashCommands(menu []command.Command) (all []disgo.SlashCommandCreate) {
	for _, entry := range menu {
		slash := disgo.SlashCommandCreate{
			Name: entry.Name, Description: entry.Summary,
			Contexts: []disgo.InteractionContextType{disgo.InteractionContextTypeGuild, disgo.InteractionContextTypeBotDM},
		}
		switch entry.Name {
		case command.Agent:
			slash.Options = append(slash.Options,
				disgo.ApplicationCommandOptionString{Name: "name", Description: "The agent to switch to"})
		case command.Reminders:
			slash.Options = append(slash.Options,
				disgo.ApplicationCommandOptionString{Name: "action", Description: `To cancel one, write "cancel" and its id`})
		}
		all = append(all, slash)
	}
	return all
}
