// Package naive is the oracle of the property tests, and is used by nothing else: the plainest evaluator
// of a policy's normal form, and generators of random policies and histories to feed it.
//
// It derives every row of every relation from the rows in scope, with no index, view, key or cache.
package naive

import (
	"errors"
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/analysis"
	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A Truth is false, unknown or true, ordered so that `and` is min and `or` is max.
type Truth int

// The truths.
const (
	False Truth = iota
	Unknown
	True
)

// A Row is a row that is not false.
type Row struct {
	Values []value.Value
	Truth  Truth
}

// Facts is the rows that a request sees, by source, and its ambient values.
type Facts struct {
	Rows    map[string][][]value.Value
	Ambient map[string]value.Value
}

type evaluator struct {
	Facts
	derived map[*ir.Relation][]Row
	steps   int
}

// ErrTooCostly is the error for a case that would take the oracle too long.
var ErrTooCostly = errors.New("the oracle gave up")

const maxSteps = 15_000

// Evaluate derives every relation of a policy.
func Evaluate(files []*syntax.File, prelude schema.Prelude, facts Facts) (map[string][]Row, error) {
	// With no shapes, analysis leaves hand-written reachability as it is.
	prelude.Sources = slices.Clone(prelude.Sources)
	for i := range prelude.Sources {
		prelude.Sources[i].Shape = schema.Rows
	}
	program, err := analysis.Check(files, &prelude)
	if err != nil {
		return nil, err
	}
	e := &evaluator{Facts: facts, derived: map[*ir.Relation][]Row{}}
	for name, rows := range facts.Rows {
		for _, row := range rows {
			e.derived[program.Relations[name]] = append(e.derived[program.Relations[name]], Row{row, True})
		}
	}
	for _, stratum := range program.Strata {
		for again := true; again; {
			again = e.round(stratum) && stratum.Recursive
		}
	}
	if e.steps > maxSteps {
		return nil, ErrTooCostly
	}
	byName := map[string][]Row{}
	for name, relation := range program.Relations {
		byName[name] = e.derived[relation]
	}
	return byName, nil
}

func (e *evaluator) round(stratum *ir.Stratum) (grew bool) {
	for _, relation := range stratum.Relations {
		rows := slices.Clone(e.derived[relation])
		for _, rule := range relation.Rules {
			e.solve(rule.Body, env{}, True, func(vars env, truth Truth) {
				row := e.values(rule.Head, vars)
				i := slices.IndexFunc(rows, func(r Row) bool { return slices.EqualFunc(r.Values, row, value.Equal) })
				if i < 0 {
					i, rows = len(rows), append(rows, Row{Values: row})
				}
				if truth > rows[i].Truth {
					rows[i].Truth, grew = truth, true
				}
			})
		}
		e.derived[relation] = rows
	}
	return grew
}

type env map[*ir.Var]value.Value

func (vars env) with(v *ir.Var, bound value.Value) env {
	vars = maps.Clone(vars)
	vars[v] = bound
	return vars
}

// solve takes the first literal that can run, an atom only if no other can.
func (e *evaluator) solve(body ir.Body, vars env, truth Truth, found func(env, Truth)) {
	if e.steps++; truth == False || e.steps > maxSteps {
		return
	}
	if len(body) == 0 {
		found(vars, truth)
		return
	}
	i := slices.IndexFunc(body, func(l *ir.Literal) bool {
		return l.Kind != ir.Atom && !slices.ContainsFunc(l.Needs, func(v *ir.Var) bool { _, bound := vars[v]; return !bound })
	})
	if i < 0 {
		i = slices.IndexFunc(body, func(l *ir.Literal) bool { return l.Kind == ir.Atom })
	}
	rest := slices.Delete(slices.Clone(body), i, i+1)
	e.literal(body[i], vars, func(vars env, own Truth) { e.solve(rest, vars, min(truth, own), found) })
}

func (e *evaluator) literal(l *ir.Literal, vars env, next func(env, Truth)) {
	switch l.Kind {
	case ir.Atom:
		for _, row := range e.derived[l.Relation] {
			if extended, truth := unify(l.Args, row, vars); truth != False {
				next(extended, truth)
			}
		}
	case ir.Equal:
		next(vars, equal(e.value(l.Left, vars), e.value(l.Right, vars), l.Equality))
	case ir.Member:
		truth := False
		for _, element := range elements(e.value(l.Right, vars)) {
			truth = max(truth, equal(e.value(l.Left, vars), element, l.Equality))
		}
		next(vars, truth)
	case ir.Test:
		next(vars, equal(e.value(l.Right, vars), value.Bool(true), ir.Equality{}))
	case ir.Present:
		v := e.value(l.Right, vars)
		next(vars, equal(v, v, ir.Equality{}))
	case ir.Assign:
		v := e.value(l.Right, vars)
		next(vars.with(l.Var, v), known(v))
	case ir.Each:
		for _, element := range elements(e.value(l.Right, vars)) {
			next(vars.with(l.Var, element), equal(element, element, ir.Equality{}))
		}
	case ir.Exists:
		truth := False
		for _, body := range l.Bodies {
			e.solve(body, vars, True, func(_ env, own Truth) { truth = max(truth, own) })
		}
		if l.Negated {
			truth = True - truth
		}
		next(vars, truth)
	case ir.Aggregate:
		for _, result := range e.aggregate(l, vars) {
			next(vars.with(l.Var, result), known(result))
		}
	}
}

func unify(args []*ir.Var, row Row, vars env) (env, Truth) {
	truth := row.Truth
	for i, arg := range args {
		if have, bound := vars[arg]; bound {
			truth = min(truth, equal(have, row.Values[i], ir.Equality{}))
		}
	}
	if truth == False {
		return nil, False
	}
	vars = maps.Clone(vars)
	for i, arg := range args {
		if _, bound := vars[arg]; !bound {
			vars[arg] = row.Values[i]
		}
	}
	return vars, truth
}

func known(v value.Value) Truth {
	if v.Kind() == value.KindUnknown {
		return Unknown
	}
	return True
}

func equal(a, b value.Value, equality ir.Equality) Truth {
	switch {
	case equality.Clash(a.Kind(), b.Kind()):
		return Unknown
	case a.Kind() != value.KindAbsent && value.Equal(a, b):
		return True
	}
	return False
}

var unknown = value.Unknown("")

func elements(list value.Value) []value.Value {
	if (value.Arrays | value.Nulls | value.Absents).Has(list.Kind()) {
		return list.Elements()
	}
	return []value.Value{unknown}
}

func (e *evaluator) values(exprs []*ir.Expr, vars env) []value.Value {
	values := make([]value.Value, len(exprs))
	for i, expr := range exprs {
		values[i] = e.value(expr, vars)
	}
	return values
}

func (e *evaluator) value(expr *ir.Expr, vars env) value.Value {
	args := e.values(expr.Args, vars)
	switch expr.Op {
	case ir.OpVar:
		return vars[expr.Var]
	case ir.OpConst:
		return expr.Value
	case ir.OpIndex:
		return args[0].Index(args[1])
	default:
		for i, arg := range args {
			if !expr.Function.Param(i).Has(arg.Kind()) {
				return unknown
			}
		}
		for _, name := range expr.Function.Ambient {
			args = append(args, e.Ambient[name])
		}
		return expr.Call(args)
	}
}
