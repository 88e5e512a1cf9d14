package analysis

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

var aggregates = map[string]ir.AggregateOp{"count": ir.Count, "sum": ir.Sum, "min": ir.Min, "max": ir.Max, "latest": ir.Latest}

// aggregate adds a literal for the aggregate, and returns the variable that holds its result.
func (s *scope) aggregate(written *syntax.Aggregate) *ir.Expr {
	op, known := aggregates[written.Op]
	own := latestVariable(written)
	switch {
	case !known:
		fail(syntax.Errorf(written.Pos, "unknown aggregate %s", written.Op).WithHint("there are count, sum, min, max and latest"))
	case op == ir.Latest && (own == "" || own == wildcard):
		fail(syntax.Errorf(written.Pos, "latest needs a variable").WithHint(`write n = latest m : { message(m, "user", _, _) }`))
	}
	around := &scope{normaliser: s.normaliser, outer: s, hides: own}
	wanted := mentions(written.Of)
	distinguishing := wanted
	if op == ir.Count || op == ir.Sum { // Each value that a `;` gives a variable is a row, even if nothing reads it.
		distinguishing = slices.Concat(wanted, alwaysMentioned(written.Body))
	}
	alternatives := s.alternatives(written.Body, around, distinguishing)
	if op.CountsDuplicates() && len(alternatives) > 1 {
		alternatives = around.disjoint(alternatives, distinguishing)
	}
	literal := &ir.Literal{Kind: ir.Aggregate, Pos: written.Pos, Op: op}
	var of ir.Type
	for _, conds := range alternatives {
		inner := around.conjunction(conds, wanted)
		target := ir.Const(value.Int(1))
		if written.Of != nil {
			target = inner.expr(written.Of)
			s.expectKinds(written.Of.Position(), target, op.Accepts(), written.Op+" needs")
		}
		of = ir.Join(of, target.Type)
		literal.Bodies, literal.Targets = append(literal.Bodies, inner.body), append(literal.Targets, target)
	}
	result := ir.Type{Kinds: op.Accepts() | value.Unknowns, Traced: true, Spread: ir.Many}
	if op == ir.Min || op == ir.Max {
		result = of
		result.Kinds = of.Kinds&op.Accepts() | value.Absents | value.Unknowns
	}
	literal.Var = &ir.Var{Name: "the " + written.Op, Type: result}
	s.add(literal)
	return literal.Var.Expr()
}

// disjoint keeps a row that satisfies two alternatives from counting twice: of those that range over the
// same rows, each one leaves out what an earlier one has.
func (s *scope) disjoint(alternatives [][]syntax.Cond, distinguishing []string) (apart [][]syntax.Cond) {
	slices.SortStableFunc(alternatives, func(a, b []syntax.Cond) int { return slices.Compare(sortedTexts(a), sortedTexts(b)) })
	earlier := map[string][][]syntax.Cond{}
next:
	for _, conds := range alternatives {
		key, texts, narrowed := s.rowKey(conds, distinguishing), sortedTexts(conds), slices.Clip(conds)
		for _, other := range earlier[key] {
			if s.captures(conds, other) {
				continue
			}
			// What both have holds already. Tested again, a _ in it would match other rows.
			rest := slices.DeleteFunc(slices.Clone(other), func(cond syntax.Cond) bool { return slices.Contains(texts, syntax.Print(cond)) })
			if len(rest) == 0 {
				continue next
			}
			pos := rest[0].Position()
			narrowed = append(narrowed, &syntax.Not{Pos: pos, Cond: &syntax.And{Pos: pos, Conds: rest}})
		}
		checkLength(narrowed)
		apart, earlier[key] = append(apart, narrowed), append(earlier[key], conds)
	}
	return apart
}

// captures reports whether conds binds a name that is local to some part of other.
func (s *scope) captures(conds, other []syntax.Cond) bool {
	anywhere, direct := mentions(other...), directMentions(other...)
	return slices.ContainsFunc(directMentions(conds...), func(name string) bool {
		return s.lookup(name) == nil && slices.Contains(anywhere, name) && !slices.Contains(direct, name)
	})
}

// rowKey spells what tells the rows of a conjunction apart: its variables, other than those to which `=`
// only gives a name, and each condition in which a _ can stand for several values.
func (s *scope) rowKey(conds []syntax.Cond, distinguishing []string) string {
	parts := slices.DeleteFunc(directMentions(conds...), func(name string) bool { return !slices.Contains(distinguishing, name) })
	for _, o := range s.occurrences(conds) {
		parts = append(parts, o.name)
	}
	for _, cond := range conds {
		if compare, ok := cond.(*syntax.Compare); ok && compare.Op == "in" {
			if element, ok := compare.Left.(*syntax.Var); ok {
				parts = append(parts, element.Name)
			}
		}
		if hasWildcard(cond) && !s.namesItsEntry(cond) {
			parts = append(parts, syntax.Print(cond))
		}
	}
	parts = slices.DeleteFunc(parts, func(name string) bool { return s.lookup(name) != nil })
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), "\n")
}

// namesItsEntry reports whether cond is an atom such as result(node, _, _, _), whose first column settles the rest.
func (s *scope) namesItsEntry(cond syntax.Cond) bool {
	atom, ok := cond.(*syntax.Atom)
	if !ok || s.Relations[atom.Name] == nil {
		return false
	}
	relation := s.Relations[atom.Name]
	return relation.Is(schema.Rows) && relation.Source.Scope.Logged() && !isWildcard(atom.Args[0])
}

func sortedTexts(conds []syntax.Cond) []string {
	texts := make([]string, len(conds))
	for i, cond := range conds {
		texts[i] = syntax.Print(cond)
	}
	slices.Sort(texts)
	return texts
}
