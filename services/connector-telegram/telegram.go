// Package telegram connects a workspace to a Telegram bot. It polls for
// updates, so it needs no public address.
package telegram

import (
	"context"

	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/service"
)

// Run is the Telegram connector. A token that Telegram rejects ends it; an
// outage is waited out.
func Run(ctx context.Context, env *service.Runtime) error {
	api, err := newAPI(env.Workspace, env.Secrets)
	if err != nil {
		return err
	}
	defer api.close()
	me, err := logIn(ctx, env, api)
	if err != nil {
		return err
	}
	client, err := connector.Open(ctx, env)
	if err != nil {
		return err
	}
	return client.Run(ctx, &channel{
		env: env, client: client, api: api, me: me, migrations: newChatMigrations(client.State, env.Log),
		commands: command.In(env.Manifest.Current),
		hasInboundHandler: func(text string) bool {
			_, matches := env.Manifest.Current().InboundHandler(text)
			return matches
		},
	})
}

// channel is one bot, as the connector client sees it.
type channel struct {
	env        *service.Runtime
	client     *connector.Client
	api        *api
	me         *models.User
	migrations *chatMigrations
	budgets    chatBudgets

	commands          command.Set
	hasInboundHandler func(text string) bool
}

var _ interface {
	connector.Channel
	connector.Chat
	connector.ButtonSender
	connector.ButtonRemover
	connector.ApprovalEditor
	connector.Reactor
	connector.FileSender
	connector.Downloader
	connector.DeliveryTarget
	connector.PostLocator
	connector.TypingIndicator
	connector.Previewer
} = (*channel)(nil)

// logIn returns the bot's own account.
func logIn(ctx context.Context, env *service.Runtime, api *api) (*models.User, error) {
	pause := connector.ReconnectBackoff()
	for {
		attempt, cancel := context.WithTimeout(ctx, quickTimeout)
		me, err := api.GetMe(attempt)
		cancel()
		switch {
		case err == nil:
			env.Log.Info("logged in to Telegram", "bot", "@"+me.Username)
			return me, nil
		case asAPIError(err).badToken():
			return nil, errBadToken
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		}
		env.Health.Unready("cannot reach Telegram")
		env.Log.Warn("cannot reach Telegram; trying again", "error", err)
		if err := waitToRetry(ctx, &pause, err); err != nil {
			return nil, err
		}
	}
}

// waitToRetry pauses after a failure, for as long as Telegram asked if it did.
func waitToRetry(ctx context.Context, pause *backoff.Backoff, failure error) error {
	if wait := asAPIError(failure).retryAfter(); wait > 0 {
		return backoff.Sleep(ctx, wait)
	}
	return pause.Wait(ctx)
}
