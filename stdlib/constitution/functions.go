package constitution

import (
	"errors"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/detect"
	"github.com/forebear-dev/forebear/stdlib/pattern"
)

// Functions lists what a translated constitution calls.
func Functions() []schema.Function {
	return []schema.Function{
		{
			Name: "format_tool_call", Params: []value.Kinds{value.Strings, value.JSON}, Result: value.Strings,
			Call: func(args []value.Value) value.Value {
				text, err := FormatToolCall(args[0].Text(), args[1])
				if err != nil {
					return value.Unknown(err.Error())
				}
				return value.String(text)
			},
			Doc: "format_tool_call(tool, args): the text that a constitution's rules are matched against.",
		},
		{
			Name: "matching_rules", Params: []value.Kinds{value.Strings, value.Arrays}, Result: value.Arrays, Elements: value.Strings,
			Call:    func([]value.Value) value.Value { return value.Unknown(errNotConstant.Error()) },
			Prepare: prepareMatcher,
			Doc:     "matching_rules(text, [{id, keywords, patterns}, …]): the ids of the rules that match, found in one pass.",
		},
		{
			Name: "condition_holds", Params: []value.Kinds{value.JSON, value.Objects}, Result: value.Bools,
			Call: func(args []value.Value) value.Value { return conditionHolds(args[0], args[1]) },
			Doc:  "condition_holds(v, {op, value}): a constitution's condition holds for a value of the context.",
		},
	}
}

var errNotConstant = errors.New("the rules must be written out as an array of {id, keywords, patterns}")

func prepareMatcher(constants []value.Value) (schema.Call, error) {
	if constants[1].Kind() != value.KindArray {
		return nil, errNotConstant
	}
	rules := constants[1].Elements()
	groups, budget := make([]pattern.Group, len(rules)), new(budget)
	for i, rule := range rules {
		if rule.Field("id").Kind() != value.KindString {
			return nil, errNotConstant
		}
		for _, keyword := range rule.Field("keywords").Elements() {
			if err := budget.keyword(keyword.Text()); err != nil {
				return nil, err
			}
			groups[i].Keywords = append(groups[i].Keywords, keyword.Text())
			// As written, a keyword with a line break or a ligature could match neither form of the text.
			if plain := normalize(keyword.Text()); plain != "" && plain != strings.TrimSpace(keyword.Text()) {
				groups[i].Keywords = append(groups[i].Keywords, string(appendCollapsed(nil, plain)))
			}
		}
		for _, expression := range rule.Field("patterns").Elements() {
			if expression.Kind() != value.KindString {
				return nil, errNotConstant
			}
			compiled, err := budget.pattern(expression.Text())
			if err != nil {
				return nil, err
			}
			groups[i].Patterns = append(groups[i].Patterns, compiled)
		}
	}
	set, err := pattern.NewSet(groups)
	if err != nil {
		return nil, err
	}
	return func(args []value.Value) value.Value {
		text := args[0].Text()
		matched := set.Match(text)
		if !detect.Plain(text) {
			if plain := normalize(text); plain != text {
				matched = append(matched, set.Match(plain)...)
				slices.Sort(matched)
				matched = slices.Compact(matched)
			}
		}
		ids := make([]value.Value, len(matched))
		for i, number := range matched {
			ids[i] = rules[number].Field("id")
		}
		return value.Array(ids...)
	}, nil
}

// normalize collapses white space again, since an invisible character may have stood between two spaces.
func normalize(text string) string {
	plain := make([]byte, 0, len(text))
	for line := range strings.SplitSeq(detect.Normalize(text), "\n") {
		plain = append(appendCollapsed(plain, line), '\n')
	}
	return string(plain[:len(plain)-1])
}

// conditionHolds compares as Python does. The context comes from the application and not from a model,
// so a value of another kind is simply unequal. Null stands for a missing key.
func conditionHolds(v, condition value.Value) value.Value {
	op, wanted := condition.Field("op").Text(), condition.Field("value")
	switch op {
	case "equals", "not_equals":
		return value.Bool(equal(v, wanted) == (op == "equals"))
	case "contains":
		return value.Bool(v.Kind() == value.KindString && strings.Contains(v.Text(), wanted.Text()))
	case "in", "not_in":
		if wanted.Text() == "" {
			return value.Bool(slices.ContainsFunc(wanted.Elements(), func(w value.Value) bool { return equal(v, w) }) == (op == "in"))
		}
		if v.Kind() != value.KindString {
			return value.Unknown("a condition looks for " + v.Kind().String() + " in a string")
		}
		return value.Bool(strings.Contains(wanted.Text(), v.Text()) == (op == "in"))
	}
	return value.Unknown("the condition's operator is not known")
}

func equal(a, b value.Value) bool {
	numeric := func(v value.Value) value.Value {
		if v.Kind() != value.KindBool {
			return v
		}
		if v.IsTrue() {
			return value.Int(1)
		}
		return value.Int(0)
	}
	return value.Equal(numeric(a), numeric(b))
}
