package sasy

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// shortenClosures finds the way that policies keep reachability affordable in SASY, by rooting it at a few nodes,
//
//	Reaches(a, b) :- Sink(b), Edge(a, b).
//	Reaches(a, b) :- Edge(a, m), Reaches(m, b).
//
// or the same from the other end, and makes it one rule that the engine answers without walking the graph:
//
//	Reaches(a, b) :- Sink(b), session_precedes(a, b).
func shortenClosures(files []*syntax.File) {
	replaced := map[*syntax.Rule]*syntax.Rule{}
	for _, rules := range rulesByHead(files) {
		for i := 0; len(rules) == 2 && i < 2; i++ {
			if closure := closureOf(rules[i], rules[1-i]); closure != nil {
				replaced[rules[i]], replaced[rules[1-i]] = closure, nil
			}
		}
	}
	for _, file := range files {
		for i, rule := range file.Rules {
			if replacement, found := replaced[rule]; found {
				file.Rules[i] = replacement
			}
		}
		file.Rules = slices.DeleteFunc(file.Rules, func(rule *syntax.Rule) bool { return rule == nil })
	}
}

// closureOf is the one rule that means the same as a seed and a step, or nil.
func closureOf(seed, step *syntax.Rule) *syntax.Rule {
	name := seed.Head.Name
	moving, steps := movingEnd(step)
	ends, paired := pairOf(seed.Head, name)
	if !steps || !paired || reads(seed.Body, name) {
		return nil
	}
	conds, edges := syntax.Conjuncts(seed.Body), 0
	for i, cond := range conds {
		if pair, ok := pairOf(cond, "Edge"); ok && pair == ends {
			conds[i], edges = &syntax.Atom{Pos: cond.Position(), Name: sessionPrecedes, Args: seed.Head.Args}, edges+1
		} else if mentions(cond, ends[moving]) {
			return nil // It holds of the first step only.
		}
	}
	if edges == 0 {
		return nil
	}
	return seed.With(seed.Head, conds...)
}

// movingEnd is the column of its own head that a rule extends by one edge, if that is all it does.
func movingEnd(step *syntax.Rule) (column int, ok bool) {
	conds := syntax.Conjuncts(step.Body)
	ends, paired := pairOf(step.Head, step.Head.Name)
	for i := 0; paired && len(conds) == 2 && i < 2; i++ {
		edge, isEdge := pairOf(conds[i], "Edge")
		rest, recurses := pairOf(conds[1-i], step.Head.Name)
		for end := range ends {
			middle := rest[end]
			if isEdge && recurses && edge[end] == ends[end] && edge[1-end] == middle && rest[1-end] == ends[1-end] {
				return end, true
			}
		}
	}
	return 0, false
}

// pairOf is the two different variables in an atom of a relation.
func pairOf(cond syntax.Cond, relation string) (pair [2]string, ok bool) {
	atom, _ := cond.(*syntax.Atom)
	if atom == nil || atom.Name != relation || len(atom.Args) != len(pair) {
		return pair, false
	}
	for i, arg := range atom.Args {
		named, _ := arg.(*syntax.Var)
		if named == nil || named.Name == "_" {
			return pair, false
		}
		pair[i] = named.Name
	}
	return pair, pair[0] != pair[1]
}

func mentions(node syntax.Node, variable string) (found bool) {
	syntax.Walk(node, func(node syntax.Node) bool {
		named, _ := node.(*syntax.Var)
		found = found || named != nil && named.Name == variable
		return !found
	})
	return found
}
