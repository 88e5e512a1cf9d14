// Package ir is a checked policy in normal form: what analysis produces and the planner consumes.
//
// In normal form the meaning of a rule does not depend on the order of its literals. An atom's
// arguments are distinct variables. Two atoms share a variable only where comparing their columns can
// never be unknown; every other comparison is an explicit Equal literal. Every variable that no atom
// binds is defined by exactly one literal.
package ir

import (
	"fmt"
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A Program is every relation of a policy.
type Program struct {
	Prelude   *schema.Prelude
	Relations map[string]*Relation
	Strata    []*Stratum // Each comes after all that it reads.
	Outputs   []*Relation
}

// Source is the source of a shape and scope, or nil if the prelude has none.
func (p *Program) Source(shape schema.Shape, scope schema.Scope) *Relation {
	for _, source := range p.Prelude.Sources {
		if source.Shape == shape && source.Scope == scope {
			return p.Relations[source.Name]
		}
	}
	return nil
}

// A Stratum is one derived relation, or several that are defined through each other.
type Stratum struct {
	Relations []*Relation
	Recursive bool
}

// A Relation is a set of rows, supplied by the host or derived by rules.
type Relation struct {
	Name    string
	Columns []Type
	Reads   Reads

	Source      *schema.Source // Nil for a derived relation.
	SourceIndex int

	Stratum *Stratum
	Rules   []*Rule
	Written []*syntax.Rule // The rules as the policy has them.
}

// Reads says what a relation's rows depend on. A relation that reads nothing is static: its rows are
// known at compile time.
type Reads uint8

// What a relation can depend on.
const (
	ReadsAmbient Reads = 1 << iota
	ReadsRequest
	ReadsHistory
)

// Fixed reports whether the rows are the same for every request that has the same ambient values.
func (r Reads) Fixed() bool { return r&^ReadsAmbient == 0 }

// Is reports whether r is a source of that shape.
func (r *Relation) Is(shape schema.Shape) bool { return r.Source != nil && r.Source.Shape == shape }

// Recursive reports whether r is defined through itself.
func (r *Relation) Recursive() bool { return r.Stratum != nil && r.Stratum.Recursive }

// ColumnLabel names a column in a message.
func (r *Relation) ColumnLabel(column int) string {
	if r.Source != nil {
		return fmt.Sprintf("the %s of %s", r.Source.Columns[column].Name, r.Name)
	}
	return fmt.Sprintf("column %d of %s", column+1, r.Name)
}

// Facts is r's rows if facts alone define it.
func (r *Relation) Facts() (rows [][]value.Value, only bool) {
	for _, rule := range r.Rules {
		if !rule.IsFact() {
			return nil, false
		}
		rows = append(rows, rule.Row())
	}
	return rows, r.Source == nil
}

// A Rule derives one row for each way of satisfying its body. A written rule with `;` becomes several.
type Rule struct {
	Written *syntax.Rule
	Head    []*Expr // Variables and constants only.
	Body    Body
}

// IsFact reports whether the rule has no conditions, and so only constants in its head.
func (r *Rule) IsFact() bool { return len(r.Body) == 0 }

// OnlyJoins reports whether the rule has nothing but atoms, and distinct variables in its head.
func (r *Rule) OnlyJoins() bool {
	return len(VarsOf(r.Head...)) == len(r.Head) && !slices.ContainsFunc(r.Body, func(l *Literal) bool { return l.Kind != Atom })
}

// Row is a fact's values.
func (r *Rule) Row() []value.Value {
	row := make([]value.Value, len(r.Head))
	for i, column := range r.Head {
		row[i] = column.Value
	}
	return row
}

// CopyRule is the rule head(…) :- from(…), whose head has from's columns, in the given order if any.
func CopyRule(written *syntax.Rule, from *Relation, order []int) *Rule {
	atom := &Literal{Kind: Atom, Pos: written.Pos, Relation: from}
	rule := &Rule{Written: written, Body: Body{atom}}
	for i, column := range from.Columns {
		atom.Args = append(atom.Args, &Var{Name: from.ColumnLabel(i), Type: column})
		rule.Head = append(rule.Head, atom.Args[i].Expr())
	}
	for i, column := range order {
		rule.Head[i] = atom.Args[column].Expr()
	}
	return rule
}

// A Goal is a query: the rules of a nameless relation, with some variables given from outside.
type Goal struct {
	Params  []*Var
	Columns []string
	Past    schema.Columns
	Rules   []*Rule
}
