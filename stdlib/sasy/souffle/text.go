package souffle

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/pattern"
)

// The functions that are conditions.
const (
	hasPart   = "part_of"
	fullMatch = "match"
	present   = "present"
)

func isCondition(name string) bool { return name == hasPart || name == fullMatch || name == present }

// maxTextBytes stops a rule that doubles a string in each step, long before the work budget would.
const maxTextBytes = 16 << 20

type kinds = []value.Kinds

// Functions lists what translated programs call.
func Functions() []schema.Function { return append(textFunctions(), numberFunctions()...) }

func textFunctions() []schema.Function {
	const text, whole, either = value.Strings, value.Numbers, value.Strings | value.Numbers
	return []schema.Function{
		{Name: present, Params: kinds{value.JSON | value.Absents}, Result: value.Bools, Call: func(args []value.Value) value.Value {
			return value.Bool(args[0].Kind() != value.KindAbsent)
		}},
		{Name: hasPart, Params: kinds{text, text}, Result: value.Bools, Call: func(args []value.Value) value.Value {
			return value.Bool(strings.Contains(args[1].Text(), args[0].Text()))
		}},
		{Name: fullMatch, Params: kinds{text, text}, Result: value.Bools, Prepare: prepareMatch, Call: func(args []value.Value) value.Value {
			match, err := prepareMatch(args)
			if err != nil {
				return value.Unknown("a computed regular expression is invalid")
			}
			return match(args)
		}},
		{Name: "cat", Params: kinds{text}, Variadic: true, Result: text, Call: cat},
		{Name: "strlen", Params: kinds{text}, Result: whole, Call: func(args []value.Value) value.Value {
			return value.Int(int64(len(args[0].Text())))
		}},
		{Name: "substr", Params: kinds{text, whole, whole}, Result: text, Call: substr},
		{Name: "to_string", Params: kinds{either}, Result: text, Call: func(args []value.Value) value.Value {
			if args[0].Kind() == value.KindString {
				return args[0]
			}
			return value.String(args[0].String())
		}},
		{Name: "float_to_string", Params: kinds{whole}, Result: text, Call: func(args []value.Value) value.Value {
			nearest, _ := args[0].Float64()
			return value.String(strconv.FormatFloat(nearest, 'f', 6, 64))
		}},
		{Name: "least", Params: kinds{either}, Variadic: true, Result: either, Call: func(args []value.Value) value.Value {
			return slices.MinFunc(args, value.Compare)
		}},
		{Name: "greatest", Params: kinds{either}, Variadic: true, Result: either, Call: func(args []value.Value) value.Value {
			return slices.MaxFunc(args, value.Compare)
		}},
	}
}

// Go takes any other "{" for itself, where Soufflé takes the expression for a mistake.
var bracesWithMeaning = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\.|\[(?:\\.|[^\]])*\]|\{\d+,?\d*\}`) })

func prepareMatch(args []value.Value) (schema.Call, error) {
	if args[0].Kind() != value.KindString {
		return nil, nil
	}
	// It is compiled alone first, so that a stray ")" cannot escape the anchors.
	if _, err := pattern.Compile(args[0].Text()); err != nil {
		return nil, fmt.Errorf("this regular expression is not supported: %w", err)
	}
	if strings.Contains(bracesWithMeaning().ReplaceAllString(args[0].Text(), ""), "{") {
		return nil, errors.New(`a "{" that starts no repetition is not supported; write \\{`)
	}
	compiled, err := pattern.Compile(`^(?:` + args[0].Text() + `)$`)
	if err != nil {
		return nil, err
	}
	return func(args []value.Value) value.Value { return value.Bool(compiled.Match(args[1].Text())) }, nil
}

func cat(args []value.Value) value.Value {
	var joined strings.Builder
	for _, arg := range args {
		if joined.Len()+len(arg.Text()) > maxTextBytes {
			return value.Unknown("a joined string is too long")
		}
		joined.WriteString(arg.Text())
	}
	return value.String(joined.String())
}

// substr counts bytes. A start outside the text gives "", and a negative length takes the rest.
func substr(args []value.Value) value.Value {
	text := args[0].Text()
	start, fits := args[1].Int64()
	if !fits || start < 0 || start > int64(len(text)) {
		return value.String("")
	}
	text = text[start:]
	if length, fits := args[2].Int64(); fits && length >= 0 && length < int64(len(text)) {
		text = text[:length]
	}
	return value.String(text)
}
