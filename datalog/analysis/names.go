package analysis

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

const wildcard = "_"

// mentions lists the named variables of some nodes, at any depth, in order of appearance.
func mentions[N syntax.Node](nodes ...N) []string {
	var found nameList
	for _, node := range nodes {
		found.addAll(node, "")
	}
	return found.names
}

// directMentions leaves out what is under `!`, `;` or an aggregate, each of which has variables of its own.
func directMentions[N syntax.Node](nodes ...N) []string {
	var found nameList
	for _, node := range nodes {
		walkDirect(node, func(v *syntax.Var) { found.add(v.Name) })
	}
	return found.names
}

// alwaysMentioned is the direct mentions that cond has whichever way each `;` goes.
func alwaysMentioned(cond syntax.Cond) (names []string) {
	switch cond := cond.(type) {
	case *syntax.And:
		for _, part := range cond.Conds {
			names = append(names, alwaysMentioned(part)...)
		}
	case *syntax.Or:
		names = alwaysMentioned(cond.Conds[0])
		for _, choice := range cond.Conds[1:] {
			others := alwaysMentioned(choice)
			names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(others, name) })
		}
	default:
		names = directMentions(cond)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isWildcard(expr syntax.Expr) bool {
	v, ok := expr.(*syntax.Var)
	return ok && v.Name == wildcard
}

func hasWildcard(node syntax.Node) (has bool) {
	walkDirect(node, func(v *syntax.Var) { has = has || v.Name == wildcard })
	return has
}

func walkDirect(node syntax.Node, visit func(*syntax.Var)) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Not, *syntax.Or, *syntax.Aggregate:
			return false
		case *syntax.Var:
			visit(node)
		}
		return true
	})
}

type nameList struct{ names []string }

func (l *nameList) add(name string) {
	if name != wildcard && !slices.Contains(l.names, name) {
		l.names = append(l.names, name)
	}
}

func (l *nameList) addAll(node syntax.Node, except string) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Aggregate:
			if own := latestVariable(node); own != "" {
				var inner nameList
				inner.addAll(node.Body, own)
				for _, name := range slices.DeleteFunc(inner.names, func(name string) bool { return name == except }) {
					l.add(name)
				}
				return false
			}
		case *syntax.Var:
			if node.Name != except {
				l.add(node.Name)
			}
			if len(l.names) > MaxConditions*4 {
				fail(syntax.Errorf(node.Pos, "a rule has more than %d variables", MaxConditions*4))
			}
		}
		return true
	})
}

// latestVariable is the m of `latest m : { … }`, which is always the aggregate's own.
func latestVariable(aggregate *syntax.Aggregate) string {
	if v, ok := aggregate.Of.(*syntax.Var); ok && aggregate.Op == "latest" {
		return v.Name
	}
	return ""
}
