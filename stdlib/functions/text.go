package functions

import (
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

func textFunctions() []schema.Function {
	return []schema.Function{
		textTest("contains", strings.Contains, "contains(text, part): the text has that part."),
		textTest("starts_with", strings.HasPrefix, "starts_with(text, prefix): the text begins that way."),
		textTest("ends_with", strings.HasSuffix, "ends_with(text, suffix): the text ends that way."),
	}
}

func textTest(name string, test func(a, b string) bool, doc string) schema.Function {
	return schema.Function{
		Name: name, Params: params{value.Strings, value.Strings}, Result: value.Bools, Doc: doc,
		Call: func(args []value.Value) value.Value { return value.Bool(test(args[0].Text(), args[1].Text())) },
	}
}
