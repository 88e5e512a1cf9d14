package souffle

import (
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// names is a set of variables.
type names map[string]bool

// ground rewrites the conditions whose meaning depends on which variables the others bind.
func (c *clause) ground(conds []syntax.Cond, outer names, depth int) syntax.Cond {
	conds = slices.Clone(conds)
	// Witnesses come first, since they bind variables. The rest go backwards, so that where two patterns
	// could each feed the other, the first is taken apart and the second is built.
	for _, witnesses := range []bool{true, false} {
		for i, cond := range slices.Backward(conds) {
			aggregate := aggregateOf(cond)
			if witnesses != (aggregate != nil && (aggregate.Op == "min" || aggregate.Op == "max")) || !c.isIntricate(cond) {
				continue
			}
			bound := copied(c, outer)
			c.bindAll(slices.Delete(slices.Clone(conds), i, i+1), bound, true)
			conds[i] = &finished{allOf(cond.Position(), c.groundOne(cond, bound, depth))}
		}
	}
	var flat []syntax.Cond
	for _, cond := range conds {
		if done, ok := cond.(*finished); ok {
			cond = done.Cond
		}
		flat = append(flat, syntax.Conjuncts(cond)...)
	}
	return syntax.AllOf(flat...)
}

// finished marks a condition that needs no more work.
type finished struct{ syntax.Cond }

func aggregateOf(cond syntax.Cond) (aggregate *syntax.Aggregate) {
	if comparison, ok := cond.(*syntax.Compare); ok {
		aggregate, _ = comparison.Right.(*syntax.Aggregate)
	}
	return aggregate
}

func (c *clause) isIntricate(cond syntax.Cond) (found bool) {
	if _, done := cond.(*finished); done {
		return false
	}
	syntax.Walk(cond, func(node syntax.Node) bool {
		c.spend(1)
		switch node.(type) {
		case *syntax.Array, *syntax.Aggregate:
			found = true
		}
		return !found
	})
	return found
}

func (c *clause) groundOne(cond syntax.Cond, bound names, depth int) []syntax.Cond {
	switch cond := cond.(type) {
	case *syntax.Or:
		return []syntax.Cond{syntax.Rebuild(cond, func(alternative syntax.Node) syntax.Node {
			return c.ground(syntax.Conjuncts(alternative.(syntax.Cond)), bound, depth)
		})}
	case *syntax.Not:
		if parts := c.groundOne(cond.Cond, bound, depth+1); len(parts) > 0 {
			return []syntax.Cond{&syntax.Not{Pos: cond.Pos, Cond: syntax.AllOf(parts...)}}
		}
	case *syntax.Atom:
		return c.groundAtom(cond, bound, depth)
	case *syntax.Compare:
		if aggregate := aggregateOf(cond); aggregate != nil {
			return c.groundAggregate(cond.Left, aggregate, bound, depth)
		}
		return c.groundComparison(cond, bound)
	}
	return []syntax.Cond{cond}
}

func (c *clause) groundAtom(atom *syntax.Atom, bound names, depth int) []syntax.Cond {
	native := &syntax.Atom{Pos: atom.Pos, Name: atom.Name, Args: slices.Clone(atom.Args)}
	conds := []syntax.Cond{native}
	for i, arg := range atom.Args {
		if c.isOpenPattern(arg, bound) {
			native.Args[i] = variable(arg.Position(), c.fresh("record", depth))
			conds = append(conds, c.unpack(native.Args[i], arg)...)
		}
	}
	return conds
}

func (c *clause) groundComparison(comparison *syntax.Compare, bound names) []syntax.Cond {
	whole, pattern := comparison.Left, comparison.Right
	if c.isOpenPattern(whole, bound) {
		whole, pattern = pattern, whole
	}
	switch {
	case !c.isOpenPattern(pattern, bound):
	case comparison.Op == "=":
		return c.unpack(whole, pattern)
	case comparison.Op == "!=":
		return []syntax.Cond{&syntax.Not{Pos: comparison.Pos, Cond: syntax.AllOf(c.unpack(whole, pattern)...)}}
	}
	return []syntax.Cond{comparison}
}

// isOpenPattern reports whether an expression is a record that cannot be built, and so must be matched.
func (c *clause) isOpenPattern(expr syntax.Expr, bound names) bool {
	_, pattern := expr.(*syntax.Array)
	return pattern && !c.isGround(expr, bound)
}

// unpack is the conditions under which a value matches a pattern.
func (c *clause) unpack(whole, pattern syntax.Expr) []syntax.Cond {
	record, ok := pattern.(*syntax.Array)
	if isWildcard(pattern) {
		return nil
	}
	if _, named := pattern.(*syntax.Var); named {
		return []syntax.Cond{compare(pattern, "=", whole)}
	}
	if !ok || len(record.Elements) == 0 {
		return []syntax.Cond{compare(whole, "=", pattern)}
	}
	var conds []syntax.Cond
	if _, tested := record.Elements[0].(*syntax.Const); !tested {
		conds = append(conds, &syntax.Compare{Pos: record.Pos, Op: "!=", Left: whole, Right: constant(record.Pos, value.Null())})
	}
	for i, field := range record.Elements {
		conds = append(conds, c.unpack(element(whole, field.Position(), i), field)...)
	}
	return conds
}

func (c *clause) groundAggregate(result syntax.Expr, written *syntax.Aggregate, bound names, depth int) []syntax.Cond {
	inTarget, inBody := c.variables(written.Of, true), c.variables(written.Body, true)
	own, witnessed := map[string]string{}, false
	for _, name := range slices.Sorted(maps.Keys(inBody)) {
		switch {
		case c.level[name] > depth, bound[name] && inTarget[name] == 0:
		case bound[name], inTarget[name] > 0 && name == result.(*syntax.Var).Name: // A variable of the target hides one outside.
			own[name] = c.fresh(name, depth+1)
		case written.Op != "min" && written.Op != "max":
			panic(syntax.Unsupported(written.Pos, "a witness of "+written.Op+" (the variable "+name+")",
				"bind the variable outside the aggregate, or give the one inside another name"))
		default:
			witnessed = true
		}
	}
	written = c.rename(written, own).(*syntax.Aggregate)
	aggregate := c.separate(written, witnessed, bound, depth)
	switch {
	case witnessed: // The rows that reach the extreme: the body again, outside, with its target fixed.
		for name := range c.variables(written, true) {
			if c.level[name] > depth {
				c.level[name]--
			}
		}
		rows := append(syntax.Conjuncts(written.Body), compare(written.Of, "=", result))
		return append([]syntax.Cond{compare(result, "=", aggregate)}, syntax.Conjuncts(c.ground(rows, bound, depth))...)
	case written.Op == "mean":
		count, rows := variable(written.Pos, c.fresh("count", depth)), c.separate(written, true, bound, depth)
		aggregate.Op, rows.Op, rows.Of = "sum", "count", nil
		return []syntax.Cond{
			compare(count, "=", rows), compare(count, ">", constant(written.Pos, value.Int(0))),
			compare(result, "=", &syntax.Binary{Pos: written.Pos, Op: "/", Left: aggregate, Right: count}),
		}
	}
	return []syntax.Cond{compare(result, "=", aggregate)}
}

// separate grounds an aggregate's body. If it is to stand beside another copy, it gets new names for all
// the variables that are not bound outside.
func (c *clause) separate(written *syntax.Aggregate, copies bool, bound names, depth int) *syntax.Aggregate {
	renamed := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.variables(written, true))) {
		if copies && !bound[name] {
			renamed[name] = c.fresh(name, max(c.level[name], depth+1))
		}
	}
	aggregate := c.rename(written, renamed).(*syntax.Aggregate)
	aggregate.Body = c.ground(syntax.Conjuncts(aggregate.Body), bound, depth+1)
	return aggregate
}
