package proof

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// explainRule makes the step of a rule from an attempt at its body.
func (p *Prover) explainRule(a attempt) *Step {
	step := &Step{Truth: a.truth, Rule: a.rule, Aside: a.aside, Steps: p.explainParts(a)}
	for _, arg := range a.rule.Head.Args {
		step.Values = p.appendValues(step.Values, arg, a.witness.scope)
	}
	if a.truth == False && !a.aside {
		step.Lookalikes = p.lookalikes(a.body)
	}
	return step
}

// explainParts makes a step for each condition, in the order written. It fills in the origins of the
// witness's values on the way.
func (p *Prover) explainParts(a attempt) []*Step {
	known := a.witness.scope
	for i, part := range a.parts {
		if a.truths[i] == True {
			p.traceSource(part.asked, known)
		}
	}
	// A derived relation can tell where its columns came from, so it goes before what uses them.
	steps := make([]*Step, len(a.parts))
	for _, suppliers := range []bool{true, false} {
		for i, part := range a.parts {
			if a.truths[i] == True {
				traceEquality(part.asked, known)
			}
		}
		for i, part := range a.parts {
			if _, relation := p.relationOf(part.asked); (relation != nil && a.truths[i] == True) == suppliers {
				steps[i] = p.explainPart(a, i)
			}
		}
	}
	return slices.DeleteFunc(steps, func(step *Step) bool { return step == nil })
}

func (p *Prover) explainPart(a attempt, i int) *Step {
	part, known := a.parts[i], a.witness.scope
	step := &Step{Truth: a.truths[i], Rule: a.rule, Cond: part.written}
	if step.Truth == True && a.witness.truth == Unknown {
		// Only `x = v.field` can come back false: as a test it fails on an absent field, but not as a definition.
		if found := p.ask(part.asked, known, []string{}); found.truth == Unknown {
			step.Truth, step.Note = Unknown, found.doubt
		}
	}
	if part.implied && step.Truth != False {
		return nil
	}
	p.steps++
	if step.Truth == Untried {
		return step
	}
	switch cond := part.asked.(type) {
	case *syntax.Not:
		p.explainNot(step, cond, known)
	case *syntax.Or:
		p.explainOr(step, cond, known)
	case *syntax.Compare:
		p.explainCompare(step, part.written.(*syntax.Compare), known)
	case *syntax.Atom:
		p.explainAtom(step, cond, known)
	}
	return step
}

// within is an attempt at a condition nested in a rule.
func (p *Prover) within(rule *syntax.Rule, cond syntax.Cond, known scope) attempt {
	return p.attempt(body{rule, p.split(cond), known.clone()})
}

func (p *Prover) explainNot(step *Step, not *syntax.Not, known scope) {
	inner := p.explainParts(p.within(step.Rule, not.Cond, known))
	if len(inner) != 1 {
		step.Steps = inner
		return
	}
	// One step says it all, so the negation takes its place.
	cond := step.Cond
	*step = *inner[0]
	step.Cond, step.Truth = cond, step.Truth.negated()
}

// explainOr shows the branch that holds or, if none does, each of them.
func (p *Prover) explainOr(step *Step, or *syntax.Or, known scope) {
	for _, branch := range or.Conds {
		b := body{step.Rule, p.split(branch), known.clone()}
		if step.Truth == False {
			steps := p.explainParts(p.nearest(b))
			if len(steps) > 1 {
				steps = []*Step{{Truth: False, Rule: step.Rule, Cond: branch, Steps: steps}}
			}
			step.Steps = append(step.Steps, steps...)
		} else if whole, _ := p.satisfy(b); whole.truth == step.Truth {
			step.Steps = p.explainParts(whole)
			for name := range known {
				inherit(known, name, whole.witness.scope[name].Origin)
			}
			return
		}
	}
}

func (p *Prover) explainCompare(step *Step, compare *syntax.Compare, known scope) {
	for _, sides := range [][2]syntax.Expr{{compare.Left, compare.Right}, {compare.Right, compare.Left}} {
		aggregate, ok := sides[0].(*syntax.Aggregate)
		if !ok {
			// Where a variable equals the other side, its value says it all.
			if _, named := sides[1].(*syntax.Var); !named || compare.Op != "=" || step.Truth != True || len(step.Values) == 0 {
				step.Values = p.appendValues(step.Values, sides[0], known)
			}
			continue
		}
		if _, named := sides[1].(*syntax.Var); aggregate.Op != "latest" && (!named || step.Truth == False) {
			if total, ready := p.evaluate(aggregate, known); ready {
				step.Values = append(step.Values, Binding{Name: aggregate.Op, Value: total.Value})
			}
		}
		p.explainAggregate(step, aggregate, sides[1], known)
	}
}

// explainAggregate shows the row that an aggregate picked, or the newest of those that it ranged over.
func (p *Prover) explainAggregate(step *Step, aggregate *syntax.Aggregate, result syntax.Expr, known scope) {
	b := body{step.Rule, p.split(aggregate.Body), known.clone()}
	if aggregate.Op != "count" && aggregate.Op != "sum" {
		if step.Truth == True {
			picked := equal(aggregate.Of, result)
			b.parts = append(b.parts, part{written: picked, asked: picked, implied: true})
		}
		step.Steps = append(step.Steps, p.explainParts(p.attempt(b))...)
		return
	}
	columns := p.entryVariables(b.parts, known)
	if len(columns) == 0 {
		columns = nil
	}
	rows, _ := p.answers(conjunction(b.parts), known, columns, maxSamples+1)
	if len(rows) > maxSamples {
		rows = rows[:maxSamples]
		if step.Note == "" {
			step.Note = "only a few of its rows are shown"
		}
	}
	for _, row := range rows {
		b.known = row.scope
		step.Steps = append(step.Steps, p.explainParts(p.attempt(b))...)
	}
}

// appendValues adds the values that an expression is computed from.
func (p *Prover) appendValues(values []Binding, expr syntax.Expr, known scope) []Binding {
	syntax.Walk(expr, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Var, *syntax.Index, *syntax.Call, *syntax.Aggregate:
			binding, ready := p.evaluate(node.(syntax.Expr), known)
			if ready && !slices.ContainsFunc(values, func(other Binding) bool { return other.Name == binding.Name }) {
				values = append(values, binding)
			}
			return false
		}
		return true
	})
	return values
}

// traceSource marks the variables of a true condition on a source as read from it.
func (p *Prover) traceSource(cond syntax.Cond, known scope) {
	atom, source := p.sourceOf(cond)
	if source == nil {
		return
	}
	row := p.rowOf(atom, source, known)
	for i, arg := range atom.Args {
		if variable, ok := arg.(*syntax.Var); ok {
			row.Field = source.Columns[i].Name
			inherit(known, variable.Name, row)
		}
	}
}

// traceEquality passes an origin on through `x = v.field` and `x in v`.
func traceEquality(cond syntax.Cond, known scope) {
	compare, ok := cond.(*syntax.Compare)
	if !ok || compare.Op != "=" && compare.Op != "in" {
		return
	}
	if left, ok := compare.Left.(*syntax.Var); ok {
		origin := originOf(compare.Right, known)
		if compare.Op == "in" {
			origin.Field += "[]"
		}
		inherit(known, left.Name, origin)
	}
	if right, ok := compare.Right.(*syntax.Var); ok && compare.Op == "=" {
		inherit(known, right.Name, originOf(compare.Left, known))
	}
}

// inherit gives a variable an origin, unless it has one.
func inherit(known scope, name string, origin Origin) {
	if binding, settled := known[name]; settled && binding.Origin.Source == nil && origin.Source != nil {
		binding.Origin = origin
		known[name] = binding
	}
}
