package why

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// restateValues gives each value the name that it has in a written node. A field of a pattern has none, and
// is kept only where it may be what did not match.
func restateValues(values []proof.Binding, written syntax.Node, holds bool) (restated []proof.Binding) {
	for _, binding := range values {
		_, isField := binding.Expr.(*syntax.Index)
		_, isCall := binding.Expr.(*syntax.Call)
		switch same := sameExpr(binding.Expr, written); {
		case same != nil:
			if binding.Name = proof.Brief(same); strings.Contains(binding.Origin.Field, "[") {
				binding.Origin.Field = binding.Name
			}
			if aggregate, ok := same.(*syntax.Aggregate); ok {
				binding.Name = aggregate.Op
			}
		case isField && !holds:
			binding.Name = "found"
			binding.Origin.Field, _, _ = strings.Cut(binding.Origin.Field, "[")
		case binding.Expr != nil && !isCall:
			continue
		}
		if !slices.ContainsFunc(restated, func(other proof.Binding) bool { return other.Name == binding.Name }) {
			restated = append(restated, binding)
		}
	}
	return restated
}

// sameExpr finds the written expression that a translated one stands for, or nil.
func sameExpr(translated syntax.Expr, written syntax.Node) (same syntax.Expr) {
	syntax.Walk(written, func(node syntax.Node) bool {
		if expr, ok := node.(syntax.Expr); ok && translated != nil && expr.Position() == translated.Position() && shapeOf(expr) == shapeOf(translated) {
			same = expr
		}
		return same == nil
	})
	return same
}

// shapeOf tells apart the expressions that start at one place, as m, m.a and m.a.b do. An aggregate is
// translated into a variable.
func shapeOf(expr syntax.Expr) string {
	switch expr := expr.(type) {
	case *syntax.Var, *syntax.Aggregate:
		return "_"
	case *syntax.Index:
		return shapeOf(expr.Of) + "."
	case *syntax.Call:
		return strings.TrimPrefix(expr.Name, "@")
	}
	return ""
}

// withParentheses makes a relation without columns print as Soufflé spells it.
func withParentheses(node syntax.Node) syntax.Node {
	if atom, ok := node.(*syntax.Atom); ok && len(atom.Args) == 0 && atom.Name != "true" && atom.Name != "false" {
		return &syntax.Atom{Pos: atom.Pos, Name: atom.Name + "()"}
	}
	return syntax.Rebuild(node, withParentheses)
}

// spellAction is a value's text, with an action as $CallTool("tool", "{}") and not as the array that holds it.
func spellAction(v value.Value) string {
	fields := v.Elements()
	if len(fields) == 0 || !slices.Contains([]string{"CallTool", "HTTPRequest", "SendAttempt"}, fields[0].Text()) {
		return v.String()
	}
	var texts []string
	for _, field := range fields[1:] {
		texts = append(texts, field.String())
	}
	return "$" + fields[0].Text() + "(" + strings.Join(texts, ", ") + ")"
}
