package plan

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
)

// A namer writes literals with their variables numbered in order of appearance, so that two groups get
// the same text exactly when they say the same thing in the same order.
type namer map[*ir.Var]string

func newNamer(entry *ir.Var) namer { return namer{entry: "$"} }

func (n namer) variable(v *ir.Var) string {
	if v == nil {
		return ""
	}
	if n[v] == "" {
		n[v] = "$" + strconv.Itoa(len(n))
	}
	return n[v]
}

func (n namer) expr(e *ir.Expr) string {
	switch {
	case e == nil:
		return ""
	case e.Op == ir.OpVar:
		return n.variable(e.Var)
	case e.Op == ir.OpConst:
		return e.Value.String()
	case e.Op == ir.OpIndex:
		return "." + list(e.Args, n.expr)
	}
	return e.Function.Name + strings.Join(e.Function.Ambient, " ") + list(e.Args, n.expr)
}

func (n namer) body(body ir.Body) string { return list(body, n.literal) }

func (n namer) literal(l *ir.Literal) string {
	if l.Kind == ir.Atom {
		return l.Relation.Name + list(l.Args, n.variable)
	}
	text := strconv.Itoa(int(l.Kind)) + " " + strconv.Itoa(int(l.Op)) + strconv.FormatBool(l.Negated)
	if !l.Equality.Plain() {
		text += fmt.Sprintf("%#v", l.Equality)
	}
	return text + n.variable(l.Var) + list(l.Bodies, n.body) + list(l.Exprs(), n.expr)
}

func (n namer) view(view *View, body string, columns []string) string {
	return fmt.Sprintln(view.Op, view.Bag, view.Keyed, n.expr(view.Amount), list(columns, strconv.Quote), body)
}

func list[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return "(" + strings.Join(texts, ",") + ")"
}
