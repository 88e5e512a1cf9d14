package plan

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// guard finds a condition on a selecting column that the body cannot hold without: in the request, or,
// if entry is not nil, in the rows of that entry.
func (c *Catalog) guard(body ir.Body, entry *ir.Var) *Guard {
	for _, atom := range body {
		if atom.Kind != ir.Atom || c.anchorOf(atom) != entry {
			continue
		}
		source := atom.Relation.Source
		if source == nil || entry == nil && source.Scope != schema.Requested {
			if guard := c.guards[atom.Relation]; guard != nil {
				return guard
			}
			continue
		}
		for i, column := range source.Columns {
			if !column.Selects {
				continue
			}
			if values, limited := allowedStrings(body, atom.Args[i]); limited {
				return &Guard{Source: atom.Relation, Column: i, Values: values}
			}
		}
	}
	return nil
}

// relationGuard is the union of the guards of a relation's rules, if they all test one column.
func (c *Catalog) relationGuard(relation *ir.Relation) *Guard {
	var union *Guard
	for _, rule := range c.rules[relation] {
		var entry *ir.Var
		if found := c.anchors[relation]; found != nil {
			entry = rule.Head[found.column].Var
		}
		guard := c.guard(rule.Body, entry)
		if guard == nil || union != nil && (union.Source != guard.Source || union.Column != guard.Column) {
			return nil
		}
		if union == nil {
			union = &Guard{Source: guard.Source, Column: guard.Column}
		}
		union.Values = append(union.Values, guard.Values...)
	}
	if union != nil {
		slices.Sort(union.Values)
		union.Values = slices.Compact(union.Values)
	}
	return union
}

// allowedStrings finds the constants that the body limits a variable to.
func allowedStrings(body ir.Body, v *ir.Var) (texts []string, limited bool) {
	for _, literal := range body {
		constants, limited := allowedBy(literal, v)
		if !limited || slices.ContainsFunc(constants, func(c value.Value) bool { return c.Kind() != value.KindString }) {
			continue
		}
		for _, constant := range constants {
			texts = append(texts, constant.Text())
		}
		return texts, true
	}
	return nil, false
}

func allowedBy(literal *ir.Literal, v *ir.Var) (constants []value.Value, limited bool) {
	switch literal.Kind {
	case ir.Equal:
		if other, _ := otherSide(literal, v); other != nil && other.Op == ir.OpConst {
			return []value.Value{other.Value}, true
		}
	case ir.Member:
		list := literal.Right.Value
		return list.Elements(), literal.Left.Var == v && list.Kind() == value.KindArray
	case ir.Atom:
		if column := slices.Index(literal.Args, v); column >= 0 {
			rows, only := literal.Relation.Facts()
			for _, row := range rows {
				constants = append(constants, row[column])
			}
			return constants, only
		}
	default:
	}
	return nil, false
}

// otherSide is what an Equal literal compares v with, and its Equality with v on the left.
func otherSide(equal *ir.Literal, v *ir.Var) (*ir.Expr, ir.Equality) {
	switch v {
	case equal.Left.Var:
		return equal.Right, equal.Equality
	case equal.Right.Var:
		return equal.Left, equal.Equality.Swapped()
	}
	return nil, ir.Equality{}
}
