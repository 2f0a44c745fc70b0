package manifest

import (
	"fmt"
	"strconv"
	"time"

	"github.com/openstation-dev/openstation/internal/lazy"
)

const day = 24 * time.Hour

// Record says what the record of events holds.
type Record struct {
	// Text is false if messages, replies and tool results are kept out of the record.
	Text bool
}

// Retention says how long stored data is kept. Zero means for ever.
type Retention struct {
	Record   time.Duration // counted from each event
	Sessions time.Duration // counted from a conversation's last turn
}

func (r *Record) decode(v value) {
	if v.node.Value != "" && !v.isMapping() {
		v.fail("must be a mapping", "the record is always on; `record: {text: false}` keeps people's words out of it")
		return
	}
	v.fields(keys{"text": into(&r.Text, value.boolean)})
}

func (r *Retention) decode(v value) {
	v.fields(keys{"record": into(&r.Record, value.age), "sessions": into(&r.Sessions, value.age)})
}

func (v value) age() time.Duration {
	word := v.word()
	if wholeMinutes.MatchString(word) {
		// Someone who means months would lose all their data as soon as they save the file.
		v.fail(fmt.Sprintf("is %q, which means minutes, not months", word), "write days or hours, such as 180d or 0.5h")
		return 0
	}
	age, err := ParseAge(word)
	if word != "" && err != nil {
		v.fail(fmt.Sprintf("is %q", word), "write a duration above zero with its unit, such as 90d or 12h, up to 36500d")
	}
	return age
}

var (
	wholeMinutes = lazy.Compile(`^[0-9]+m$`)
	leadingDays  = lazy.Compile(`^([0-9]+(?:\.[0-9]+)?)d([0-9].*)?$`)
)

// ParseAge reads a duration that may start with a number of days, such as 90d,
// 1d12h or 30m. The duration must be above zero, and at most 36500 days.
func ParseAge(text string) (time.Duration, error) {
	const mostDays = 36500
	days, rest := 0.0, text
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ = strconv.ParseFloat(match[1], 64) // A number that is too large gives +Inf.
		rest = "0" + match[2]
	}
	age, err := time.ParseDuration(rest)
	if total := days + age.Hours()/24; err != nil || total <= 0 || total > mostDays {
		return 0, fmt.Errorf("%q is not a duration such as 7d, 12h or 30m", text)
	}
	return age + time.Duration(days*float64(day)), nil
}
