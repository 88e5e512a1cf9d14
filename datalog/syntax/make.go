package syntax

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/value"
)

// An At makes nodes at one position, for those who translate other languages into this one.
type At Pos

// Var is a variable.
func (a At) Var(name string) *Var { return &Var{Pos(a), name} }

// Const is a constant.
func (a At) Const(v value.Value) *Const { return &Const{Pos(a), v} }

// Text is a string constant.
func (a At) Text(text string) *Const { return a.Const(value.String(text)) }

// Call is name(args…) as a value.
func (a At) Call(name string, args ...Expr) *Call { return &Call{Pos(a), name, args} }

// Atom is name(args…) as a condition or a head.
func (a At) Atom(name string, args ...Expr) *Atom { return &Atom{Pos(a), name, args} }

// Compare is `left op right`.
func (a At) Compare(left Expr, op string, right Expr) *Compare {
	return &Compare{Pos(a), op, left, right}
}

// With is another rule in the place of r: a fact, if there are no conditions.
func (r *Rule) With(head *Atom, conds ...Cond) *Rule {
	rule := &Rule{Pos: r.Pos, End: r.End, Head: head}
	if len(conds) > 0 {
		rule.Body = AllOf(slices.Clone(conds)...)
	}
	return rule
}

// AllOf joins one or more conditions with "and".
func AllOf(conds ...Cond) Cond {
	if len(conds) == 1 {
		return conds[0]
	}
	return &And{conds[0].Position(), conds}
}

// Conjuncts lists the conditions that cond, which may be nil, joins with "and". The caller owns the slice.
func Conjuncts(cond Cond) (conds []Cond) {
	switch cond := cond.(type) {
	case nil:
	case *And:
		for _, inner := range cond.Conds {
			conds = append(conds, Conjuncts(inner)...)
		}
	default:
		conds = append(conds, cond)
	}
	return slices.Clip(conds)
}
