package analysis

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/syntax"
)

// MaxAlternatives bounds how many conjunctions the `;` of one body may multiply into.
const MaxAlternatives = 1024

// alternatives writes cond as a choice of conjunctions. A `;` that only tests stays in place. One that
// binds a variable for the rest of the body or for `wanted`, or that recurses, is multiplied out.
func (n *normaliser) alternatives(cond syntax.Cond, outer *scope, wanted []string) [][]syntax.Cond {
	return n.distribute(syntax.Conjuncts(cond), outer, wanted)
}

func (n *normaliser) distribute(conds []syntax.Cond, outer *scope, wanted []string) [][]syntax.Cond {
	checkLength(conds)
	products := [][]syntax.Cond{nil}
	split := false
	for i, cond := range conds {
		choices := []syntax.Cond{cond}
		if or, ok := cond.(*syntax.Or); ok && (len(conds) == 1 || n.recurses(or) || n.binds(conds, i, outer, wanted)) {
			choices, split = or.Conds, true
		}
		checkAlternatives(cond, len(products)*len(choices))
		var longer [][]syntax.Cond
		for _, product := range products {
			for _, choice := range choices {
				longer = append(longer, append(slices.Clip(product), syntax.Conjuncts(choice)...))
			}
		}
		products = longer
	}
	if !split {
		return products
	}
	var all [][]syntax.Cond
	for _, product := range products {
		all = append(all, n.distribute(product, outer, wanted)...)
		checkAlternatives(conds[0], len(all))
	}
	return all
}

func checkAlternatives(at syntax.Cond, count int) {
	if count > MaxAlternatives {
		fail(syntax.Errorf(at.Position(), "the ; of this rule multiply into more than %d alternatives", MaxAlternatives).
			WithHint("move some alternatives into a relation of their own"))
	}
}

func (n *normaliser) recurses(cond syntax.Cond) (recurses bool) {
	if n.stratum != nil && n.stratum.Recursive {
		n.references(cond, false, func(relation *ir.Relation, _ *syntax.Atom, _ bool) {
			recurses = recurses || relation.Stratum == n.stratum
		})
	}
	return recurses
}

// binds reports whether conds[i] has a variable that is used elsewhere but bound nowhere else.
func (n *normaliser) binds(conds []syntax.Cond, i int, outer *scope, wanted []string) bool {
	others := slices.Delete(slices.Clone(conds), i, i+1)
	used, bound := mentions(others...), n.bindable(others, outer)
	return slices.ContainsFunc(mentions(conds[i]), func(name string) bool {
		return !bound(name) && (slices.Contains(used, name) || slices.Contains(wanted, name))
	})
}

// bindable says which names a conjunction can bind without the help of any `;`.
func (n *normaliser) bindable(conds []syntax.Cond, outer *scope) func(name string) bool {
	names := map[string]bool{}
	bound := func(name string) bool { return names[name] || outer.lookup(name) != nil }
	for _, occurrence := range n.occurrences(conds) {
		names[occurrence.name] = true
	}
	definitions := definitionsIn(conds, func(expr syntax.Expr) []string { return directMentions(expr) })
	for grew := true; grew; {
		grew = false
		for _, d := range definitions {
			if !bound(d.name) && all(d.needs, bound) {
				names[d.name], grew = true, true
			}
		}
	}
	return bound
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
