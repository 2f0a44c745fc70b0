package jobs

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// Progress records which of a schedule's occurrences are over. Unlike a receipt, it never expires.
type Progress struct {
	// Timing is the result of [Timing] for the schedule that Through belongs to.
	Timing string `json:"timing"`
	// Through is the last occurrence that was fired or skipped. Before the first occurrence, it is the
	// time at which the scheduler first read this timing.
	Through time.Time `json:"through"`
	// Run is the key of the last run.
	Run string `json:"run,omitempty"`
}

// Timing identifies a schedule's cron line and zone.
func Timing(s manifest.Schedule) string { return s.Cron + " " + s.Timezone.String() }

// ReadProgress reads a schedule's progress. If that is unreadable, it may return an empty note with the error.
// Saving that note replaces what is stored.
func ReadProgress(ctx context.Context, notes Notes, schedule string) (*Note[Progress], error) {
	return readNote[Progress](ctx, notes, schedule)
}

// StoredSchedules returns the names of the schedules that have stored progress.
func StoredSchedules(ctx context.Context, notes Notes) ([]string, error) {
	keys, err := noteKeys(ctx, notes)
	return slices.DeleteFunc(keys, func(key string) bool { return strings.Contains(key, "=") }), err
}
