package jobs

import (
	"context"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
)

// A LastRun describes the latest run of a job that has ended.
type LastRun struct {
	// Time is when the run was started or queued.
	Time time.Time `json:"time"`
	Turn id.Turn   `json:"turn"`
	// Outcome is the result of OutcomeName.
	Outcome string `json:"outcome"`
	// Manual is set if a person started the run.
	Manual bool `json:"manual,omitempty"`
	// Connector is the connector that takes the reply. Delivery is set in its place if none does.
	Connector string   `json:"connector,omitempty"`
	Delivery  Delivery `json:"delivery,omitempty"`
}

// ReadLastRun reads the note about a job's last run.
func ReadLastRun(ctx context.Context, notes Notes, job Ref) (*Note[LastRun], error) {
	return readNote[LastRun](ctx, notes, "last="+string(job.Kind)+"="+job.Name)
}
