package discord

import (
	"strconv"
	"time"
)

// A snowflake is one of Discord's ids. Its upper bits are a time, so ids sort by age. Zero means no id.
type snowflake uint64

const (
	epochMillis = 1420070400000 // the start of 2015
	timeShift   = 22
)

// snowflakeAt returns the lowest id of a moment.
func snowflakeAt(t time.Time) snowflake {
	return snowflake(max(t.UnixMilli()-epochMillis, 0)) << timeShift
}

// parseSnowflake returns zero for a text that is not an id.
func parseSnowflake(text string) snowflake {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0
	}
	return snowflake(n)
}

func (s snowflake) time() time.Time { return time.UnixMilli(int64(s>>timeShift) + epochMillis).UTC() }

func (s snowflake) String() string { return strconv.FormatUint(uint64(s), 10) }

// MarshalText makes an id a string in JSON, as Discord expects.
func (s snowflake) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText never fails, so that one bad id does not cost the rest of a message.
func (s *snowflake) UnmarshalText(text []byte) error {
	*s = parseSnowflake(string(text))
	return nil
}
