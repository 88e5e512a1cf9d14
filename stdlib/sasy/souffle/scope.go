package souffle

import (
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// scope renames the variables that belong to an aggregate, where the rule uses their names elsewhere too.
// A variable belongs to it unless it is written outside, in the same alternative of the rule. A bare
// variable after the keyword belongs to it even then.
func (c *clause) scope(node syntax.Node, outside map[string]int, level int) syntax.Node {
	if !c.hasAggregate(node) {
		return node
	}
	outside = copied(c, outside)
	switch node := node.(type) {
	case *syntax.Or:
	case *syntax.And:
		c.countVariables(node, outside, false)
		return syntax.Rebuild(node, func(child syntax.Node) syntax.Node {
			own := c.variables(child, false)
			for name, count := range own {
				outside[name] -= count
			}
			defer c.countVariables(child, outside, false)
			return c.scope(child, outside, level)
		})
	case *syntax.Aggregate:
		return c.scopeAggregate(node, outside, level+1)
	case *syntax.Not:
	default:
		c.countVariables(node, outside, false)
	}
	return syntax.Rebuild(node, func(child syntax.Node) syntax.Node { return c.scope(child, outside, level) })
}

func (c *clause) scopeAggregate(aggregate *syntax.Aggregate, outside map[string]int, level int) syntax.Node {
	direct, inside := c.variables(aggregate.Body, false), c.variables(aggregate, true)
	target, _ := aggregate.Of.(*syntax.Var)
	renamed := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(direct)) {
		switch {
		case outside[name] > 0 && (target == nil || target.Name != name):
		case c.uses[name] == inside[name]:
			c.level[name] = level
		default:
			renamed[name] = c.fresh(name, level)
		}
	}
	aggregate = c.rename(aggregate, renamed).(*syntax.Aggregate)
	c.countVariables(aggregate.Of, outside, false)
	aggregate.Body = c.scope(aggregate.Body, outside, level).(syntax.Cond)
	if aggregate.Of != nil {
		c.countVariables(aggregate.Body, outside, false)
		aggregate.Of = c.scope(aggregate.Of, outside, level).(syntax.Expr)
	}
	return aggregate
}

func (c *clause) hasAggregate(node syntax.Node) (found bool) {
	syntax.Walk(node, func(node syntax.Node) bool {
		c.spend(1)
		_, aggregate := node.(*syntax.Aggregate)
		found = found || aggregate
		return !found
	})
	return found
}
