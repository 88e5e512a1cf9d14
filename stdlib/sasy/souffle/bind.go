package souffle

import (
	"maps"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// bindAll adds to bound each variable that conditions give a value, in whatever order they are taken.
// Unless matches is set, a record is only built, and binds nothing.
func (c *clause) bindAll(conds []syntax.Cond, bound names, matches bool) {
	for before := -1; before != len(bound); {
		before = len(bound)
		for _, cond := range conds {
			c.bind(cond, bound, matches)
		}
	}
}

func (c *clause) bind(cond syntax.Cond, bound names, matches bool) {
	c.spend(1)
	switch cond := cond.(type) {
	case *finished:
		c.bind(cond.Cond, bound, false)
	case *syntax.And:
		c.bindAll(cond.Conds, bound, matches)
	case *syntax.Or:
		var common names
		for _, alternative := range cond.Conds {
			own := copied(c, bound)
			if c.bind(alternative, own, matches); common == nil {
				common = own
			}
			maps.DeleteFunc(common, func(name string, _ bool) bool { return !own[name] })
		}
		maps.Copy(bound, common)
	case *syntax.Atom:
		for _, arg := range cond.Args {
			if !isCondition(cond.Name) {
				c.bindPattern(arg, bound, matches)
			}
		}
	case *syntax.Compare:
		if (cond.Op == "=" || cond.Op == "in") && c.isGround(cond.Right, bound) {
			c.bindPattern(cond.Left, bound, matches)
		}
		if cond.Op == "=" && c.isGround(cond.Left, bound) {
			c.bindPattern(cond.Right, bound, matches)
		}
	}
}

func (c *clause) bindPattern(pattern syntax.Expr, bound names, matches bool) {
	c.spend(1)
	switch pattern := pattern.(type) {
	case *syntax.Var:
		if pattern.Name != "_" {
			bound[pattern.Name] = true
		}
	case *syntax.Array:
		for _, field := range pattern.Elements {
			if matches {
				c.bindPattern(field, bound, matches)
			}
		}
	}
}

// isGround reports whether an expression has a value. An aggregate always has one, since what it does
// not get from outside it binds for itself.
func (c *clause) isGround(expr syntax.Expr, bound names) bool {
	ground := true
	syntax.Walk(expr, func(node syntax.Node) bool {
		c.spend(1)
		if named, ok := node.(*syntax.Var); ok && !bound[named.Name] {
			ground = false
		}
		_, aggregate := node.(*syntax.Aggregate)
		return ground && !aggregate
	})
	return ground
}
