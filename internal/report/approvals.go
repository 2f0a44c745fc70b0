package report

import (
	"context"
	"slices"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/store"
)

func (s Storage) hasApprovals() bool {
	hasRequests := func(size store.Size) bool { return size.Name == "approvals" && size.Records > 0 }
	return slices.ContainsFunc(s.Stores, hasRequests)
}

// countApprovals needs no live service, because requests wait through a restart.
func (s *Status) countApprovals(ctx context.Context, b *bus.Bus, stores *store.Store) error {
	open, err := approval.Requests{Store: stores, Bus: b}.Open(ctx)
	s.WaitingApprovals = len(open)
	return err
}
