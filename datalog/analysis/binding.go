package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/syntax"
)

// Where several conditions could bind a variable, one of them does and the rest become tests. With odd
// values the choice can be seen, so it never depends on the order of the conditions: a relation comes
// before `=`, `=` before `in`, the trace before the policy's constants, and the text breaks a tie.

// An occurrence is a variable in a column of a positive atom.
type occurrence struct {
	name   string
	atom   *syntax.Atom
	column int
	typ    ir.Type
}

func (n *normaliser) occurrences(conds []syntax.Cond) []occurrence {
	var found []occurrence
	for _, cond := range conds {
		atom, ok := cond.(*syntax.Atom)
		if !ok || n.Relations[atom.Name] == nil {
			continue
		}
		for column, arg := range atom.Args {
			if v, ok := arg.(*syntax.Var); ok && v.Name != wildcard {
				found = append(found, occurrence{name: v.Name, atom: atom, column: column})
			}
		}
	}
	return found
}

// bindAtoms starts a literal for each atom, with the variables that it binds or shares.
func (s *scope) bindAtoms(conds []syntax.Cond) map[syntax.Cond]*ir.Literal {
	literals := map[syntax.Cond]*ir.Literal{}
	for _, cond := range conds {
		if atom, ok := cond.(*syntax.Atom); ok && s.Relations[atom.Name] != nil {
			literals[cond] = &ir.Literal{Kind: ir.Atom, Pos: atom.Pos, Relation: s.Relations[atom.Name], Args: make([]*ir.Var, len(atom.Args))}
		}
	}
	occurrences := s.occurrences(conds)
	for i, o := range occurrences {
		occurrences[i].typ = s.columnType(o.atom, o.column)
	}
	slices.SortStableFunc(occurrences, compareOccurrences)
	for _, o := range occurrences {
		literal, bound := literals[o.atom], s.lookup(o.name)
		switch {
		case bound == nil:
			literal.Args[o.column] = &ir.Var{Name: o.name, Type: o.typ}
			s.names[o.name] = literal.Args[o.column].Expr()
		case s.canShare(bound, o.typ) && !slices.Contains(literal.Args, bound.Var):
			literal.Args[o.column] = bound.Var
			column := &ir.Var{Name: literal.Relation.ColumnLabel(o.column), Type: o.typ}
			s.expectComparable(o.atom.Args[o.column].Position(), bound, column.Expr())
			if s.names[o.name] != nil {
				bound.Var.Type = ir.Meet(bound.Type, o.typ)
				bound.Var.Type.Written &= bound.Var.Type.Kinds // Constants of other kinds do not survive the join.
				bound.Type = bound.Var.Type
			}
		}
	}
	return literals
}

func compareOccurrences(a, b occurrence) int {
	if order := cmp.Or(strings.Compare(a.name, b.name), before(a.typ.Certain(), b.typ.Certain()), before(a.typ.Traced, b.typ.Traced),
		strings.Compare(a.atom.Name, b.atom.Name), cmp.Compare(a.column, b.column)); order != 0 {
		return order
	}
	return strings.Compare(syntax.Print(a.atom), syntax.Print(b.atom))
}

// before orders what has a property ahead of what lacks it.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (s *scope) canShare(bound *ir.Expr, column ir.Type) bool {
	return bound.Op == ir.OpVar && bound.Type.Certain() && column.Certain() && s.equality(bound.Type, column).Plain()
}

// finishAtom gives each remaining column a variable of its own, equal to the argument written there.
func (s *scope) finishAtom(atom *syntax.Atom, literal *ir.Literal) {
	s.body = append(s.body, literal)
	for i, arg := range atom.Args {
		if literal.Args[i] != nil {
			continue
		}
		literal.Args[i] = &ir.Var{Name: literal.Relation.ColumnLabel(i), Type: s.columnType(atom, i)}
		if !isWildcard(arg) {
			s.add(s.equal(arg.Position(), literal.Args[i].Expr(), s.expr(arg)))
		}
	}
}

// A definition is a condition that could bind a name: `name = from` or `name in from`.
type definition struct {
	cond  *syntax.Compare
	name  string
	from  syntax.Expr
	needs []string
}

func definitionsIn(conds []syntax.Cond, needs func(syntax.Expr) []string) []definition {
	var found []definition
	for _, cond := range conds {
		compare, ok := cond.(*syntax.Compare)
		if !ok || compare.Op != "=" && compare.Op != "in" {
			continue
		}
		if v, ok := compare.Left.(*syntax.Var); ok {
			found = append(found, definition{compare, v.Name, compare.Right, needs(compare.Right)})
		}
		if v, ok := compare.Right.(*syntax.Var); ok && compare.Op == "=" {
			found = append(found, definition{compare, v.Name, compare.Left, needs(compare.Left)})
		}
	}
	return found
}

// define binds the variables that no atom does, in rounds, and returns the conditions that it used up.
// The names in visible belong to this scope; any other name in an aggregate belongs to the aggregate.
func (s *scope) define(conds []syntax.Cond, visible []string) map[syntax.Cond]bool {
	used := map[syntax.Cond]bool{}
	bound := func(name string) bool { return s.lookup(name) != nil }
	waiting := definitionsIn(conds, func(expr syntax.Expr) []string {
		return slices.DeleteFunc(mentions(expr), func(name string) bool { return !slices.Contains(visible, name) })
	})
	for {
		waiting = slices.DeleteFunc(waiting, func(d definition) bool { return used[d.cond] || bound(d.name) })
		ready := slices.DeleteFunc(slices.Clone(waiting), func(d definition) bool { return !all(d.needs, bound) })
		if len(ready) == 0 {
			return used
		}
		// An `in` waits for as long as some `=` might still bind its variable.
		rank := func(d definition) int {
			if d.cond.Op == "=" {
				return 0
			}
			if slices.ContainsFunc(waiting, func(w definition) bool { return w.name == d.name && w.cond.Op == "=" }) {
				return 2
			}
			return 1
		}
		first := rank(slices.MinFunc(ready, func(a, b definition) int { return rank(a) - rank(b) }))
		ready = slices.DeleteFunc(ready, func(d definition) bool { return rank(d) != first })
		slices.SortStableFunc(ready, compareDefinitions)
		for _, d := range ready {
			if !bound(d.name) {
				used[d.cond] = true
				s.bind(d)
			}
		}
	}
}

func compareDefinitions(a, b definition) int {
	if order := cmp.Or(strings.Compare(a.name, b.name), before(len(a.needs) > 0, len(b.needs) > 0)); order != 0 {
		return order
	}
	return strings.Compare(syntax.Print(a.from), syntax.Print(b.from))
}

func (s *scope) bind(d definition) {
	bound := s.expr(d.from)
	if d.cond.Op == "=" {
		bound = s.named(d.cond.Pos, d.name, bound)
	} else {
		list, element := s.list(d.from.Position(), bound)
		each := &ir.Var{Name: d.name, Type: element}
		s.add(&ir.Literal{Kind: ir.Each, Pos: d.cond.Pos, Var: each, Right: list})
		bound = each.Expr()
	}
	if d.name != wildcard {
		s.names[d.name] = bound
	}
}

// named is a variable or constant that stands for expr.
func (s *scope) named(pos syntax.Pos, name string, expr *ir.Expr) *ir.Expr {
	if expr.Op == ir.OpConst || expr.Op == ir.OpVar {
		return expr
	}
	if name == "" {
		name = expr.Label()
	}
	v := &ir.Var{Name: name, Type: expr.Type, Alias: expr}
	const longestLabel = 200 // A label spells out the aliases in it, so it can double with each name.
	if expr.Op == ir.OpIndex && len(expr.Label()) > longestLabel {
		v.Alias = nil
	}
	s.add(&ir.Literal{Kind: ir.Assign, Pos: pos, Var: v, Right: expr})
	return v.Expr()
}
