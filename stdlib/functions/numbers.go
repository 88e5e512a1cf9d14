package functions

import (
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

func numberFunctions() []schema.Function {
	return []schema.Function{
		ofValue("to_number", value.Strings|value.Numbers, value.Numbers, toNumber, "to_number(v): a number, or the one that a string spells."),
		ofValue("abs", value.Numbers, value.Numbers, func(n value.Value) value.Value {
			if negative(n) {
				return value.Subtract(value.Int(0), n)
			}
			return n
		}, "abs(n): the number without its sign."),
		ofValue("floor", value.Numbers, value.Numbers, floor, "floor(n): the greatest whole number that is not above it."),
	}
}

func negative(n value.Value) bool { return value.Compare(n, value.Int(0)) < 0 }

func toNumber(v value.Value) value.Value {
	if v.Kind() == value.KindNumber {
		return v
	}
	if n := parseJSON(strings.TrimSpace(v.Text())); n.Kind() == value.KindNumber {
		return n
	}
	return value.Unknown("the text is not a number")
}

func floor(n value.Value) value.Value {
	if _, whole := n.Int64(); whole {
		return n
	}
	fraction := value.Remainder(n, value.Int(1))
	if negative(fraction) {
		fraction = value.Add(fraction, value.Int(1))
	}
	if fraction.Kind() == value.KindUnknown {
		return fraction
	}
	return value.Subtract(n, fraction)
}
