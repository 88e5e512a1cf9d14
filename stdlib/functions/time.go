package functions

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

func timeFunctions() []schema.Function {
	functions := []schema.Function{
		checkConstant(ofText("parse_time", value.Numbers, func(text string) value.Value {
			t, err := vocabulary.ParseTime(text)
			if err != nil {
				return value.Unknown(err.Error())
			}
			return vocabulary.Time(t)
		}, "parse_time(text): an ISO 8601 date or time in seconds since 1970. UTC unless it has an offset."), 0, func(text string) error {
			_, err := vocabulary.ParseTime(text)
			return err
		}),
		checkConstant(ofText("duration", value.Numbers, duration, `duration(text): the seconds in "90s", "1h30m", "7d" or "2w".`),
			0, func(text string) error {
				if duration(text).Kind() == value.KindUnknown {
					return errDuration
				}
				return nil
			}),
		{
			Name: "time_bucket", Params: params{value.Numbers, value.Numbers}, Result: value.Numbers, Call: timeBucket,
			Doc: "time_bucket(time, seconds): how many whole periods of that length lie between 1970 and the time.",
		},
	}
	for _, part := range []struct {
		name, doc string
		result    value.Kinds
		of        func(time.Time) value.Value
	}{
		{"format_time", "the time as RFC 3339.", value.Strings, func(t time.Time) value.Value { return value.String(t.Format(time.RFC3339Nano)) }},
		{"date", `its day, as "2025-03-01".`, value.Strings, func(t time.Time) value.Value { return value.String(t.Format(time.DateOnly)) }},
		{"weekday", `its day of the week, as "Monday".`, value.Strings, func(t time.Time) value.Value { return value.String(t.Weekday().String()) }},
		{"hour", "its hour, from 0 to 23.", value.Numbers, func(t time.Time) value.Value { return value.Int(int64(t.Hour())) }},
	} {
		call := onCalendar(part.of)
		functions = append(functions,
			schema.Function{Name: part.name, Params: params{value.Numbers}, Result: part.result, Call: call, Doc: part.name + "(time): in UTC, " + part.doc},
			checkConstant(schema.Function{
				Name: part.name, Params: params{value.Numbers, value.Strings}, Result: part.result, Call: call,
				Doc: part.name + `(time, zone): in a zone such as "Europe/Paris", ` + part.doc,
			}, 1, func(name string) error {
				_, err := zones(name)
				return err
			}))
	}
	return functions
}

var zones = cached(func(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // A verdict must not depend on which server gave it.
		return nil, errors.New("the time zone is not known")
	}
	return zone, nil
})

// microseconds is a time or a duration that lies within about 8,000 years.
func microseconds(seconds value.Value) (int64, bool) {
	const limit = 250e9
	if whole, ok := seconds.Int64(); ok {
		return whole * 1e6, -limit < whole && whole < limit
	}
	f, ok := seconds.Float64()
	return int64(math.Round(f * 1e6)), ok && math.Abs(f) < limit
}

func onCalendar(part func(time.Time) value.Value) schema.Call {
	return func(args []value.Value) value.Value {
		n, ok := microseconds(args[0])
		if !ok {
			return value.Unknown("the time is out of range; it must be in seconds")
		}
		if len(args) == 1 {
			return part(time.UnixMicro(n).UTC())
		}
		zone, err := zones(args[1].Text())
		if err != nil {
			return value.Unknown(err.Error())
		}
		return part(time.UnixMicro(n).In(zone))
	}
}

func timeBucket(args []value.Value) value.Value {
	t, inRange := microseconds(args[0])
	width, widthInRange := microseconds(args[1])
	if !inRange || !widthInRange || width <= 0 {
		return value.Unknown("the time or the period is out of range")
	}
	if t < 0 {
		t -= width - 1
	}
	return value.Int(t / width)
}

var errDuration = errors.New(`the text is not a duration such as "90s", "1h30m" or "7d"`)

// duration adds weeks and days to what package time reads.
func duration(text string) value.Value {
	const longest = 64
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if text == "" || len(text) > longest || strings.ContainsAny(text, "+-") {
		return value.Unknown(errDuration.Error())
	}
	total := value.Int(0)
	for _, unit := range []struct {
		suffix  string
		seconds int64
	}{{"w", 7 * 86400}, {"d", 86400}} {
		if count, rest, found := strings.Cut(text, unit.suffix); found {
			n := toNumber(value.String(count))
			if n.Kind() != value.KindNumber || strings.Contains(count, "e") {
				return value.Unknown(errDuration.Error())
			}
			total, text = value.Add(total, value.Multiply(n, value.Int(unit.seconds))), rest
		}
	}
	if text == "" {
		return total
	}
	rest, err := time.ParseDuration(text)
	if err != nil {
		return value.Unknown(errDuration.Error())
	}
	return value.Add(total, value.FixedPoint(rest.Microseconds(), 6))
}
