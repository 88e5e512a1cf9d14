package analysis

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A value is unknown against constants none of which is of its kind. A constant that it never meets must
// not count, or blocked("b", "x") would let the string "4471" slip past blocked("a", 4471) under the key "a".

// columnType is the type of one column of an atom. Where the column has constants of several kinds, they
// excuse each other only if every row that the atom can select comes with all those kinds.
func (n *normaliser) columnType(atom *syntax.Atom, column int) ir.Type {
	relation := n.Relations[atom.Name]
	typ := relation.Columns[column]
	if oneKind := typ.Written&(typ.Written-1) == 0; oneKind {
		return typ
	}
	if relation.Recursive() { // Its rules may not all be known yet.
		typ.Derived = true
		return typ
	}
	rules := slices.DeleteFunc(n.ownRules(relation), func(rule *ir.Rule) bool { return excludes(atom, rule) })
	var all value.Kinds
	keys, sure := make([]string, len(rules)), map[string]value.Kinds{}
	for i, rule := range rules {
		written := rule.Head[column].Type.Written
		all |= written
		if key, constant := keyOf(atom, rule, column); constant {
			if keys[i] = key; unconditional(rule) {
				sure[key] |= written
			}
		}
	}
	for i, rule := range rules {
		written := rule.Head[column].Type.Written
		typ.Derived = typ.Derived || written != 0 && written|sure[keys[i]] != all
	}
	if all != 0 {
		typ.Written = all
	}
	return typ
}

// ownRules is a copy of a relation's rules, with any facts that were moved to a table of their own.
func (a *Analysis) ownRules(relation *ir.Relation) []*ir.Rule {
	if table := a.factTables[relation]; table != nil {
		return slices.Concat(relation.Rules[:len(relation.Rules)-1], table.Rules)
	}
	return slices.Clone(relation.Rules)
}

// excludes reports whether a constant of the atom differs from the one in the rule's head.
func excludes(atom *syntax.Atom, rule *ir.Rule) bool {
	for i, arg := range atom.Args {
		if constant, ok := arg.(*syntax.Const); ok && rule.Head[i].Op == ir.OpConst && !value.Equal(constant.Value, rule.Head[i].Value) {
			return true
		}
	}
	return false
}

// keyOf spells the rule's head in the other columns by which the atom selects, if it has constants there.
func keyOf(atom *syntax.Atom, rule *ir.Rule, column int) (key string, constant bool) {
	parts := []string{"key"}
	for i, arg := range atom.Args {
		if i == column || isWildcard(arg) {
			continue
		}
		if rule.Head[i].Op != ir.OpConst {
			return "", false
		}
		parts = append(parts, rule.Head[i].Value.String())
	}
	return strings.Join(parts, ","), true
}

// unconditional reports whether a rule is a fact, or only lists facts, as `r(x) :- x in [1, 2]` does.
func unconditional(rule *ir.Rule) bool {
	return all(rule.Body, func(l *ir.Literal) bool { return l.Kind == ir.Each && len(l.Right.Value.Elements()) > 0 })
}
