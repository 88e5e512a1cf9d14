package ir

import (
	"iter"
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A Body is a conjunction, in no particular order.
type Body []*Literal

// A Literal is one condition. Its Kind says which fields it uses.
type Literal struct {
	Kind Kind
	Pos  syntax.Pos

	Relation *Relation
	Args     []*Var

	Var         *Var // The variable that the literal defines.
	Left, Right *Expr
	Equality    Equality
	Negated     bool
	Op          AggregateOp
	Bodies      []Body  // Alternatives.
	Targets     []*Expr // What an aggregate takes from each row of each of Bodies.

	Needs []*Var // What must be bound before the literal can run.
}

// A Kind is a sort of Literal.
type Kind uint8

// The kinds of Literal.
const (
	Atom      Kind = iota // Relation(Args…)
	Equal                 // Left = Right, under Equality
	Member                // Left in Right, under Equality
	Test                  // Right is true
	Present               // Right is not absent
	Assign                // Var is Right, even if that is absent
	Each                  // Var is each element of Right
	Exists                // one of Bodies holds, or if Negated none does
	Aggregate             // Var is Op of Targets over the rows of Bodies
)

// An AggregateOp is a way to reduce rows to a value.
type AggregateOp uint8

// The aggregates. Any is not written in policies: it asks only whether there is a row.
const (
	Any AggregateOp = iota
	Count
	Sum
	Min
	Max
	Latest
)

// CountsDuplicates reports whether two rows with one target can give another result than one. They can
// even for Min and Max, where an unknown row beside a true one makes the result unknown.
func (op AggregateOp) CountsDuplicates() bool { return op != Any && op != Latest }

// Accepts is the kinds that the aggregate can take from a row.
func (op AggregateOp) Accepts() value.Kinds {
	switch op {
	case Min, Max:
		return value.Numbers | value.Strings
	case Latest:
		return value.Strings
	default:
		return value.Numbers
	}
}

// Exprs is the expressions of l itself, without those of nested literals. Some may be nil.
func (l *Literal) Exprs() []*Expr { return append([]*Expr{l.Left, l.Right}, l.Targets...) }

// NewEqual is the literal left = right.
func NewEqual(pos syntax.Pos, left, right *Expr, equality Equality) *Literal {
	return &Literal{Kind: Equal, Pos: pos, Left: left, Right: right, Equality: equality, Needs: VarsOf(left, right)}
}

// Binds is the variables that l can give a value.
func (l *Literal) Binds() []*Var {
	if l.Var != nil {
		return []*Var{l.Var}
	}
	return l.Args
}

// Vars is the variables that l shares with the body around it.
func (l *Literal) Vars() []*Var {
	if len(l.Binds()) == 0 {
		return l.Needs
	}
	return append(slices.Clip(l.Binds()), l.Needs...)
}

// Underlying is an atom's relation and arguments, seen through any relation that only renames another or
// reorders its columns.
func (l *Literal) Underlying() (*Relation, []*Var) {
	relation, args := l.Relation, l.Args
	for !relation.Recursive() && len(relation.Rules) == 1 {
		rule := relation.Rules[0]
		if !rule.OnlyJoins() || len(rule.Body) != 1 || len(rule.Body[0].Args) != len(args) {
			break
		}
		inner := make([]*Var, len(args))
		for i, column := range rule.Head {
			inner[slices.Index(rule.Body[0].Args, column.Var)] = args[i]
		}
		relation, args = rule.Body[0].Relation, inner
	}
	return relation, args
}

// All yields every literal of b, at any depth.
func (b Body) All() iter.Seq[*Literal] {
	return func(yield func(*Literal) bool) { b.walk(yield) }
}

func (b Body) walk(yield func(*Literal) bool) bool {
	for _, literal := range b {
		if !yield(literal) {
			return false
		}
		for _, nested := range literal.Bodies {
			if !nested.walk(yield) {
				return false
			}
		}
	}
	return true
}

// Reads is what the body's truth depends on.
func (b Body) Reads() Reads {
	var reads Reads
	for literal := range b.All() {
		if literal.Relation != nil {
			reads |= literal.Relation.Reads
		}
		for _, expr := range literal.Exprs() {
			if len(expr.Ambient()) > 0 {
				reads |= ReadsAmbient
			}
		}
	}
	return reads
}
