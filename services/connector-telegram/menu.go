package telegram

import (
	"context"
	"slices"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
)

// menuPoll is how often the manifest is checked for a change to the menu.
const menuPoll = 2 * time.Second

// followMenu keeps the bot's menu in line with the manifest until ctx ends.
func (c *channel) followMenu(ctx context.Context) {
	var published []models.BotCommand
	for ; ctx.Err() == nil; _ = backoff.Sleep(ctx, menuPoll) {
		if menu := menuFor(c.env.Manifest.Current()); !slices.Equal(menu, published) {
			c.publishMenu(ctx, menu)
			published = menu
		}
	}
}

// menuFor returns the commands whose features the manifest has.
func menuFor(m *manifest.Manifest) (menu []models.BotCommand) {
	for _, entry := range command.Menu(manifest.ConnectorTelegram, m) {
		menu = append(menu, models.BotCommand{Command: entry.Name, Description: entry.Summary})
	}
	return menu
}

// publishMenu sets the bot's menu. It gives up on a permanent error, because the commands work without a menu.
func (c *channel) publishMenu(ctx context.Context, menu []models.BotCommand) {
	pause := connector.ReconnectBackoff()
	for {
		_, err := c.api.SetMyCommands(ctx, &bot.SetMyCommandsParams{Commands: menu})
		if err == nil || ctx.Err() != nil {
			return
		}
		c.env.Log.Warn("could not set the command menu", "error", err)
		if asAPIError(err).permanent() || waitToRetry(ctx, &pause, err) != nil {
			return
		}
	}
}
