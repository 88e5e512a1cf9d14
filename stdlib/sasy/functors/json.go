package functors

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/sasy/souffle"
)

// These read text that need not be JSON, or may be only nearly so: Python writes NaN, and tools cut long
// results short. Like SASY, gjson finds a field without judging the rest.

func jsonFunctors() []functor {
	field := func(args arguments) gjson.Result { return member(document(args[0]), args[1].Text()) }
	at := func(args arguments) gjson.Result { return follow(document(args[0]), args[1].Text()) }
	item := func(args arguments) gjson.Result { return element(at(args), args[2].String()) }
	itemParams := []string{symbol, symbol, unsigned, symbol}
	return []functor{
		onText("json_get_str", 2, symbol, func(args arguments) value.Value { return asText(field(args)) }),
		onText("json_get_int", 2, number, func(args arguments) value.Value { return asInteger(field(args)) }),
		onText("json_has_field", 2, unsigned, func(args arguments) value.Value { return flag(field(args).Exists()) }),
		onText("json_get_str_path", 2, symbol, func(args arguments) value.Value { return asText(at(args)) }),
		onText("json_get_int_path", 2, number, func(args arguments) value.Value { return asInteger(at(args)) }),
		onText("json_array_len", 2, unsigned, func(args arguments) value.Value {
			if array := at(args); array.IsArray() {
				return value.Int(array.Get("#").Int())
			}
			return value.Int(0)
		}),
		{"json_array_get_str", souffle.Signature{Params: itemParams[:3], Result: symbol}, func(args arguments) value.Value {
			return asText(item(args))
		}},
		{"json_array_get_field_str", souffle.Signature{Params: itemParams, Result: symbol}, func(args arguments) value.Value {
			return asText(member(item(args), args[3].Text()))
		}},
		onText("json_object_has_key", 3, unsigned, func(args arguments) value.Value { return flag(member(at(args), args[2].Text()).Exists()) }),
		onText("json_object_field_int", 4, number, func(args arguments) value.Value {
			return asInteger(follow(member(at(args), args[2].Text()), args[3].Text()))
		}),
	}
}

func document(text value.Value) gjson.Result { return gjson.Parse(text.Text()) }

func member(object gjson.Result, key string) gjson.Result {
	if !object.IsObject() {
		return gjson.Result{}
	}
	return object.Get(gjson.Escape(key))
}

func element(array gjson.Result, index string) gjson.Result {
	number, err := strconv.ParseUint(index, 10, 31)
	if err != nil || !array.IsArray() {
		return gjson.Result{}
	}
	return array.Get(strconv.FormatUint(number, 10))
}

// follow walks a path such as items[0].name.
func follow(from gjson.Result, path string) gjson.Result {
	for path = strings.TrimLeft(path, "."); path != "" && from.Exists(); path = strings.TrimLeft(path, ".") {
		if path[0] == '[' {
			index, rest, closed := strings.Cut(path[1:], "]")
			if !closed {
				return gjson.Result{}
			}
			from, path = element(from, index), rest
			continue
		}
		end := strings.IndexAny(path, ".[")
		if end < 0 {
			end = len(path)
		}
		from, path = member(from, path[:end]), path[end:]
	}
	return from
}

// asText copies the string, or an index of it would keep the whole message alive.
func asText(found gjson.Result) value.Value { return value.String(strings.Clone(found.Str)) }

// asInteger reads 1e9 as a thousand million, where SASY would stop at the 1.
func asInteger(found gjson.Result) value.Value {
	if found.Type != gjson.Number {
		return value.Int(-1)
	}
	parsed, err := value.ParseNumber(found.Raw)
	if err != nil {
		return value.Unknown("a number in the JSON is malformed or out of range")
	}
	return souffle.Truncate(parsed)
}
