// Package functions has the functions that every policy can call. Each takes time linear in its input
// and answers Unknown, with a cause that quotes no data, where it cannot tell.
package functions

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/constitution"
)

// All lists the functions. The caller owns the slice.
func All() []schema.Function {
	return slices.Concat(
		textFunctions(), buildingFunctions(), patternFunctions(), jsonFunctions(), numberFunctions(), timeFunctions(),
		pathFunctions(), urlFunctions(), hostFunctions(), mailFunctions(), shellFunctions(), detectFunctions(),
		groundingFunctions(), constitution.Functions(),
	)
}

type params = []value.Kinds

// anything is a parameter that takes an absent value too.
const anything = value.JSON | value.Absents

// maxBuilt bounds text whose length could be the product of its inputs' lengths.
const maxBuilt = 64 << 20

func tooLong() value.Value { return value.Unknown("the text would be too long") }

// ofText is a function of one string.
func ofText(name string, result value.Kinds, call func(string) value.Value, doc string) schema.Function {
	return schema.Function{
		Name: name, Params: params{value.Strings}, Result: result, Doc: doc,
		Call: func(args []value.Value) value.Value { return call(args[0].Text()) },
	}
}

// ofTexts is a function of two strings.
func ofTexts(name string, result value.Kinds, call func(a, b string) value.Value, doc string) schema.Function {
	return schema.Function{
		Name: name, Params: params{value.Strings, value.Strings}, Result: result, Doc: doc,
		Call: func(args []value.Value) value.Value { return call(args[0].Text(), args[1].Text()) },
	}
}

// ofValue is a function of one value of certain kinds.
func ofValue(name string, param, result value.Kinds, call func(value.Value) value.Value, doc string) schema.Function {
	return schema.Function{
		Name: name, Params: params{param}, Result: result, Doc: doc,
		Call: func(args []value.Value) value.Value { return call(args[0]) },
	}
}

func givingStrings(function schema.Function) schema.Function {
	function.Elements = value.Strings
	return function
}

func stringArray(texts []string) value.Value {
	elements := make([]value.Value, len(texts))
	for i, text := range texts {
		elements[i] = value.String(text)
	}
	return value.Array(elements...)
}

// distinct is the array of texts in order, each once. It reorders texts.
func distinct(texts []string) value.Value {
	slices.Sort(texts)
	return stringArray(slices.Compact(texts))
}

// checkConstant makes a constant argument that parse refuses a compile error.
func checkConstant(function schema.Function, position int, parse func(string) error) schema.Function {
	function.Prepare = func(constants []value.Value) (schema.Call, error) {
		if constants[position].Kind() != value.KindString {
			return nil, nil
		}
		return nil, parse(constants[position].Text())
	}
	return function
}
