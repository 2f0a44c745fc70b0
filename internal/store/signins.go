package store

import (
	"context"
	"errors"
	"time"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// SignInStore is the name of the store that holds the console's links and sessions.
	SignInStore = "console-signins"
	// SignInTTL is how long that store keeps a record, and so how long a session can last.
	SignInTTL = 24 * time.Hour

	consoleRole = "console"
)

// RevokeSignIns deletes the console's links and sessions that match.
func (c *ConnectorStores) RevokeSignIns(ctx context.Context, matches func(*pb.SignIn) bool) error {
	entries, err := c.SignIns.Select(ctx, matches)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		// A record is never rewritten, so a conflict means that it has already been deleted.
		if err := c.SignIns.Delete(ctx, entry); err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return nil
}
