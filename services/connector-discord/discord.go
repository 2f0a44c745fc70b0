// Package discord is the Discord connector. It receives over the gateway, which is a WebSocket, so it
// needs no public address. It sends through the REST API.
package discord

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/service"
)

// Run answers Discord messages until ctx ends. It waits for a Discord that cannot be reached, and fails
// on a token that Discord rejects and on an application that may not read messages.
func Run(ctx context.Context, env *service.Runtime) error {
	api, err := newAPI(env.Workspace, env.Secrets)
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
	return client.Run(ctx, &channel{
		env: env, api: api, self: self, client: client, directory: newDirectory(api, self.bot.ID, client.State),
		uploads: semaphore.NewWeighted(maxRequest),
	})
}

// A channel is one bot, in all of its servers and DMs.
type channel struct {
	env       *service.Runtime
	api       *api
	self      identity
	client    *connector.Client
	directory *directory
	// uploads limits the bytes of the files that are being sent, because the library holds each in memory.
	uploads *semaphore.Weighted
	posts   knownPosts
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
