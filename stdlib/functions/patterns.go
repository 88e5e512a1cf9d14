package functions

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	glob "mvdan.cc/sh/v3/pattern"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/pattern"
)

func patternFunctions() []schema.Function {
	return []schema.Function{
		withPattern("matches", value.Bools, regexes, matches, "matches(text, regex): the regex matches somewhere in the text."),
		withPattern("glob", value.Bools, textGlobs, matches, "glob(text, pattern): the whole text fits a pattern of *, ? and [a-z]."),
		givingStrings(withPattern("captures", value.Arrays, finders, func(finder *pattern.Finder, args []value.Value) value.Value {
			return stringArray(finder.Groups(args[0].Text()))
		}, "captures(text, regex): the first match and then each of its groups, or [].")),
		givingStrings(withPattern("find_all", value.Arrays, finders, findAll, "find_all(text, regex): every match that is not empty.")),
	}
}

func matches(p *pattern.Pattern, args []value.Value) value.Value {
	return value.Bool(p.Match(args[0].Text()))
}

func findAll(finder *pattern.Finder, args []value.Value) value.Value {
	found, err := finder.All(args[0].Text())
	if err != nil {
		return value.Unknown(err.Error())
	}
	return stringArray(found)
}

// withPattern is a function whose second argument is compiled: once if it is a constant.
func withPattern[P any](name string, result value.Kinds, compile func(string) (P, error),
	call func(P, []value.Value) value.Value, doc string,
) schema.Function {
	return schema.Function{
		Name: name, Params: params{value.Strings, value.Strings}, Result: result, Doc: doc,
		Call: func(args []value.Value) value.Value {
			compiled, err := compile(args[1].Text())
			if err != nil {
				return value.Unknown("the pattern is not valid: " + err.Error())
			}
			return call(compiled, args)
		},
		Prepare: func(constants []value.Value) (schema.Call, error) {
			if constants[1].Kind() != value.KindString {
				return nil, nil
			}
			compiled, err := compile(constants[1].Text())
			if err != nil {
				return nil, fmt.Errorf("the pattern is not valid: %w", err)
			}
			return func(args []value.Value) value.Value { return call(compiled, args) }, nil
		},
	}
}

var (
	regexes   = cached(pattern.Compile)
	finders   = cached(pattern.NewFinder)
	textGlobs = cached(func(text string) (*pattern.Pattern, error) { return compileGlob(text, 0) })
)

// cached keeps what was compiled lately, for the patterns that a policy lists as facts.
func cached[P any](compile func(string) (P, error)) func(string) (P, error) {
	cache := sync.OnceValue(func() *lru.Cache[string, P] {
		cache, _ := lru.New[string, P](512) // Its one error is a size below 1.
		return cache
	})
	return func(text string) (P, error) {
		if compiled, found := cache().Peek(text); found { // Get would take the write lock in every check.
			return compiled, nil
		}
		compiled, err := compile(text)
		if err == nil {
			cache().Add(strings.Clone(text), compiled)
		}
		return compiled, err
	}
}

func compileGlob(text string, mode glob.Mode) (*pattern.Pattern, error) {
	expression, err := globExpression(text, mode)
	if err != nil {
		return nil, err
	}
	return pattern.Compile(expression)
}

func globExpression(text string, mode glob.Mode) (string, error) {
	if len(text) > pattern.MaxBytes {
		return "", errors.New("the pattern is too large")
	}
	expression, err := glob.Regexp(text, mode|glob.EntireString)
	if err != nil {
		return "", errors.New("a bracket or a backslash is out of place")
	}
	return expression, nil
}
