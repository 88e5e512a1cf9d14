package analysis

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
)

// recogniseReachability replaces a recursion that only follows edges by the source that already holds
// its answer, so that its quadratic set of rows is never built.
func (a *Analysis) recogniseReachability(stratum *ir.Stratum) {
	if !stratum.Recursive || len(stratum.Relations) != 1 {
		return
	}
	relation := stratum.Relations[0]
	var seeds, steps []*ir.Rule
	for _, rule := range relation.Rules {
		if !rule.OnlyJoins() {
			return
		}
		if slices.ContainsFunc(rule.Body, func(l *ir.Literal) bool { return l.Relation == relation }) {
			steps = append(steps, rule)
		} else {
			seeds = append(seeds, rule)
		}
	}
	if len(seeds) != 1 || len(seeds[0].Body) != 1 {
		return
	}
	var replacement *ir.Rule
	switch len(relation.Columns) {
	case 1:
		replacement = a.asAncestors(relation, seeds[0], steps)
	case 2:
		replacement = a.asPrecedes(relation, seeds[0], steps)
	}
	if replacement != nil {
		relation.Rules, stratum.Recursive = []*ir.Rule{replacement}, false
	}
}

// asAncestors recognises
//
//	r(n) :- input(n).
//	r(p) :- r(n), parent(n, p).
func (a *Analysis) asAncestors(relation *ir.Relation, seed *ir.Rule, steps []*ir.Rule) *ir.Rule {
	if source, _ := seed.Body[0].Underlying(); !source.Is(schema.Inputs) {
		return nil
	}
	climbs := func(rule *ir.Rule) bool {
		return eitherOrder(rule.Body, func(self, step *ir.Literal) bool {
			edges, args := step.Underlying()
			return self.Relation == relation && edges.Is(schema.Edges) && edges.Source.Scope != schema.Earlier &&
				args[0] == self.Args[0] && args[1] == rule.Head[0].Var
		})
	}
	if members := a.Source(schema.Members, schema.Ancestry); members != nil && all(steps, climbs) {
		return ir.CopyRule(seed.Written, members, []int{0})
	}
	return nil
}

// asPrecedes recognises, with either atom of the second rule being r, and with r either way round,
//
//	r(x, y) :- parent(x, y).
//	r(x, z) :- r(x, y), parent(y, z).
func (a *Analysis) asPrecedes(relation *ir.Relation, seed *ir.Rule, steps []*ir.Rule) *ir.Rule {
	edges, args := seed.Body[0].Underlying()
	if !edges.Is(schema.Edges) {
		return nil
	}
	later := slices.Index(args, seed.Head[0].Var) // The column of r that has the later node.
	ends := func(atom *ir.Literal) (from, to *ir.Var) {
		if source, args := atom.Underlying(); source == edges {
			return args[later], args[1-later]
		} else if source == relation {
			return args[0], args[1]
		}
		return nil, nil
	}
	chains := func(rule *ir.Rule) bool {
		return eitherOrder(rule.Body, func(first, second *ir.Literal) bool {
			x, y := ends(first)
			alsoY, z := ends(second)
			return x == rule.Head[0].Var && y == alsoY && z == rule.Head[1].Var
		})
	}
	if precedes := a.Source(schema.Precedes, edges.Source.Scope); precedes != nil && all(steps, chains) {
		return ir.CopyRule(seed.Written, precedes, []int{1 - later, later})
	}
	return nil
}

func eitherOrder(body ir.Body, matches func(a, b *ir.Literal) bool) bool {
	return len(body) == 2 && (matches(body[0], body[1]) || matches(body[1], body[0]))
}
