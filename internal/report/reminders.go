package report

import (
	"context"
	"slices"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// checkReminders adds a problem if people have reminders and no scheduler runs. A scheduler that the
// manifest's jobs need is reported by checkServices.
func (s *Status) checkReminders(
	ctx context.Context, stores *store.Store, m *manifest.Manifest, live []*pb.Presence,
) error {
	isScheduler := func(p *pb.Presence) bool { return p.Service == manifest.ConnectorScheduler }
	if slices.ContainsFunc(live, isScheduler) || slices.Contains(m.Configured(), manifest.ConnectorScheduler) {
		return nil
	}
	lists, err := stores.Reminders.All(ctx)
	if len(lists) > 0 {
		s.addProblem(Absent, "no scheduler service is running, so reminders do not fire",
			"start it, or run `openstation serve`")
	}
	return err
}
