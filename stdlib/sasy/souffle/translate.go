package souffle

import (
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A conjunction gathers native conditions. An expression that can fail or has several values adds
// conditions of its own before the one that it is in, and outside any negation of that one.
type conjunction struct {
	*clause
	depth int // The number of aggregates around it.
	conds []syntax.Cond
}

func (j *conjunction) nested(cond syntax.Cond, negated bool, depth int) *conjunction {
	inner := &conjunction{clause: j.clause, depth: depth}
	inner.add(cond, negated)
	return inner
}

// add pushes each negation down to an atom or a comparison, as Soufflé does.
func (j *conjunction) add(cond syntax.Cond, negated bool) {
	switch cond := cond.(type) {
	case *syntax.Not:
		j.add(cond.Cond, !negated)
	case *syntax.And:
		j.connect(cond.Conds, !negated, negated)
	case *syntax.Or:
		j.connect(cond.Conds, negated, negated)
	case *syntax.Atom:
		j.literal(j.test(cond), negated)
	case *syntax.Compare:
		left, right := cond.Left, cond.Right
		if isLifted(left) && cond.Op == "=" {
			left, right = right, left
		}
		if named, ok := left.(*syntax.Var); ok && named.Name != "_" && isLifted(right) && cond.Op == "=" && !negated {
			j.lift(named, right)
		} else if cond.Op == "=" && !negated {
			j.equate(j.expr(left), j.expr(right))
		} else {
			j.literal(compare(j.expr(left), cond.Op, j.expr(right)), negated)
		}
	}
}

func (j *conjunction) connect(conds []syntax.Cond, all, negated bool) {
	either := &syntax.Or{Pos: conds[0].Position()}
	for _, cond := range conds {
		if all {
			j.add(cond, negated)
		} else {
			either.Conds = append(either.Conds, allOf(cond.Position(), j.nested(cond, negated, j.depth).conds))
		}
	}
	if !all {
		j.conds = append(j.conds, either)
	}
}

func allOf(pos syntax.Pos, conds []syntax.Cond) syntax.Cond {
	if len(conds) == 0 {
		return truth(pos, true)
	}
	return syntax.AllOf(conds...)
}

func (j *conjunction) literal(cond syntax.Cond, negated bool) {
	if negated {
		cond = &syntax.Not{Pos: cond.Position(), Cond: cond}
	}
	j.conds = append(j.conds, cond)
}

// equate matches two patterns field by field, since each may bind variables of the other.
func (j *conjunction) equate(left, right syntax.Expr) {
	leftPattern, _ := left.(*syntax.Array)
	rightPattern, _ := right.(*syntax.Array)
	switch {
	case isWildcard(left) || isWildcard(right):
	case leftPattern == nil || rightPattern == nil:
		j.conds = append(j.conds, compare(left, "=", right))
	case len(leftPattern.Elements) != len(rightPattern.Elements):
		j.conds = append(j.conds, truth(left.Position(), false))
	default:
		for i, field := range leftPattern.Elements {
			j.equate(field, rightPattern.Elements[i])
		}
	}
}

func isWildcard(expr syntax.Expr) bool {
	named, ok := expr.(*syntax.Var)
	return ok && named.Name == "_"
}

func (j *conjunction) test(atom *syntax.Atom) syntax.Cond {
	switch atom.Name {
	case "true", "false":
		return truth(atom.Pos, atom.Name == "true")
	case "contains":
		return &syntax.Atom{Pos: atom.Pos, Name: hasPart, Args: j.exprs(atom.Args)}
	case "match":
		return &syntax.Atom{Pos: atom.Pos, Name: fullMatch, Args: j.exprs(atom.Args)}
	}
	return j.atom(atom)
}

func (j *conjunction) atom(atom *syntax.Atom) *syntax.Atom {
	return &syntax.Atom{Pos: atom.Pos, Name: j.Relation(atom.Name), Args: j.exprs(atom.Args)}
}

func (j *conjunction) exprs(exprs []syntax.Expr) []syntax.Expr {
	var native []syntax.Expr
	for _, expr := range exprs {
		native = append(native, j.expr(expr))
	}
	return native
}

func (j *conjunction) expr(expr syntax.Expr) syntax.Expr {
	pos := expr.Position()
	if isLifted(expr) {
		result := variable(pos, j.fresh("value", j.depth))
		j.lift(result, expr)
		return result
	}
	switch expr := expr.(type) {
	case *syntax.Var:
		if expr.Name == "nil" {
			return constant(pos, value.Null())
		}
	case *syntax.Array:
		return &syntax.Array{Pos: pos, Elements: j.exprs(expr.Elements)}
	case *syntax.Index:
		record := j.expr(expr.Of)
		if !j.isHosts(j.types[j.typeOf(expr.Of)].Pos) { // The host never supplies nil.
			j.conds = append(j.conds, compare(record, "!=", constant(pos, value.Null())))
		}
		return element(record, pos, j.fieldNumber(expr))
	case *syntax.Unary:
		if expr.Op == "-" {
			return j.wrapped(expr, &syntax.Unary{Pos: pos, Op: "-", Of: j.expr(expr.Of)})
		}
		return j.wrapped(expr, call(pos, expr.Op, j.expr(expr.Of)))
	case *syntax.Binary:
		return j.wrapped(expr, j.binary(expr))
	case *syntax.Call:
		return j.call(expr)
	}
	return expr
}

func (j *conjunction) wrapped(written, native syntax.Expr) syntax.Expr {
	if j.typeOf(written) == unsigned {
		return call(written.Position(), "to_unsigned", native)
	}
	return native
}

func (j *conjunction) binary(expr *syntax.Binary) syntax.Expr {
	left, right, function := j.expr(expr.Left), j.expr(expr.Right), expr.Op
	switch operands := j.typeOf(expr); {
	case expr.Op == "+" && operands == symbol:
		function = "cat"
	case expr.Op == "/" && operands != float:
		function = "quotient"
	case expr.Op == "^" && operands == float:
		function = "float_power"
	case expr.Op == "^":
		function = "power"
	case expr.Op == "bshr" && operands == unsigned:
		function = "bshru"
	case strings.Contains("+-*/%", expr.Op):
		return &syntax.Binary{Pos: expr.Pos, Op: expr.Op, Left: left, Right: right}
	}
	return call(expr.Pos, function, left, right)
}

func (j *conjunction) call(called *syntax.Call) syntax.Expr {
	pos, name := called.Pos, called.Name
	if name == "as" {
		if from, to := j.typeOf(called.Args[0]), j.typeOf(called); from != to && from != "" && (from != numeric || !isNumeric(to)) {
			panic(syntax.Unsupported(pos, "a cast from "+from+" to "+to, "convert with to_number, to_unsigned, to_float or to_string"))
		}
		return j.expr(called.Args[0])
	}
	args := j.exprs(called.Args)
	switch {
	case name[0] == '$':
		return &syntax.Array{Pos: pos, Elements: append([]syntax.Expr{constant(pos, value.String(name[1:]))}, args...)}
	case name == "min":
		name = "least"
	case name == "max":
		name = "greatest"
	case name == "to_string" && j.typeOf(called.Args[0]) == float:
		name = "float_to_string"
	case name == "to_float" && isNumeric(j.typeOf(called.Args[0])):
		return args[0]
	case name == "to_unsigned":
		if literal, ok := args[0].(*syntax.Const); ok && literal.Value.Kind() == value.KindNumber {
			return constant(pos, toUnsigned(literal.Value))
		}
	}
	return call(pos, strings.TrimPrefix(name, "@"), args...)
}

// isLifted reports whether an expression needs a condition of its own.
func isLifted(expr syntax.Expr) bool {
	_, aggregate := expr.(*syntax.Aggregate)
	called, _ := expr.(*syntax.Call)
	return aggregate || called != nil && called.Name == "range"
}

func (j *conjunction) lift(result *syntax.Var, expr syntax.Expr) {
	if called, ok := expr.(*syntax.Call); ok {
		steps := call(called.Pos, "range", j.exprs(called.Args)...)
		j.conds = append(j.conds, compare(result, "in", steps))
		return
	}
	written := expr.(*syntax.Aggregate)
	aggregate := &syntax.Aggregate{Pos: written.Pos, Op: written.Op}
	inner := j.nested(written.Body, false, j.depth+1)
	if written.Of != nil {
		aggregate.Of = inner.expr(written.Of)
	}
	aggregate.Body = allOf(written.Pos, inner.conds)
	j.conds = append(j.conds, compare(result, "=", aggregate))
	if written.Op == "min" || written.Op == "max" {
		// Of nothing, these fail the rule. Natively they are absent, which `!=` and `!` would accept.
		j.conds = append(j.conds, &syntax.Atom{Pos: written.Pos, Name: present, Args: []syntax.Expr{result}})
	}
}
