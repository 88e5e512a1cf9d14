package functions

import (
	"strings"
	"unicode/utf8"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

func textFunctions() []schema.Function {
	return []schema.Function{
		textTest("contains", strings.Contains, "contains(text, part): the text has that part."),
		textTest("starts_with", strings.HasPrefix, "starts_with(text, prefix): the text begins that way."),
		textTest("ends_with", strings.HasSuffix, "ends_with(text, suffix): the text ends that way."),
		textChange("lower", strings.ToLower, "lower(text): the text in lower case."),
		textChange("upper", strings.ToUpper, "upper(text): the text in upper case."),
		textChange("trim", strings.TrimSpace, "trim(text): the text without the white space around it."),
		givingStrings(ofTexts("split", value.Arrays, func(text, separator string) value.Value {
			return stringArray(strings.Split(text, separator))
		}, "split(text, separator): the parts between the separators.")),
		ofValue("len", value.Strings|value.Arrays|value.Objects, value.Numbers, length,
			"len(v): the number of characters, elements or keys."),
	}
}

func textTest(name string, test func(a, b string) bool, doc string) schema.Function {
	return schema.Function{
		Name: name, Params: params{value.Strings, value.Strings}, Result: value.Bools, Doc: doc,
		Call: func(args []value.Value) value.Value { return value.Bool(test(args[0].Text(), args[1].Text())) },
	}
}

func textChange(name string, change func(string) string, doc string) schema.Function {
	return ofText(name, value.Strings, func(text string) value.Value { return value.String(change(text)) }, doc)
}

func length(v value.Value) value.Value {
	return value.Int(int64(utf8.RuneCountInString(v.Text()) + len(v.Elements()) + len(v.Members())))
}
