package scheduler

import (
	"time"

	"github.com/netresearch/go-cron"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// newTimetable returns a schedule's occurrences. One that names its hours goes
// by the wall clock. One that runs in every hour, or at an interval, keeps its
// pace when the clocks change, as it does under the system's cron.
func newTimetable(schedule manifest.Schedule) (cron.Schedule, error) {
	parsed, err := schedule.Parse()
	const everyHour = 1<<24 - 1
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok || spec.Hour&everyHour == everyHour {
		return parsed, err
	}
	zone := spec.Location
	spec.Location = time.UTC
	return wallClock{readings: spec, zone: zone}, nil
}

// wallClock gives each matching reading of a zone's clocks exactly one
// occurrence. The library alone gives a repeated reading two.
type wallClock struct {
	// readings works on what the clocks show, written as UTC, which has neither
	// gaps nor repeats.
	readings cron.Schedule
	zone     *time.Location
}

// Next returns the first occurrence after a time, or zero if there is none.
func (w wallClock) Next(after time.Time) time.Time {
	reading := after.Add(w.offset(after))
	for {
		if reading = w.readings.Next(reading); reading.IsZero() {
			return reading
		}
		if at := w.reached(reading); at.After(after) {
			return at
		}
	}
}

// reached returns when the clocks first show a reading, or jump over it.
func (w wallClock) reached(reading time.Time) time.Time {
	const day = 24 * time.Hour
	before, after := w.offset(reading.Add(-day)), w.offset(reading.Add(day))
	for _, offset := range []time.Duration{before, after} {
		if at := reading.Add(-offset); w.offset(at) == offset {
			return at
		}
	}
	jump, _ := reading.Add(-before).In(w.zone).ZoneBounds()
	return jump
}

func (w wallClock) offset(at time.Time) time.Duration {
	_, seconds := at.In(w.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// lastDue returns the last occurrence after since and up to now, and how many
// there were.
func lastDue(timetable cron.Schedule, since, now time.Time) (last time.Time, count int) {
	for at := timetable.Next(since); !at.IsZero() && !at.After(now); at = timetable.Next(at) {
		last = at
		count++
	}
	return last, count
}
