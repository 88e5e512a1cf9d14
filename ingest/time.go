package ingest

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// time reads RFC 3339, with a space for the T if need be, or seconds since 1970.
func (o *object) time(key string) time.Time {
	text := o.name(key)
	if text == "" {
		return time.Time{}
	}
	const firstLikelyMillisecond = 1e11 // The year 5138 in seconds, and 1973 in milliseconds.
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 && seconds < firstLikelyMillisecond {
		return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC()
	}
	parsed, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	if err != nil {
		o.failf("%q must be a time with its zone, like 2026-01-31T09:00:00Z, or seconds since 1970", o.path+key)
	}
	return parsed
}
