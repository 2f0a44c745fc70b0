package erase

import (
	"context"

	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// signOut deletes the person's links and sessions in the console, which hold their name.
func (p *Plan) signOut(ctx context.Context) error {
	console := p.connectors[manifest.ConnectorConsole]
	if console == nil || p.who.name == "" {
		return nil
	}
	return console.RevokeSignIns(ctx, func(record *pb.SignIn) bool { return record.Person == p.who.name })
}
