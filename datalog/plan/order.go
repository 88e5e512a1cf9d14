package plan

import (
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
)

// A cost ranks the literals that could run next. The cheapest goes first.
type cost int

const (
	costDelta    cost = iota // A round of a fixpoint starts from its new rows.
	costTrivial              // Compares or reaches into values at hand.
	costRow                  // Reads the request or the entry being indexed.
	costFunction             // Calls a function, or tests static facts.
	costList                 // Loops over part of the request, or over static facts with a key.
	costProbe                // Asks the history a yes-or-no question.
	costKeyed                // Loops over the part of the history that has a key.
	costConstant             // Loops over static facts. It waits, in case a view can take it in.
	costScan                 // Loops over the history.
	costSweep                // Loops over nodes without any index.
	costUnready
)

// An option is one way to make progress. Taking it adds steps and removes pending literals.
type option struct {
	cost  cost
	keys  int  // Breaks ties: more is better.
	loops bool // It may run the rest of the body more than once.
	take  func()
}

var unready = option{cost: costUnready}

// A builder orders the literals of one body.
type builder struct {
	*planner
	written *syntax.Rule
	scans   *[]Scan

	pending ir.Body
	bound   map[*ir.Var]bool
	steps   Body

	wanted    []*ir.Expr     // What is read after the last step.
	op        ir.AggregateOp // Unless Any, the body is an aggregate's and wanted is its target.
	bag       bool           // Duplicates count.
	stopsSoon bool           // The caller stops at the first true way through.

	here    *ir.Var     // The entry being indexed, if any.
	growing *ir.Stratum // The stratum being derived, if any,
	delta   *ir.Literal // and its atom that reads only new rows.
}

func (p *planner) builder(rule *ir.Rule, scans *[]Scan) *builder {
	return &builder{planner: p, written: rule.Written, scans: scans, pending: slices.Clone(rule.Body), bound: map[*ir.Var]bool{}}
}

func (b *builder) nested(body ir.Body) *builder {
	return &builder{
		planner: b.planner, written: b.written, scans: b.scans, pending: slices.Clone(body), bound: maps.Clone(b.bound),
		here: b.here, growing: b.growing,
	}
}

func (b *builder) startAt(entry *ir.Var, log schema.Log) {
	b.here = entry
	b.bind(entry)
	b.steps = append(b.steps, Here{Entry: entry, Log: log})
}

func (b *builder) rule(relation *ir.Relation, head []*ir.Expr) *Rule {
	rule := &Rule{Relation: relation, Written: b.written, Head: head, Guard: b.guard(b.pending, b.here)}
	b.wanted = append(b.wanted, head...)
	b.stopsSoon = !b.bag && len(ir.VarsOf(b.wanted...)) == 0
	if rule.Body = b.body(); b.stopsSoon && len(rule.Body) > 0 {
		rule.Body = Body{Exists{Bodies: []Body{rule.Body}}}
	}
	return rule
}

func (b *builder) body() Body {
	for len(b.pending) > 0 {
		best, at := unready, b.pending[0]
		for _, literal := range b.pending {
			if next := b.option(literal); next.cost < best.cost || next.cost == best.cost && next.keys > best.keys {
				best, at = next, literal
			}
			if best.cost <= costTrivial && b.delta == nil {
				break
			}
		}
		if !best.loops || !b.splitOff(at) {
			best.take()
		}
	}
	return b.steps
}

// splitOff turns the literals connected to a loop into one test, if nothing else needs what they bind.
// The loop then stops at its first success, and does not multiply with other loops.
func (b *builder) splitOff(loop *ir.Literal) bool {
	if b.bag || loop == b.delta {
		return false
	}
	part, reached := connected(b.pending, loop.Vars(), b.bound)
	if len(part) == 0 {
		part = ir.Body{loop}
	}
	if b.stopsSoon && len(part) == len(b.pending) || overlaps(ir.VarsOf(b.wanted...), reached) {
		return false
	}
	inner := b.nested(part)
	inner.stopsSoon = true
	b.emit(Exists{Bodies: []Body{inner.body()}}, part...)
	return true
}

func (b *builder) option(literal *ir.Literal) option {
	switch {
	case literal.Kind == ir.Atom:
		return b.atom(literal)
	case !b.allBound(literal.Needs):
		return b.memberAsKeys(literal)
	case literal.Bodies != nil:
		return b.subquery(literal)
	}
	next := option{cost: costTrivial, loops: literal.Kind == ir.Each, take: func() { b.emit(Compute{literal}, literal) }}
	switch {
	case literal.Var != nil && len(literal.Needs) == 0:
		next.cost = costConstant
	case literal.Kind == ir.Each:
		next.cost = costList
	case callsFunction(literal.Left) || callsFunction(literal.Right):
		next.cost = costFunction
	}
	return next
}

func callsFunction(expr *ir.Expr) (calls bool) {
	expr.Walk(func(e *ir.Expr) bool {
		calls = calls || e.Op == ir.OpCall && !e.IsOperator()
		return !calls
	})
	return calls
}

// memberAsKeys turns `x in list`, where only the list is known, into a loop over the list, so that each
// element is looked up. A constant list is left to filter a view.
func (b *builder) memberAsKeys(literal *ir.Literal) option {
	needs := ir.VarsOf(literal.Right)
	if literal.Kind != ir.Member || b.bag || len(needs) == 0 || !b.allBound(needs) {
		return unready
	}
	return option{cost: costList, take: func() {
		element := &ir.Var{Name: "an element of " + literal.Right.Label(), Type: ir.Type{Traced: true, Spread: ir.Many}}
		b.remove(literal)
		b.pending = append(b.pending,
			&ir.Literal{Kind: ir.Each, Pos: literal.Pos, Var: element, Right: literal.Right, Needs: needs},
			ir.NewEqual(literal.Pos, literal.Left, element.Expr(), literal.Equality))
	}}
}

func (b *builder) subquery(literal *ir.Literal) option {
	next := option{cost: costFunction}
	if (ir.Body{literal}).Reads()&ir.ReadsHistory != 0 {
		next.cost = costProbe
	}
	next.take = func() {
		var plans []Body
		for i, body := range literal.Bodies {
			inner := b.nested(body)
			if inner.bag = literal.Op.CountsDuplicates(); !inner.bag {
				inner.pending = b.rewrite(body, append(ir.VarsOf(literal.Targets...), literal.Needs...))
			}
			if inner.stopsSoon = literal.Kind == ir.Exists; !inner.stopsSoon {
				inner.op, inner.wanted = literal.Op, literal.Targets[i:i+1]
			}
			plans = append(plans, inner.body())
		}
		if literal.Kind == ir.Exists {
			b.emit(Exists{Bodies: plans, Negated: literal.Negated}, literal)
		} else {
			b.emit(Aggregate{Literal: literal, Plans: plans}, literal)
		}
	}
	return next
}

// emit adds a step that settles some literals.
func (b *builder) emit(step Step, settled ...*ir.Literal) {
	b.steps = append(b.steps, step)
	b.remove(settled...)
	for _, literal := range settled {
		b.bind(literal.Binds()...)
	}
}

func (b *builder) remove(literals ...*ir.Literal) { b.pending = without(b.pending, literals) }

func without(body, literals ir.Body) ir.Body {
	return slices.DeleteFunc(slices.Clone(body), func(l *ir.Literal) bool { return slices.Contains(literals, l) })
}

func (b *builder) bind(vars ...*ir.Var) {
	for _, v := range vars {
		b.bound[v] = true
	}
}

func (b *builder) allBound(vars []*ir.Var) bool { return within(vars, b.bound) }

func within(vars []*ir.Var, set map[*ir.Var]bool) bool {
	return !slices.ContainsFunc(vars, func(v *ir.Var) bool { return !set[v] })
}

func overlaps(vars []*ir.Var, set map[*ir.Var]bool) bool {
	return slices.ContainsFunc(vars, func(v *ir.Var) bool { return set[v] })
}

// needed reports whether anything reads v once the settled literals are gone.
func (b *builder) needed(v *ir.Var, settled ir.Body) bool {
	return slices.Contains(ir.VarsOf(b.wanted...), v) || slices.ContainsFunc(b.pending, func(l *ir.Literal) bool {
		return (slices.Contains(l.Args, v) || slices.Contains(l.Needs, v)) && !slices.Contains(settled, l)
	})
}

func (b *builder) noteScan(at *ir.Literal, why string) {
	addScans(b.scans, Scan{Rule: b.written, Pos: at.Pos, Why: why})
}
