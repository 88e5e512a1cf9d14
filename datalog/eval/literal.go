package eval

import (
	"fmt"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A comparison is one `=` of the dialect.
type comparison struct {
	pos         syntax.Pos
	left, right *ir.Expr
	equality    ir.Equality
}

func (c *comparison) compare(left, right value.Value) (bool, *Doubt) {
	if kind := left.Kind(); kind == right.Kind() && kind != value.KindUnknown {
		return kind != value.KindAbsent && value.Equal(left, right), nil
	}
	if !c.equality.Clash(left.Kind(), right.Kind()) {
		return false, nil
	}
	if doubt := either(doubtOf(c.pos, left), doubtOf(c.pos, right)); doubt != nil {
		return true, doubt
	}
	odd, oddKind, otherKind := c.left, left.Kind(), right.Kind()
	if c.equality.Right == (ir.Constants{}) {
		odd, oddKind, otherKind = c.right, otherKind, oddKind
	}
	return true, &Doubt{Pos: c.pos, Cause: fmt.Sprintf("%s is %s, but the policy compares it with %s", odd.Label(), oddKind, otherKind)}
}

// doubtOf is nil unless v is Unknown.
func doubtOf(pos syntax.Pos, v value.Value) *Doubt {
	if v.Kind() != value.KindUnknown {
		return nil
	}
	return &Doubt{Pos: pos, Cause: v.Cause()}
}

// elements is what `in` ranges over: nothing for null or an absent value, and one Unknown for any other
// that is not an array.
func elements(of *ir.Expr, list value.Value) []value.Value {
	switch list.Kind() {
	case value.KindArray, value.KindNull, value.KindAbsent:
		return list.Elements()
	case value.KindUnknown:
		return []value.Value{list}
	default:
		return []value.Value{value.Unknown(fmt.Sprintf("%s is %s, but in needs an array", of.Label(), list.Kind()))}
	}
}

// condition compiles a literal that defines no variable, and is nil for one that does.
func (f *frame) condition(literal *ir.Literal) test {
	if literal.Var != nil {
		return nil
	}
	right := f.expr(literal.Right)
	switch literal.Kind {
	case ir.Equal:
		left, equal := f.expr(literal.Left), &comparison{literal.Pos, literal.Left, literal.Right, literal.Equality}
		return func(m *machine) (bool, *Doubt) { return equal.compare(left(m), right(m)) }
	case ir.Member:
		return f.member(literal, right)
	case ir.Present:
		return func(m *machine) (bool, *Doubt) {
			v := right(m)
			return v.Kind() != value.KindAbsent, doubtOf(literal.Pos, v)
		}
	default:
		return func(m *machine) (bool, *Doubt) {
			v := right(m)
			doubt := doubtOf(literal.Pos, v)
			return v.IsTrue() || doubt != nil, doubt
		}
	}
}

func (f *frame) member(literal *ir.Literal, list expr) test {
	const worthASet, comparisonsPerStep = 8, 8
	item, equal := f.expr(literal.Left), &comparison{literal.Pos, literal.Left, literal.Right, literal.Equality}
	var texts map[string]bool
	if constants := literal.Right.Value.Elements(); len(constants) >= worthASet && literal.Equality.Left == (ir.Constants{}) {
		texts = map[string]bool{}
		for _, constant := range constants {
			if constant.Kind() == value.KindString {
				texts[constant.Text()] = true
			}
		}
	}
	return func(m *machine) (bool, *Doubt) {
		sought := item(m)
		if len(texts) > 0 && sought.Kind() == value.KindString {
			return texts[sought.Text()], nil
		}
		var outcome disjunction
		candidates := elements(literal.Right, list(m))
		m.spend(len(candidates) / comparisonsPerStep)
		for _, candidate := range candidates {
			if outcome.add(equal.compare(sought, candidate)) {
				break
			}
		}
		return outcome.holds, outcome.doubt
	}
}

func (f *frame) define(literal *ir.Literal, rest func() step) step {
	from, register, next := f.expr(literal.Right), f.register(literal.Var), rest()
	set := func(m *machine, v value.Value, doubt *Doubt) bool {
		if m.registers[register] = v; doubt == nil {
			doubt = doubtOf(literal.Pos, v)
		}
		return next(m, doubt)
	}
	if literal.Kind == ir.Assign {
		return func(m *machine, doubt *Doubt) bool { return set(m, from(m), doubt) }
	}
	return func(m *machine, doubt *Doubt) bool {
		for _, element := range elements(literal.Right, from(m)) {
			if m.spend(1); element.Kind() != value.KindAbsent && !set(m, element, doubt) {
				return false
			}
		}
		return true
	}
}
