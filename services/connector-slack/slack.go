// Package slack is the Slack connector. It receives over Socket Mode, so it
// needs no public address, and sends through the Web API.
package slack

import (
	"context"

	slackapi "github.com/slack-go/slack"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/service"
)

// Run answers Slack messages until ctx ends. It waits for a Slack that cannot
// be reached, and fails on a token that Slack rejects.
func Run(ctx context.Context, env *service.Runtime) error {
	api, err := newClient(env.Workspace, env.Secrets)
	if err != nil {
		return err
	}
	mentionsOnly, err := answersMentionsOnly(env.Workspace)
	if err != nil {
		return err
	}
	self, err := logIn(ctx, env, api)
	if err != nil {
		return err
	}
	client, err := connector.Open(ctx, env)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	c := &channel{
		env: env, api: api, self: self, client: client, mentionsOnly: mentionsOnly, running: running,
		names: newNames(api, env.Log), channels: knownChannels{state: client.State}, loggedOut: make(chan error, 1),
	}
	defer c.indicators.removals.Wait()
	defer stop()
	return client.Run(ctx, c)
}

// A channel is one bot in one Slack workspace.
type channel struct {
	env    *service.Runtime
	api    *webClient
	self   *slackapi.AuthTestResponse
	client *connector.Client
	// mentionsOnly is set if a reply in a joined thread needs a mention too.
	mentionsOnly bool
	// running ends when the process stops.
	running context.Context

	names      *names
	channels   knownChannels
	indicators indicators
	// loggedOut tells Listen that Slack rejects the bot token. The socket has a
	// token of its own, and would go on starting turns that nobody can answer.
	loggedOut chan error
}

var _ interface {
	connector.Channel
	connector.Chat
	connector.ButtonSender
	connector.ButtonRemover
	connector.ApprovalEditor
	connector.FileSender
	connector.Downloader
	connector.DeliveryTarget
	connector.PostLocator
	connector.TypingIndicator
	connector.Previewer
	connector.Reactor
} = (*channel)(nil)
