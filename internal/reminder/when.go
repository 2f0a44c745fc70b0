package reminder

import (
	"strconv"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/lazy"
)

const day = 24 * time.Hour

// When says when a reminder fires, as the model wrote it. Exactly one field must be set.
type When struct {
	In, At, Cron string
}

// First returns the first occurrence after now, whose location is the person's time zone. Its errors are
// Refusals.
func (w When) First(now time.Time) (first time.Time, err error) {
	switch {
	case w.In != "" && w.At == "" && w.Cron == "":
		first, err = afterDelay(w.In, now)
	case w.At != "" && w.In == "" && w.Cron == "":
		first, err = atLocalTime(w.At, now)
	case w.Cron != "" && w.In == "" && w.At == "":
		first, err = firstOfCron(w.Cron, now)
	default:
		err = Refusal("Give exactly one of `in`, `at` and `cron`.")
	}
	if err == nil && first.After(now.AddDate(MaxYears, 0, 0)) {
		err = Refuse("That is more than %d years ahead, which is the limit.", MaxYears)
	}
	return first, err
}

// delayForm splits off the weeks and days, which time.ParseDuration does not read.
var delayForm = lazy.Compile(`^(?:(\d{1,3})w)?(?:(\d{1,4})d)?(\d.*)?$`)

func afterDelay(text string, now time.Time) (time.Time, error) {
	invalid := Refuse("`in` is %q, which is not a delay of at least a second. Write it like 90m, 1h30m, 2d or 1w.", text)
	parts := delayForm.FindStringSubmatch(strings.ReplaceAll(text, " ", ""))
	if parts == nil {
		return time.Time{}, invalid
	}
	weeks, _ := strconv.Atoi(parts[1]) // A part that is left out is zero.
	days, _ := strconv.Atoi(parts[2])
	first := now.Add(time.Duration(7*weeks+days) * day)
	if parts[3] != "" {
		rest, err := time.ParseDuration(parts[3])
		if err != nil {
			return time.Time{}, invalid
		}
		first = first.Add(rest)
	}
	if first.Sub(now) < time.Second {
		return time.Time{}, invalid
	}
	return first.Round(time.Second), nil
}

func atLocalTime(text string, now time.Time) (time.Time, error) {
	zone := now.Location()
	written, hasOffset, ok := parseDateTime(text)
	if !ok {
		return time.Time{}, Refuse("`at` is %q, which is not a date and time. Write the local time like %s.",
			text, now.Add(day).Format("2006-01-02")+" 09:00")
	}
	at := written.In(zone)
	if hasOffset && offsetOf(at) != offsetOf(written) {
		return time.Time{}, Refuse("`at` has an offset that %s does not have at that time. "+
			"Write the person's local time, with no offset.", zone)
	}
	if !hasOffset {
		switch instants := instantsOf(written, zone); len(instants) {
		case 0:
			return time.Time{}, Refuse("%s does not exist in %s, because the clocks go forward then. Choose another time.",
				text, zone)
		case 1:
			at = instants[0]
		default:
			const layout = "2006-01-02 15:04-07:00"
			return time.Time{}, Refuse("%s occurs twice in %s, because the clocks go back then. "+
				"Write %s for the first, or %s for the second.", text, zone, instants[0].Format(layout), instants[1].Format(layout))
		}
	}
	if !at.After(now) {
		return time.Time{}, Refuse("%s is in the past.", FormatTime(at))
	}
	return at, nil
}

// parseDateTime reads a time that has no offset as if it were UTC.
func parseDateTime(text string) (written time.Time, hasOffset, ok bool) {
	text = strings.Replace(text, "T", " ", 1)
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime} {
		for _, offset := range []string{"", "Z07:00"} {
			if written, err := time.Parse(layout+offset, text); err == nil {
				return written, offset != "", true
			}
		}
	}
	return time.Time{}, false, false
}

// instantsOf returns, in order, the instants at which the clocks of a zone show a reading, which is written
// as UTC. A clock change can leave none, or two.
func instantsOf(reading time.Time, zone *time.Location) (instants []time.Time) {
	for _, near := range []time.Time{reading.Add(-day), reading.Add(day)} {
		offset := offsetOf(near.In(zone))
		at := reading.Add(-offset).In(zone)
		if offsetOf(at) == offset && (len(instants) == 0 || !instants[0].Equal(at)) {
			instants = append(instants, at)
		}
	}
	return instants
}

func offsetOf(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
