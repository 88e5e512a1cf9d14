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
		if !joinsOnly(rule) {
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
	if source, _ := underlying(seed.Body[0]); !source.Is(schema.Inputs) {
		return nil
	}
	climbs := func(rule *ir.Rule) bool {
		return eitherOrder(rule.Body, func(self, step *ir.Literal) bool {
			edges, args := underlying(step)
			return self.Relation == relation && edges.Is(schema.Edges) && edges.Source.Scope != schema.Earlier &&
				args[0] == self.Args[0] && args[1] == rule.Head[0].Var
		})
	}
	if members := a.source(schema.Members, schema.Ancestry); members != nil && all(steps, climbs) {
		return ir.CopyRule(seed.Written, members, []int{0})
	}
	return nil
}

// asPrecedes recognises, with either atom of the second rule being r, and with r either way round,
//
//	r(x, y) :- parent(x, y).
//	r(x, z) :- r(x, y), parent(y, z).
func (a *Analysis) asPrecedes(relation *ir.Relation, seed *ir.Rule, steps []*ir.Rule) *ir.Rule {
	edges, args := underlying(seed.Body[0])
	if !edges.Is(schema.Edges) {
		return nil
	}
	later := slices.Index(args, seed.Head[0].Var) // The column of r that has the later node.
	ends := func(atom *ir.Literal) (from, to *ir.Var) {
		if source, args := underlying(atom); source == edges {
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
	if precedes := a.source(schema.Precedes, edges.Source.Scope); precedes != nil && all(steps, chains) {
		return ir.CopyRule(seed.Written, precedes, []int{1 - later, later})
	}
	return nil
}

// joinsOnly reports whether a rule has nothing but atoms, and distinct variables in its head.
func joinsOnly(rule *ir.Rule) bool {
	return len(ir.VarsOf(rule.Head...)) == len(rule.Head) && all(rule.Body, func(l *ir.Literal) bool { return l.Kind == ir.Atom })
}

// underlying sees through relations that only rename another or reorder its columns.
func underlying(atom *ir.Literal) (*ir.Relation, []*ir.Var) {
	relation, args := atom.Relation, atom.Args
	for !relation.Recursive() && len(relation.Rules) == 1 {
		rule := relation.Rules[0]
		if !joinsOnly(rule) || len(rule.Body) != 1 || len(rule.Body[0].Args) != len(args) {
			break
		}
		inner := make([]*ir.Var, len(args))
		for i, column := range rule.Head {
			inner[slices.Index(rule.Body[0].Args, column.Var)] = args[i]
		}
		relation, args = rule.Body[0].Relation, inner
	}
	return relation, args
}

func eitherOrder(body ir.Body, matches func(a, b *ir.Literal) bool) bool {
	return len(body) == 2 && (matches(body[0], body[1]) || matches(body[1], body[0]))
}

func (a *Analysis) source(shape schema.Shape, scope schema.Scope) *ir.Relation {
	for _, source := range a.Prelude.Sources {
		if source.Shape == shape && source.Scope == scope {
			return a.Relations[source.Name]
		}
	}
	return nil
}
