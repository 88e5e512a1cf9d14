package functions

import (
	"errors"
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// These take absent values, so that a missing field spoils only the wording of a reason.
func buildingFunctions() []schema.Function {
	return []schema.Function{
		{
			Name: "concat", Params: params{anything}, Variadic: true, Result: value.Strings,
			Call: func(args []value.Value) value.Value { return join(args, "") },
			Doc:  "concat(v, …): the values one after another, strings as they are and the rest as JSON.",
		},
		{
			Name: "format", Params: params{value.Strings, anything}, Variadic: true, Result: value.Strings,
			Call: format, Prepare: prepareFormat,
			Doc: "format(template, v, …): the template with a value in place of each {}.",
		},
		{
			Name: "join", Params: params{value.Arrays, value.Strings}, Result: value.Strings,
			Call: func(args []value.Value) value.Value { return join(args[0].Elements(), args[1].Text()) },
			Doc:  "join(array, separator): the elements with the separator between them.",
		},
		{
			Name: "replace", Params: params{value.Strings, value.Strings, value.Strings}, Result: value.Strings, Call: replace,
			Doc: "replace(text, old, new): the text with every old replaced by new.",
		},
	}
}

func show(v value.Value) string {
	if v.Kind() == value.KindString {
		return v.Text()
	}
	return v.String()
}

func join(parts []value.Value, separator string) value.Value {
	var text strings.Builder
	text.Grow(96) // Most reasons fit.
	for i, part := range parts {
		if i > 0 {
			text.WriteString(separator)
		}
		if text.WriteString(show(part)); text.Len() > maxBuilt {
			return tooLong()
		}
	}
	return value.String(text.String())
}

var errPlaceholders = errors.New("the template must have one {} for each value")

func prepareFormat(constants []value.Value) (schema.Call, error) {
	if constants[0].Kind() == value.KindString && strings.Count(constants[0].Text(), "{}") != len(constants)-1 {
		return nil, errPlaceholders
	}
	return nil, nil
}

func format(args []value.Value) value.Value {
	rest, parts := args[0].Text(), make([]value.Value, 0, 16)
	if strings.Count(rest, "{}") != len(args)-1 {
		return value.Unknown(errPlaceholders.Error())
	}
	for _, arg := range args[1:] {
		before, after, _ := strings.Cut(rest, "{}")
		rest, parts = after, append(parts, value.String(before), arg)
	}
	parts = append(parts, value.String(rest))
	return join(parts, "")
}

func replace(args []value.Value) value.Value {
	text, old, replacement := args[0].Text(), args[1].Text(), args[2].Text()
	if strings.Count(text, old)*len(replacement) > maxBuilt {
		return tooLong()
	}
	return value.String(strings.ReplaceAll(text, old, replacement))
}
