// Package proof rebuilds the reasons why a row is true, unknown or false.
//
// The evaluator keeps no record of how it got an answer. A Prover works that out afterwards, with
// ordinary queries: it asks a rule's body for one satisfying row, the witness, and then explains each
// condition under the witness's values, going down into the rules of the relations they name. Where the
// body has no row, it takes the largest part that has one, and the conditions left over are the ones that
// failed. A negation turns one question into the other.
package proof

import (
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A Truth is the value of a rule or a condition.
type Truth uint8

// The truths, in rising order. Untried is for a condition that needs values from one that failed.
const (
	Untried Truth = iota
	False
	Unknown
	True
)

func (t Truth) String() string { return [...]string{"untried", "false", "unknown", "true"}[t] }

func (t Truth) negated() Truth { return [...]Truth{Untried, True, Unknown, False}[t] }

// A Step is a rule, with its conditions under Steps, or a condition, with what settles it.
type Step struct {
	Truth Truth
	Rule  *syntax.Rule // The rule, or the one that has the condition.
	Cond  syntax.Cond  // Nil for a rule.

	Row    Origin    // For a condition on a source: the row that matched, or that came nearest.
	Values []Binding // What the expressions of the condition, or of the rule's head, stood for.
	Note   string

	// Aside marks a false rule that is about another kind of request, such as a call of another tool.
	Aside bool

	// Lookalikes, for a false rule, are entries that would have made it true if they had counted.
	Lookalikes []Lookalike

	// Skipped has the rows left out of a long recursion between this step and the one under it.
	Skipped [][]value.Value

	Steps []*Step
}

// A Binding is the value of one expression.
type Binding struct {
	Name   string      // The expression, or a source's column.
	Expr   syntax.Expr // Nil where Name is not an expression's text.
	Value  value.Value
	Origin Origin

	past bool // It comes from the history.
}

// An Origin says where a value was read. It is zero for one that the policy states or computes.
type Origin struct {
	Source *schema.Source
	Entry  string // The id of the log entry, for a logged source.
	Field  string // The column and the way into it, such as "args.amount".
}

// A Lookalike is an entry that a rule just misses.
type Lookalike struct {
	Entry string
	// Wanted names the source that the rule reads, if the entry has a row only in its weaker twin.
	// Otherwise the entry is outside the request's ancestry.
	Wanted string
}
