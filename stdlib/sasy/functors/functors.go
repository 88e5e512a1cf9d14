// Package functors has the functions that SASY policies call as @name. They keep SASY's conventions: a
// test gives 1 or 0, and a JSON lookup that misses gives "" or -1.
package functors

import (
	"slices"
	"strings"
	"time"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/sasy/souffle"
)

// Soufflé's types.
const (
	symbol   = "symbol"
	number   = "number"
	unsigned = "unsigned"
)

type arguments = []value.Value

type functor struct {
	name string
	souffle.Signature
	call schema.Call
}

// All gives the type of each functor, and the functions that they become.
func All() (map[string]souffle.Signature, []schema.Function) {
	kinds := map[string]value.Kinds{symbol: value.Strings, number: value.Numbers, unsigned: value.Numbers}
	signatures := map[string]souffle.Signature{}
	var functions []schema.Function
	for _, f := range slices.Concat(textFunctors(), jsonFunctors(), urlFunctors(), shellFunctors(), unicodeFunctors()) {
		function := schema.Function{
			Name: f.name, Result: kinds[f.Result], Call: f.call,
			Doc: "@" + f.name + "(" + strings.Join(f.Params, ", ") + "): " + f.Result + ", as in SASY.",
		}
		for _, param := range f.Params {
			function.Params = append(function.Params, kinds[param])
		}
		signatures[f.name], functions = f.Signature, append(functions, function)
	}
	return signatures, functions
}

// onText is a functor whose parameters are all symbols.
func onText(name string, params int, result string, call schema.Call) functor {
	return functor{name, souffle.Signature{Params: slices.Repeat([]string{symbol}, params), Result: result}, call}
}

func transform(name string, change func(string) string) functor {
	return onText(name, 1, symbol, func(args arguments) value.Value { return value.String(change(args[0].Text())) })
}

func measure(name, result string, count func(string) int) functor {
	return onText(name, 1, result, func(args arguments) value.Value { return value.Int(int64(count(args[0].Text()))) })
}

func test(name string, holds func(string) bool) functor {
	return onText(name, 1, unsigned, func(args arguments) value.Value { return flag(holds(args[0].Text())) })
}

func flag(holds bool) value.Value {
	if holds {
		return value.Int(1)
	}
	return value.Int(0)
}

func textFunctors() []functor {
	return []functor{
		onText("str_contains", 2, unsigned, func(args arguments) value.Value { return flag(strings.Contains(args[0].Text(), args[1].Text())) }),
		onText("str_starts_with", 2, unsigned, func(args arguments) value.Value { return flag(strings.HasPrefix(args[0].Text(), args[1].Text())) }),
		transform("str_to_lower", lowerASCII),
		measure("str_len", number, func(text string) int { return len(text) }),
		onText("hours_between", 2, number, hoursBetween),
	}
}

func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// hoursBetween reads both times as if in one zone, as SASY does.
func hoursBetween(args arguments) value.Value {
	var seconds [2]int64
	for i, arg := range args {
		text := arg.Text()[:min(len(arg.Text()), len(time.DateTime))]
		parsed, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
		if err != nil {
			return value.Int(-1)
		}
		seconds[i] = parsed.Unix()
	}
	return value.Int(max(seconds[0]-seconds[1], seconds[1]-seconds[0]) / 3600)
}
