package lint

import (
	"fmt"
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A way is one conjunction under which a rule fires, with what it says of each value.
type way struct {
	root      *frame
	literals  []literal
	inherited int // The literals that come from the way around a negation or an aggregate.

	bound    map[variable]func() term
	binders  map[int]bool // The literals that only give a variable its value.
	rows     []*row
	domains  map[string]*domain // By the name of a term.
	clash    *clash             // Nil if the way can hold.
	resolved map[variable]term  // What has been worked out since the last variable was bound.
}

type variable struct {
	name  string
	frame *frame
}

// A row is one row of a source.
type row struct {
	name   string
	source *schema.Source
	atom   *syntax.Atom
	frame  *frame
}

// A term is what an expression stands for. Two with the same name are the same value.
type term struct {
	name     string
	constant *syntax.Const
	free     *variable // Set while nothing has given it a value.

	row     *row
	column  string
	path    []string    // The keys that lead into the column, with anyElement for an array.
	written syntax.Expr // Where the last key is written.
}

const anyElement = "[]"

func (r *row) term(column string) term {
	return term{name: r.name + "." + column, row: r, column: column}
}

func (t term) child(key string, written syntax.Expr) term {
	return term{name: t.name + "." + key, row: t.row, column: t.column, path: append(slices.Clip(t.path), key), written: written}
}

// isCallField reports whether the model chose the value, and may leave it out.
func (t term) isCallField() bool {
	return t.row != nil && t.row.source.Name == "call" && len(t.path) > 0 && t.path[len(t.path)-1] != anyElement
}

func (t term) isTool() bool { return t.row != nil && t.column == "tool" && len(t.path) == 0 }

func (w *way) resolve(r ref) term {
	switch expr := r.expr.(type) {
	case *syntax.Const:
		return term{name: expr.Value.String(), constant: expr}
	case *syntax.Var:
		v := variable{expr.Name, r.frame}
		if expr.Name == "_" {
			v.name = fmt.Sprintf("_%p", expr)
		}
		if w.bound[v] == nil {
			return term{name: fmt.Sprintf("%s@%p", v.name, r.frame), free: &v}
		}
		return w.valueOf(v)
	case *syntax.Index:
		if key, ok := expr.Key.(*syntax.Const); ok && key.Value.Kind() == value.KindString {
			return w.resolve(ref{expr.Of, r.frame}).child(key.Value.Text(), expr)
		} else if ok {
			element := w.resolve(ref{expr.Of, r.frame}).child(anyElement, expr)
			element.name += key.Value.String()
			return element
		}
	case *syntax.Call, *syntax.Binary, *syntax.Unary:
		return term{name: "(" + w.spell(expr, r.frame) + ")"}
	}
	return term{name: fmt.Sprintf("%s@%p", syntax.Print(r.expr), r.frame)}
}

// valueOf resolves a bound variable, which may be defined by way of itself, or of others many times over.
func (w *way) valueOf(v variable) term {
	const maxNameLength = 500
	t, done := w.resolved[v]
	if !done {
		opaque := term{name: fmt.Sprintf("%s@%p", v.name, v.frame)}
		w.resolved[v] = opaque
		if t = w.bound[v](); len(t.name) > maxNameLength && t.constant == nil {
			t = opaque
		}
		w.resolved[v] = t
	}
	return t
}

// spell is the text of a condition or a computation, with terms in place of its operands.
func (w *way) spell(node syntax.Node, at *frame) string {
	var replace func(syntax.Node) syntax.Node
	replace = func(node syntax.Node) syntax.Node {
		if expr, ok := node.(syntax.Expr); ok && !isWildcard(expr) {
			return &syntax.Var{Name: w.resolve(ref{expr, at}).name}
		}
		return syntax.Rebuild(node, replace)
	}
	return syntax.Print(syntax.Rebuild(node, replace))
}

// bind gives a value to the variable that an expression stands for, if that has none.
func (w *way) bind(r ref, to func() term) bool {
	t := w.resolve(r)
	if t.free == nil {
		return false
	}
	if t.name != to().name {
		w.bound[*t.free] = to
		clear(w.resolved)
	}
	return true
}

// solve works out the terms of a conjunction: sources supply values first, then `=`, then `in`.
// The names, if any, are those to give its first rows.
func (l *linter) solve(root *frame, literals []literal, inherited int, names ...string) *way {
	w := &way{
		root: root, literals: literals, inherited: inherited,
		bound: map[variable]func() term{}, resolved: map[variable]term{}, binders: map[int]bool{}, domains: map[string]*domain{},
	}
	for _, lit := range literals {
		if atom, source := l.sourceOf(lit); source != nil {
			r := &row{fmt.Sprintf("%s#%d", source.Name, len(w.rows)), source, atom, lit.frame}
			if slices.Contains([]string{"call", "http", "agent", "caller", "now", "Actions"}, source.Name) {
				r.name = source.Name // A request has one of each at most.
			}
			if len(w.rows) < len(names) {
				r.name = names[len(w.rows)]
			}
			w.rows = append(w.rows, r)
			for i, arg := range atom.Args {
				w.bind(ref{arg, lit.frame}, func() term { return r.term(source.Columns[i].Name) })
			}
		}
	}
	for i, lit := range literals {
		if lit.op == "=" {
			w.binders[i] = w.bind(lit.left, func() term { return w.resolve(lit.right) }) ||
				w.bind(lit.right, func() term { return w.resolve(lit.left) })
		}
	}
	lookups := map[string]int{}
	for i, lit := range literals {
		if table, ok := lit.cond.(*syntax.Atom); ok && lit.op == "in" {
			lookups[table.Name]++
			cell := term{name: fmt.Sprint(table.Name, "#", lookups[table.Name])}
			w.bind(lit.left, func() term { return cell })
		} else if lit.op == "in" && lit.options == nil {
			w.binders[i] = w.bind(lit.left, func() term {
				element := w.resolve(lit.right).child(anyElement, lit.right.expr)
				element.name += fmt.Sprint("#", i)
				return element
			})
		}
	}
	l.constrain(w)
	return w
}

func (l *linter) sourceOf(lit literal) (*syntax.Atom, *schema.Source) {
	if atom, ok := lit.cond.(*syntax.Atom); ok && l.relations[atom.Name] != nil {
		return atom, l.relations[atom.Name].Source
	}
	return nil, nil
}

// terms lists what each variable and field in a node stands for.
func (w *way) terms(node syntax.Node, at *frame) (terms []term) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Var, *syntax.Index:
			terms = append(terms, w.resolve(ref{node.(syntax.Expr), at}))
		}
		return true
	})
	return terms
}

// textsOf lists the strings that a term may be, and is nil if it may be anything.
func (w *way) textsOf(t term) (texts []string) {
	if t.constant != nil {
		return []string{t.constant.Value.Text()}
	}
	if d := w.domains[t.name]; d != nil {
		for _, option := range d.options {
			texts = append(texts, option.Text())
		}
	}
	return texts
}

// tools lists the tools whose call the way is about, and is nil for any.
func (w *way) tools() []string { return w.textsOf(term{name: "call.tool"}) }
