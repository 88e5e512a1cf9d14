package analysis

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

var operators = []schema.Function{
	arithmetic("+", value.Add),
	arithmetic("-", value.Subtract),
	arithmetic("*", value.Multiply),
	arithmetic("/", value.Divide),
	arithmetic("%", value.Remainder),
	ordering("<", func(order int) bool { return order < 0 }),
	ordering("<=", func(order int) bool { return order <= 0 }),
	ordering(">", func(order int) bool { return order > 0 }),
	ordering(">=", func(order int) bool { return order >= 0 }),
}

func operator(pos syntax.Pos, name string) *schema.Function {
	i := slices.IndexFunc(operators, func(f schema.Function) bool { return f.Name == name })
	if i < 0 {
		fail(syntax.Errorf(pos, "the operator %s is not part of the dialect", name))
	}
	return &operators[i]
}

func arithmetic(name string, apply func(a, b value.Value) value.Value) schema.Function {
	return schema.Function{
		Name: name, Params: []value.Kinds{value.Numbers, value.Numbers}, Result: value.Numbers,
		Call: func(args []value.Value) value.Value { return apply(args[0], args[1]) },
	}
}

func ordering(name string, holds func(order int) bool) schema.Function {
	const ordered = value.Numbers | value.Strings
	return schema.Function{
		Name: name, Params: []value.Kinds{ordered, ordered}, Result: value.Bools,
		Call: func(args []value.Value) value.Value {
			if left, right := args[0].Kind(), args[1].Kind(); left != right {
				return value.Unknown(left.String() + " cannot be ordered against " + right.String())
			}
			return value.Bool(holds(value.Compare(args[0], args[1])))
		},
	}
}

func array(args []value.Value) value.Value { return value.Array(slices.Clone(args)...) }

var (
	arrayOf = schema.Function{Name: "[…]", Params: []value.Kinds{value.JSON}, Variadic: true, Result: value.Arrays, Call: array}

	// listOf is the array in `x in [a.to, a.cc]`, where one absent or unknown item spoils no other. Such
	// an array is never compared or stored.
	listOf = schema.Function{
		Name: "[,]", Params: []value.Kinds{value.JSON | value.Absents | value.Unknowns}, Variadic: true, Result: value.Arrays, Call: array,
	}

	// objectOf takes keys and values in turn.
	objectOf = schema.Function{
		Name: "{…}", Params: []value.Kinds{value.JSON}, Variadic: true, Result: value.Objects,
		Call: func(args []value.Value) value.Value {
			members := make([]value.Member, len(args)/2)
			for i := range members {
				members[i] = value.Member{Key: args[2*i].Text(), Value: args[2*i+1]}
			}
			return value.Object(members...)
		},
	}
)
