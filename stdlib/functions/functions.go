// Package functions has the functions that every policy can call. Each takes time linear in its input
// and answers Unknown, with a cause that quotes no data, where it cannot tell.
package functions

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// All lists the functions. The caller owns the slice.
func All() []schema.Function {
	return slices.Concat(textFunctions())
}

type params = []value.Kinds
