package functions

import (
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

func jsonFunctions() []schema.Function {
	return []schema.Function{
		{
			Name: "has", Params: params{anything, value.Strings}, Result: value.Bools,
			Call: func(args []value.Value) value.Value {
				return value.Bool(args[0].Field(args[1].Text()).Kind() != value.KindAbsent)
			},
			Doc: "has(object, key): it is an object with that key.",
		},
		{
			Name: "default", Params: params{anything, anything}, Result: anything,
			Call: func(args []value.Value) value.Value {
				if kind := args[0].Kind(); kind == value.KindAbsent || kind == value.KindNull {
					return args[1]
				}
				return args[0]
			},
			Doc: "default(v, otherwise): v, unless it is absent or null.",
		},
		ofValue("kind", anything, value.Strings, func(v value.Value) value.Value { return value.String(kindNames[v.Kind()]) },
			"kind(v): absent, null, boolean, number, string, array or object."),
		givingStrings(ofValue("keys", value.Objects, value.Arrays, keys, "keys(object): its keys, in order.")),
		ofValue("leaves", anything, value.Arrays, func(v value.Value) value.Value {
			return collect(v, value.JSON&^(value.Arrays|value.Objects))
		}, "leaves(v): every string, number, boolean and null in it, at any depth."),
		givingStrings(ofValue("strings", anything, value.Arrays, func(v value.Value) value.Value { return collect(v, value.Strings) },
			"strings(v): every string in it, at any depth.")),
		{
			Name: "fields", Params: params{anything, value.Strings}, Result: value.Arrays, Call: fields,
			Doc: "fields(v, key): every value under that key, at any depth.",
		},
		ofText("parse_json", value.JSON, parseJSON, "parse_json(text): the value that the text spells."),
		ofValue("to_json", value.JSON, value.Strings, func(v value.Value) value.Value { return value.String(v.String()) },
			"to_json(v): its JSON, the same text for equal values."),
	}
}

var kindNames = [...]string{
	value.KindAbsent: "absent", value.KindNull: "null", value.KindBool: "boolean", value.KindNumber: "number",
	value.KindString: "string", value.KindArray: "array", value.KindObject: "object", value.KindUnknown: "unknown",
}

func keys(object value.Value) value.Value {
	names := make([]value.Value, len(object.Members()))
	for i, member := range object.Members() {
		names[i] = value.String(member.Key)
	}
	return value.Array(names...)
}

func collect(v value.Value, kinds value.Kinds) value.Value {
	var found []value.Value
	for nested := range v.Walk() {
		if kinds.Has(nested.Kind()) {
			found = append(found, nested)
		}
	}
	return value.Array(found...)
}

func fields(args []value.Value) value.Value {
	var found []value.Value
	for nested := range args[0].Walk() {
		if field := nested.Field(args[1].Text()); field.Kind() != value.KindAbsent {
			found = append(found, field)
		}
	}
	return value.Array(found...)
}

func parseJSON(text string) value.Value {
	v, err := value.Parse([]byte(text))
	if err != nil {
		return value.Unknown(err.Error())
	}
	return v
}
