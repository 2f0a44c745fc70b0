package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/telemetry"
)

const (
	botTokenKey = "connectors.slack.bot_token"
	appTokenKey = "connectors.slack.app_token"
	apiURLKey   = "connectors.slack.api_url"
	threadsKey  = "connectors.slack.threads"

	botTokenFix = "use the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page"
	appTokenFix = "use an app-level token (xapp-…) with the scope connections:write, " +
		"from the app's Basic Information page"
	apiURLFix = "leave it out, or give the Web API's base address, such as " + slackapi.APIURL

	loginTimeout = 10 * time.Second
)

// newClient makes a client from the manifest, and adds its tokens to secrets.
func newClient(w service.Workspace, secrets *telemetry.Secrets) (*webClient, error) {
	config := w.Manifest.Current().Connectors[manifest.ConnectorSlack]
	if config == nil {
		return nil, connector.BadSetting(
			"the manifest does not configure Slack", "add connectors.slack, with bot_token and app_token",
		)
	}
	bot, botErr := connector.ReadToken(w, secrets, botTokenKey, config.Values["bot_token"], botTokenFix)
	app, appErr := connector.ReadToken(w, secrets, appTokenKey, config.Values["app_token"], appTokenFix)
	base, baseErr := connector.ReadAPIURL(w, apiURLKey, config.Values["api_url"], slackapi.APIURL, apiURLFix)
	if err := cmp.Or(botErr, appErr, baseErr); err != nil {
		return nil, err
	}
	return clientAt(base+"/", bot, app), nil
}

// answersMentionsOnly reads the threads setting.
func answersMentionsOnly(w service.Workspace) (bool, error) {
	const fix = "write follow or mention, or leave it out"
	mode, err := w.Setting(threadsKey, w.Manifest.Current().Connectors[manifest.ConnectorSlack].Values["threads"])
	if err != nil {
		return false, connector.BadSetting(err.Error(), fix)
	}
	if mode != "" && mode != "follow" && mode != "mention" {
		return false, connector.BadSetting(threadsKey+" is neither follow nor mention", fix)
	}
	return mode == "mention", nil
}

// logIn checks both tokens, for as long as it takes Slack to answer, and
// returns who the bot is.
func logIn(ctx context.Context, env *service.Runtime, api *webClient) (*slackapi.AuthTestResponse, error) {
	pause := connector.ReconnectBackoff()
	for {
		attempt, cancel := context.WithTimeout(ctx, loginTimeout)
		self, err := checkBotToken(attempt, api)
		if err == nil {
			err = checkAppToken(attempt, api)
		}
		cancel()
		if err == nil {
			env.Log.Info("logged in to Slack", "team", self.Team, "bot", self.User)
			for _, finding := range checkScopes(self) {
				if finding.Fix != "" {
					env.Log.Warn(finding.Detail, "fix", finding.Fix)
				}
			}
			return self, nil
		}
		if err := waitToRetry(ctx, env, &pause, err); err != nil {
			return nil, err
		}
	}
}

// waitToRetry reports an outage and pauses. It returns an error if there is no
// point in trying again.
func waitToRetry(ctx context.Context, env *service.Runtime, pause *backoff.Backoff, cause error) error {
	if connector.IsBadSetting(cause) || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), cause)
	}
	env.Health.Unready("cannot reach Slack: " + cause.Error())
	env.Log.Warn("cannot reach Slack; trying again", "error", cause)
	return pauseAfter(ctx, pause, cause)
}

// pauseAfter waits for as long as Slack asked, or else for the next pause.
func pauseAfter(ctx context.Context, pause *backoff.Backoff, cause error) error {
	if limited, ok := errors.AsType[*slackapi.RateLimitedError](cause); ok && limited.RetryAfter > 0 {
		return backoff.Sleep(ctx, limited.RetryAfter)
	}
	return pause.Wait(ctx)
}

func checkBotToken(ctx context.Context, api *webClient) (*slackapi.AuthTestResponse, error) {
	self, err := api.AuthTestContext(ctx)
	if err != nil {
		return nil, asBadSetting(err, botTokenKey, botTokenFix)
	}
	if self.BotID == "" {
		return nil, connector.BadSetting(botTokenKey+" is not a bot token", botTokenFix)
	}
	return self, nil
}

// checkAppToken asks for a socket's address. It does not connect, so it takes
// no events from a connector that is running.
func checkAppToken(ctx context.Context, api *webClient) error {
	_, _, err := api.StartSocketModeContext(ctx)
	return asBadSetting(err, appTokenKey, appTokenFix)
}

// asBadSetting turns the refusal of a call that takes nothing but a token into a
// bad setting. Other errors stay as they are.
func asBadSetting(err error, key, fix string) error {
	if code := errorCode(err); code != "" && !isOutage(code) {
		return connector.BadSetting(fmt.Sprintf("Slack rejected the token in %s (%s)", key, code), fix)
	}
	if status, ok := errors.AsType[slackapi.StatusCodeError](err); ok && status.Code == http.StatusNotFound {
		return connector.BadSetting("there is no Slack API at "+apiURLKey, apiURLFix)
	}
	return err
}
