package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/timetable"
)

// A scheduleState is what the leader knows about one schedule.
type scheduleState struct {
	progress *jobs.Note[jobs.Progress]
	warned   bool // The log already says that the clock is behind the progress.
}

// A scheduleRunner fires schedules for as long as this scheduler is the leader.
type scheduleRunner struct {
	env    *service.Runtime
	client *connector.Client
	inbox  *connector.Inbox
	states map[string]*scheduleState // nil until read
}

// advance fires every schedule that is due at now.
func (r *scheduleRunner) advance(ctx context.Context, now time.Time) error {
	for {
		// A conflict means that another scheduler wrote the state, which happens when one of the two was
		// paused. The states are then read again.
		if err := r.advanceAll(ctx, now); !errors.Is(err, store.ErrConflict) {
			return err
		}
		r.states = nil
	}
}

func (r *scheduleRunner) advanceAll(ctx context.Context, now time.Time) error {
	if r.states == nil {
		if err := r.load(ctx); err != nil {
			return err
		}
	}
	schedules := r.env.Manifest.Current().Schedules
	for name, state := range r.states {
		// The state of a removed schedule is deleted. Otherwise the schedule would make up for a missed
		// run if it were added again.
		if _, kept := schedules[name]; !kept {
			if err := state.progress.Delete(ctx); err != nil {
				return fmt.Errorf("forget schedule %s: %w", name, err)
			}
			delete(r.states, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(schedules)) {
		if err := r.advanceOne(ctx, name, schedules[name], now); err != nil {
			return fmt.Errorf("schedule %s: %w", name, err)
		}
	}
	return nil
}

func (r *scheduleRunner) advanceOne(ctx context.Context, name string, schedule manifest.Schedule, now time.Time) error {
	times, err := timetable.New(schedule)
	if err != nil {
		return err
	}
	local := func(at time.Time) string { return at.In(schedule.Timezone).Format(time.RFC3339) }
	log := r.env.Log.With("schedule", name)

	state, err := r.stateOf(ctx, name)
	if err != nil {
		return err
	}
	progress := &state.progress.Value
	if timing := jobs.Timing(schedule); progress.Timing != timing {
		progress.Timing, progress.Through = timing, now.UTC()
		log.Info("schedule set", "next", local(times.Next(now)))
		return state.progress.Save(ctx)
	}
	if progress.Through.Sub(now) > time.Minute && !state.warned {
		log.Warn("the clock has gone back, and the schedule waits for it", "next", local(times.Next(progress.Through)))
		state.warned = true
	}
	due, count := timetable.LastDue(times, progress.Through, now)
	if count == 0 {
		return nil
	}
	log = log.With("due", local(due))
	if count > 1 {
		log.Warn("missed several runs; making up for the latest only", "dropped", count-1)
	}

	overlaps, err := r.client.Pending(ctx, progress.Run)
	if err != nil {
		return err
	}
	if overlaps {
		log.Warn("skipped a run: the one before has not ended", "turn", r.client.TurnID(progress.Run))
	} else {
		// The receipt is stored before the state. After a crash between the two writes, the next leader
		// builds the same key, and the inbox drops the duplicate.
		progress.Run = "schedule " + name + " " + due.UTC().Format(time.RFC3339)
		job := jobs.Ref{Kind: jobs.Schedule, Name: name}.Job()
		if err := r.inbox.Accept(ctx, newRun(progress.Run, job, schedule.Message, schedule.Deliver)); err != nil {
			return err
		}
		log.Info("schedule fired", "turn", r.client.TurnID(progress.Run), "next", local(times.Next(due)))
	}
	progress.Through, state.warned = due.UTC(), false
	return state.progress.Save(ctx)
}

// load reads the state of every stored schedule, so that those which have left the manifest can be deleted.
func (r *scheduleRunner) load(ctx context.Context) error {
	names, err := jobs.StoredSchedules(ctx, r.client.State)
	if err != nil {
		return fmt.Errorf("list the schedules' progress: %w", err)
	}
	r.states = map[string]*scheduleState{}
	for _, name := range names {
		if _, err := r.stateOf(ctx, name); err != nil {
			return fmt.Errorf("schedule %s: %w", name, err)
		}
	}
	return nil
}

// stateOf returns a schedule's state, and reads it on first use.
func (r *scheduleRunner) stateOf(ctx context.Context, name string) (*scheduleState, error) {
	if r.states[name] == nil {
		progress, err := jobs.ReadProgress(ctx, r.client.State, name)
		if progress == nil {
			return nil, err
		}
		if err != nil {
			r.env.Log.Error("cannot read how far a schedule had got; starting from now", "schedule", name, "error", err)
		}
		r.states[name] = &scheduleState{progress: progress}
	}
	return r.states[name], nil
}
