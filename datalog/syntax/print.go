package syntax

import (
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
)

// Print is the canonical text of a condition, an expression or a *Rule, on one line. It parses back to
// the same tree.
func Print(node Node) string {
	var p printer
	p.node(node)
	return p.String()
}

type printer struct{ strings.Builder }

func (p *printer) node(node Node) {
	switch node := node.(type) {
	case *Rule:
		p.node(node.Head)
		if node.Body != nil {
			p.WriteString(" :- ")
			p.node(node.Body)
		}
		p.WriteString(".")
	case *Or:
		p.conds(node.Conds, "; ", false)
	case *And:
		p.conds(node.Conds, ", ", true)
	case *Not:
		_, atom := node.Cond.(*Atom)
		_, not := node.Cond.(*Not)
		p.WriteString("!")
		p.grouped(node.Cond, !atom && !not)
	case *Atom:
		p.WriteString(node.Name)
		if len(node.Args) > 0 {
			p.list("(", node.Args, ")")
		}
	case *Compare:
		p.node(node.Left)
		p.WriteString(" " + node.Op + " ")
		p.node(node.Right)
	case Expr:
		p.expr(node)
	}
}

func (p *printer) conds(conds []Cond, separator string, inAnd bool) {
	for i, cond := range conds {
		if i > 0 {
			p.WriteString(separator)
		}
		_, or := cond.(*Or)
		_, and := cond.(*And)
		p.grouped(cond, or || and && inAnd)
	}
}

func (p *printer) expr(expr Expr) {
	switch expr := expr.(type) {
	case *Var:
		p.WriteString(expr.Name)
	case *Const:
		p.WriteString(expr.Value.String())
	case *Array:
		p.list("[", expr.Elements, "]")
	case *Object:
		p.object(expr)
	case *Index:
		p.grouped(expr.Of, binding(expr.Of) < selecting)
		if key, ok := expr.Key.(*Const); ok && isWord(key.Value.Text()) {
			p.WriteString("." + key.Value.Text())
		} else {
			p.list("[", []Expr{expr.Key}, "]")
		}
	case *Call:
		p.WriteString(expr.Name)
		p.list("(", expr.Args, ")")
	case *Unary:
		p.WriteString(expr.Op)
		p.grouped(expr.Of, binding(expr.Of) < selecting || isWord(expr.Op))
	case *Binary:
		p.grouped(expr.Left, binding(expr.Left) < precedence(expr.Op))
		p.WriteString(" " + expr.Op + " ")
		p.grouped(expr.Right, binding(expr.Right) <= precedence(expr.Op))
	case *Aggregate:
		p.WriteString(expr.Op)
		if expr.Of != nil {
			p.WriteString(" ")
			p.grouped(expr.Of, !isPath(expr.Of))
		}
		p.WriteString(" : { ")
		p.node(expr.Body)
		p.WriteString(" }")
	}
}

func (p *printer) object(object *Object) {
	p.WriteString("{")
	for i, key := range object.Keys {
		if i > 0 {
			p.WriteString(", ")
		}
		p.WriteString(value.String(key).String() + ": ")
		p.node(object.Values[i])
	}
	p.WriteString("}")
}

func (p *printer) list(opener string, exprs []Expr, closer string) {
	p.WriteString(opener)
	for i, expr := range exprs {
		if i > 0 {
			p.WriteString(", ")
		}
		p.node(expr)
	}
	p.WriteString(closer)
}

func (p *printer) grouped(node Node, parenthesize bool) {
	if parenthesize {
		p.WriteString("(")
		defer p.WriteString(")")
	}
	p.node(node)
}

// binding is how tightly an expression's text holds together.
func binding(expr Expr) int {
	switch expr := expr.(type) {
	case *Binary:
		return precedence(expr.Op)
	case *Unary, *Aggregate:
		return prefixing
	case *Const:
		if expr.Value.Kind() == value.KindNumber {
			return prefixing
		}
	}
	return selecting
}

// isPath reports whether an expression is a variable or reaches inside one, so that it can follow an
// aggregate's keyword without parentheses.
func isPath(expr Expr) bool {
	switch expr := expr.(type) {
	case *Index:
		return isPath(expr.Of)
	case *Var:
		return expr.Name != "in"
	}
	return false
}

func isWord(text string) bool { return text != "" && wordLength(text) == len(text) }
