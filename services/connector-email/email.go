// Package email is the email connector. It reads a mailbox over IMAP, which it
// never changes, and answers over SMTP.
package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/service"
)

// Run answers the workspace's mail until ctx ends.
func Run(ctx context.Context, env *service.Runtime) error {
	account, err := loadAccount(env.Workspace, env.Secret)
	if err != nil {
		return err
	}
	if err := awaitLogins(ctx, env, account); err != nil {
		return err
	}
	if account.trustUnauthenticated {
		env.Log.Warn("trust_unauthenticated is set: anyone who forges a From header can act as a listed person")
	}
	client, err := connector.Open(ctx, env)
	if err != nil {
		return err
	}
	return client.Run(ctx, newChannel(account, env, client))
}

// A channel is one mail account, as the connector client sees it.
type channel struct {
	account
	interpreter
	env    *service.Runtime
	client *connector.Client
	// countsMu guards updates of the stored daily counts, which both mails and wait notices change.
	countsMu sync.Mutex
}

func newChannel(a account, env *service.Runtime, client *connector.Client) *channel {
	hasInboundHandler := func(text string) bool {
		_, matches := env.Manifest.Current().InboundHandler(text)
		return matches
	}
	return &channel{
		account: a, env: env, client: client,
		interpreter: interpreter{
			recipient: a.address, hasInboundHandler: hasInboundHandler, commands: command.In(env.Manifest.Current),
		},
	}
}

var _ interface {
	connector.QueuesMessages
	connector.DeliveryTarget
	connector.ApprovalFollower
} = (*channel)(nil)

// QueuesMessages makes the mails of one thread wait for each other, so that none is refused as busy.
func (*channel) QueuesMessages() {}

func reconnectBackoff() backoff.Backoff {
	return backoff.Backoff{Min: 500 * time.Millisecond, Max: 30 * time.Second}
}

// awaitLogins returns once both servers have accepted the login. It waits for a
// server that is down, and fails on an error that only the operator can fix.
func awaitLogins(ctx context.Context, env *service.Runtime, a account) error {
	for pause := reconnectBackoff(); ; {
		errs := []error{a.checkIMAP(ctx), a.checkSMTP(ctx)}
		for _, err := range errs {
			if fault, ok := errors.AsType[setupError](err); ok {
				return fmt.Errorf("%w; %s", err, fault.fix)
			}
		}
		err := cmp.Or(errs...)
		if err == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		env.Log.Warn("waiting for the mail server", "error", err)
		env.Health.Unready(err.Error())
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}
