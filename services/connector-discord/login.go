package discord

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/telemetry"
)

const (
	tokenKey  = "connectors.discord.token"
	apiURLKey = "connectors.discord.api_url"

	defaultAPIURL = "https://discord.com/api"
	tokenFix      = "use the token from the Bot page of the application in Discord's developer portal"
	apiURLFix     = "leave it out, or give the API's base address without a version, such as " + defaultAPIURL

	loginTimeout = 10 * time.Second
)

func tokenRejected() error {
	return connector.BadSetting("Discord rejected the token in "+tokenKey, tokenFix)
}

func intentMissing() error {
	return connector.BadSetting(
		"the application lacks the Message Content intent, so the bot cannot read messages in threads",
		"turn on Message Content Intent on the Bot page of the application in Discord's developer portal",
	)
}

// newAPI makes a client from the manifest, and adds its token to secrets.
func newAPI(w service.Workspace, secrets *telemetry.Secrets) (*api, error) {
	config := w.Manifest.Current().Connectors[manifest.ConnectorDiscord]
	if config == nil {
		return nil, connector.BadSetting("the manifest does not configure Discord", "add connectors.discord, with a token")
	}
	token, err := connector.ReadToken(w, secrets, tokenKey, config.Values["token"], tokenFix)
	if err != nil {
		return nil, err
	}
	base, err := connector.ReadAPIURL(w, apiURLKey, config.Values["api_url"], defaultAPIURL, apiURLFix)
	if err != nil {
		return nil, err
	}
	return apiAt(base, token), nil
}

// An identity is the bot behind a token, and the application that the bot belongs to.
type identity struct {
	bot         user
	application application
}

type application struct {
	ID    snowflake              `json:"id"`
	Flags disgo.ApplicationFlags `json:"flags"`
	// InteractionsURL, if it is set, gets presses and slash commands in place of the gateway.
	InteractionsURL string `json:"interactions_endpoint_url"`
}

func (a application) readsMessages() bool {
	return a.Flags&(disgo.ApplicationFlagGatewayMessageContent|disgo.ApplicationFlagGatewayMessageContentLimited) != 0
}

func (a *api) identity(ctx context.Context) (self identity, err error) {
	if self.bot, err = get[user](ctx, a, rest.GetCurrentUser.Compile(nil)); err == nil {
		self.application, err = get[application](ctx, a, rest.GetCurrentApplication.Compile(nil))
	}
	switch statusOf(err) {
	case http.StatusUnauthorized:
		return self, tokenRejected()
	case http.StatusNotFound:
		return self, connector.BadSetting("there is no Discord API at "+apiURLKey, apiURLFix)
	}
	return self, err
}

// logIn checks the token and the intent, for as long as it takes Discord to answer. The gateway would
// report both problems too, but only after it has counted an identify.
func logIn(ctx context.Context, env *service.Runtime, api *api) (identity, error) {
	for pause := connector.ReconnectBackoff(); ; {
		attempt, cancel := context.WithTimeout(ctx, loginTimeout)
		self, err := api.identity(attempt)
		cancel()
		if err == nil && !self.application.readsMessages() {
			return self, intentMissing()
		}
		if err == nil {
			env.Log.Info("logged in to Discord", "bot", self.bot.Username)
			for _, finding := range checkInteractions(self.application) {
				env.Log.Warn(finding.Detail, "fix", finding.Fix)
			}
			return self, nil
		}
		if err := waitToRetry(ctx, env, &pause, err); err != nil {
			return self, err
		}
	}
}

// waitToRetry reports an outage and pauses. It returns an error if there is no point in trying again.
func waitToRetry(ctx context.Context, env *service.Runtime, pause *backoff.Backoff, cause error) error {
	if connector.IsBadSetting(cause) || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), cause)
	}
	if errors.Is(cause, errReconnect) {
		env.Health.Unready("reconnecting to Discord")
		env.Log.Info("reconnecting to Discord", "reason", cause)
	} else {
		env.Health.Unready("cannot reach Discord: " + cause.Error())
		env.Log.Warn("cannot reach Discord; trying again", "error", cause)
	}
	return pause.Wait(ctx)
}
