package vocabulary

import (
	"errors"
	"strings"
	"time"

	"github.com/forebear-dev/forebear/datalog/value"
)

// Time is a time as policies see it: seconds since 1970 UTC, exact to the microsecond. Durations are
// seconds too, so both work with ordinary arithmetic.
func Time(t time.Time) value.Value { return value.FixedPoint(t.UnixMicro(), 6) }

var errTime = errors.New(`the text is not an ISO 8601 time such as "2025-03-01" or "2025-03-01T09:00:00Z"`)

// ParseTime reads an ISO 8601 date, or date and time. One with no offset is in UTC.
func ParseTime(text string) (time.Time, error) {
	const longest = 64
	if text = strings.TrimSpace(text); len(text) > longest {
		return time.Time{}, errTime
	}
	text = strings.Replace(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "", 1)
	for _, layout := range [...]string{
		time.RFC3339, time.DateOnly, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
		"2006-01-02T15:04", "2006-01-02T15:04Z07:00", "20060102", "20060102T150405", "20060102T150405Z0700",
	} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errTime
}
