package analysis

import (
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

func (s *scope) expr(expr syntax.Expr) *ir.Expr {
	switch expr := expr.(type) {
	case *syntax.Var:
		bound := s.lookup(expr.Name)
		if bound == nil {
			fail(s.unbound(expr, "bind it in a relation, with = or with in; if it is meant as text, put it in quotes"))
		}
		use := *bound
		use.Pos = expr.Pos
		return &use
	case *syntax.Const:
		return ir.Const(expr.Value)
	case *syntax.Array:
		return folded(s.apply(expr.Pos, &arrayOf, s.exprs(expr.Elements)...))
	case *syntax.Object:
		var args []*ir.Expr
		for i, key := range expr.Keys {
			if slices.Contains(expr.Keys[:i], key) {
				fail(syntax.Errorf(expr.Pos, "the object repeats the key %q", key))
			}
			args = append(args, ir.Const(value.String(key)), s.expr(expr.Values[i]))
		}
		return folded(s.apply(expr.Pos, &objectOf, args...))
	case *syntax.Index:
		return s.index(expr.Pos, s.expr(expr.Of), s.expr(expr.Key))
	case *syntax.Call:
		return s.call(expr.Pos, expr.Name, expr.Args)
	case *syntax.Unary:
		return folded(s.apply(expr.Pos, operator(expr.Pos, expr.Op), ir.Const(value.Int(0)), s.expr(expr.Of)))
	case *syntax.Binary:
		return s.apply(expr.Pos, operator(expr.Pos, expr.Op), s.expr(expr.Left), s.expr(expr.Right))
	case *syntax.Aggregate:
		return s.aggregate(expr)
	}
	panic(syntax.Errorf(expr.Position(), "this expression is not part of the dialect"))
}

func (s *scope) exprs(exprs []syntax.Expr) []*ir.Expr {
	normal := make([]*ir.Expr, len(exprs))
	for i, expr := range exprs {
		normal[i] = s.expr(expr)
	}
	return normal
}

func (s *scope) unbound(v *syntax.Var, hint string) *syntax.Error {
	if v.Name == wildcard {
		return syntax.Errorf(v.Pos, "_ has no value here").WithHint("_ can only stand for a column of a relation in a rule's body")
	}
	fault := syntax.Errorf(v.Pos, "variable %s is not bound", v.Name)
	for around := s; around != nil; around = around.outer {
		if name := syntax.Nearest(v.Name, maps.Keys(around.names)); name != "" {
			return fault.WithHint("did you mean %s? If not, %s", name, hint)
		}
	}
	return fault.WithHint("%s", hint)
}

func (s *scope) index(pos syntax.Pos, of, key *ir.Expr) *ir.Expr {
	s.expectKinds(pos, of, value.Objects|value.Arrays, "a field or an element needs")
	s.expectKinds(pos, key, value.Strings|value.Numbers, "a key is")
	typ := partOf(of.Type)
	typ.Kinds |= value.Absents | (of.Type.Kinds|key.Type.Kinds)&value.Unknowns
	typ.Traced, typ.Past = typ.Traced || key.Type.Traced, typ.Past || key.Type.Past
	return &ir.Expr{Op: ir.OpIndex, Pos: pos, Args: []*ir.Expr{of, key}, Type: typ}
}

// partOf is the type of a field or an element.
func partOf(whole ir.Type) ir.Type {
	constant := whole.Derived || whole.Written&(value.Arrays|value.Objects) != 0
	whole.Kinds, whole.Constants, whole.Spread = value.JSON, ir.Constants{Derived: constant}, min(whole.Spread, ir.Many)
	return whole
}

// list prepares the right side of `in`, and gives the type of its elements.
func (s *scope) list(pos syntax.Pos, of *ir.Expr) (list *ir.Expr, element ir.Type) {
	s.expectKinds(pos, of, value.Arrays, "in needs")
	switch {
	case of.Op == ir.OpConst:
		for _, constant := range of.Value.Elements() {
			element = ir.Join(element, ir.ConstType(constant.Kind()))
		}
		if !(value.Arrays | value.Nulls).Has(of.Value.Kind()) {
			element.Kinds = value.Unknowns
		}
		return of, element
	case of.Function == &arrayOf:
		for _, item := range of.Args {
			element = ir.Join(element, item.Type)
		}
		element.Kinds &^= value.Absents
		return s.apply(pos, &listOf, of.Args...), element
	}
	element = partOf(of.Type)
	if of.Op == ir.OpCall && of.Function.Elements != 0 {
		element.Kinds = of.Function.Elements
	}
	if of.Type.Kinds&^(value.Arrays|value.Nulls|value.Absents) != 0 {
		element.Kinds |= value.Unknowns
	}
	return of, element
}

func (s *scope) call(pos syntax.Pos, name string, args []syntax.Expr) *ir.Expr {
	overloads := s.functions[name]
	for _, function := range overloads {
		if len(args) == len(function.Params) || function.Variadic && len(args) >= len(function.Params)-1 {
			return s.apply(pos, function, s.exprs(args)...)
		}
	}
	if len(overloads) > 0 {
		panic(syntax.Errorf(pos, "%s takes %s, not %d", name, plural(len(overloads[0].Params), "argument"), len(args)).
			WithHint("%s", overloads[0].Doc))
	}
	fault := syntax.Errorf(pos, "unknown function %s", name)
	if s.Relations[name] != nil {
		panic(fault.WithHint("%s is a relation: use it as a condition, with a variable for the column that you want", name))
	}
	if similar := syntax.Nearest(name, maps.Keys(s.functions)); similar != "" {
		panic(fault.WithHint("did you mean %s?", similar))
	}
	panic(fault.WithHint("docs/functions.md lists the functions"))
}

func (s *scope) apply(pos syntax.Pos, function *schema.Function, args ...*ir.Expr) *ir.Expr {
	call := &ir.Expr{Op: ir.OpCall, Pos: pos, Args: args, Function: function, Call: function.Call}
	call.Type = ir.Type{Kinds: function.Result | value.Unknowns, Traced: len(function.Ambient) > 0}
	constants := make([]value.Value, len(args))
	call.Type.Derived = !call.Type.Traced
	for i, arg := range args {
		s.expectKinds(pos, arg, function.Param(i), function.Name+" needs")
		constants[i] = arg.Value
		call.Type.Traced, call.Type.Past = call.Type.Traced || arg.Type.Traced, call.Type.Past || arg.Type.Past
		call.Type.Derived = call.Type.Derived && (arg.Type.Derived || !arg.Type.Traced) // table[key] is a constant, whatever the key.
		if function.Result != value.Bools {
			call.Type.Spread = max(call.Type.Spread, min(arg.Type.Spread, ir.Many))
		}
	}
	if function.Prepare != nil {
		prepared, err := function.Prepare(constants)
		if err != nil {
			fail(syntax.Errorf(pos, "%s: %v", function.Name, err).WithHint("%s", function.Doc))
		}
		if prepared != nil {
			call.Call = prepared
		}
	}
	if call.Type.Past && len(function.Ambient) > 0 {
		acrossPast(call)
	}
	return call
}

// folded is the constant that a call on constants spells, such as an array of strings.
func folded(call *ir.Expr) *ir.Expr {
	args := make([]value.Value, len(call.Args))
	for i, arg := range call.Args {
		if args[i] = arg.Value; arg.Op != ir.OpConst || !call.Function.Param(i).Has(arg.Value.Kind()) {
			return call
		}
	}
	// Constants built from named constants can double in size at every step.
	const largest = 64 << 20
	constant := call.Call(args)
	if constant.Size() > largest {
		fail(syntax.Errorf(call.Pos, "the constant is too large"))
	}
	return ir.Const(constant)
}
