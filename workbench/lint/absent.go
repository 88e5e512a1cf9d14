package lint

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// absentFields finds a deny or an ask that the model can switch off by leaving an argument out, where no
// other rule stops the call for that.
func (l *linter) absentFields() {
	stopping, allowing := l.possibleWays("deny", "ask"), l.possibleWays("allow")
	for _, w := range stopping {
		for i := range w.literals {
			for _, field := range w.falseWithout(i) {
				if l.written(field.written.Position()) && !w.asksFor(field) && !l.tools.require(w.tools(), field.path) &&
					!slices.ContainsFunc(stopping, func(other *way) bool { return covers(other.tools(), w.tools()) && other.firesWithout(field) }) &&
					!allNeed(allowing, w.tools(), field) {
					index := field.written.(*syntax.Index)
					l.report("absent-field", index.Pos, "deny the call when !has("+syntax.Print(index.Of)+", "+syntax.Print(index.Key)+
						"), or test with != against what is allowed", "a call that leaves out %s is not stopped by this", syntax.Print(index))
				}
			}
		}
	}
}

// falseWithout lists the call's fields whose absence makes a literal false.
func (w *way) falseWithout(i int) (fields []term) {
	lit := w.literals[i]
	var sides []ref
	atom, isAtom := lit.cond.(*syntax.Atom)
	switch {
	case lit.isLink(): // A head with an absent column derives nothing.
		sides = []ref{lit.left}
	case w.binders[i]:
	case lit.op == "in":
		sides = []ref{lit.left, lit.right}
	case lit.op == "=":
		// A flag that is left out is off, which is what `= true` means to find.
		if w.resolve(lit.left).name != "true" && w.resolve(lit.right).name != "true" {
			sides = []ref{lit.left, lit.right}
		}
	case isAtom && slices.ContainsFunc(w.rows, func(r *row) bool { return r.atom == atom }):
		for _, arg := range atom.Args {
			sides = append(sides, ref{arg, lit.frame})
		}
	}
	for _, side := range sides {
		if field := w.resolve(side); field.isCallField() {
			fields = append(fields, field)
		}
	}
	return fields
}

// mentions reports whether a node reads a field, or asks with has whether it is there.
func (w *way) mentions(node syntax.Node, at *frame, field term) bool {
	found := slices.ContainsFunc(w.terms(node, at), func(t term) bool { return t.row != nil && sameField(t, field) })
	syntax.Walk(node, func(node syntax.Node) bool {
		asked, ok := w.askedFor(node, at)
		found = found || ok && asked.row != nil && sameField(asked, field)
		return !found
	})
	return found
}

func sameField(a, b term) bool { return a.row.name == b.row.name && slices.Equal(a.path, b.path) }

// askedFor is the field that a node tests, if it is has(object, "key").
func (w *way) askedFor(node syntax.Node, at *frame) (term, bool) {
	if has, ok := node.(*syntax.Atom); ok && has.Name == "has" && len(has.Args) == 2 {
		return w.resolve(ref{&syntax.Index{Pos: has.Pos, Of: has.Args[0], Key: has.Args[1]}, at}), true
	}
	return term{}, false
}

// asksFor reports whether the way says in so many words that the field is there.
func (w *way) asksFor(field term) bool {
	return slices.ContainsFunc(w.literals, func(lit literal) bool {
		asked, ok := w.askedFor(lit.cond, lit.frame)
		return ok && asked.row != nil && sameField(asked, field)
	})
}

// firesWithout reports whether a way is true or unknown for any call of its tools that lacks a field.
func (w *way) firesWithout(field term) bool {
	fires := false
	for i, lit := range w.literals {
		atom, isAtom := lit.cond.(*syntax.Atom)
		_, isHas := w.askedFor(lit.cond, lit.frame)
		switch {
		case slices.ContainsFunc(w.falseWithout(i), func(t term) bool { return sameField(t, field) }):
			return false
		case lit.opened, lit.isLink(), w.binders[i], isAtom && atom.Name == "call", lit.op != "" && w.resolve(lit.left).isTool():
		case lit.op == "=" || isHas || !w.mentions(lit.cond, lit.frame, field):
			return false
		default:
			fires = true
		}
	}
	return fires
}

// allNeed reports whether no way can allow a call of the tools that lacks a field.
func allNeed(allowing []*way, tools []string, field term) bool {
	for _, w := range allowing {
		if own := w.tools(); own != nil && tools != nil && !slices.ContainsFunc(tools, func(tool string) bool { return slices.Contains(own, tool) }) {
			continue
		}
		needs := false
		for i, lit := range w.literals {
			_, negated := lit.cond.(*syntax.Not)
			needs = needs || !negated && lit.op != "!=" && (!w.binders[i] || lit.isLink()) && w.mentions(lit.cond, lit.frame, field)
		}
		if !needs {
			return false
		}
	}
	return true
}

// covers reports whether one list of tools has all of another. Nil stands for every tool.
func covers(wide, narrow []string) bool {
	return wide == nil || narrow != nil && !slices.ContainsFunc(narrow, func(tool string) bool { return !slices.Contains(wide, tool) })
}

// emptyLatest finds a deny or an ask that needs `latest` to find something, in a policy where nothing
// else insists on that kind of node.
func (l *linter) emptyLatest() {
	required := map[string]bool{}
	for _, rule := range l.rules {
		eachAtom(rule.Body, l.uses[rule.Head.Name], false, func(atom *syntax.Atom, u use, _ bool) {
			required[kindOf(atom)] = required[kindOf(atom)] || u&permits != 0
		})
	}
	for _, w := range l.possibleWays("deny", "ask") {
		for _, lit := range w.literals {
			for _, side := range []ref{lit.left, lit.right} {
				latest, ok := side.expr.(*syntax.Aggregate)
				if !ok || latest.Op != "latest" || !l.written(latest.Pos) {
					continue
				}
				insisted := false
				eachAtom(latest.Body, stops, true, func(atom *syntax.Atom, _ use, _ bool) {
					insisted = insisted || l.relations[atom.Name] != nil && required[kindOf(atom)]
				})
				if !insisted {
					l.report("empty-latest", latest.Pos, "define what must hold, as passed :- n = latest …, and deny on !passed",
						"when nothing matches, latest has no row and the call is not stopped")
				}
			}
		}
	}
}

// kindOf is an atom's relation and constants. A result is also an output, so they count as one.
func kindOf(atom *syntax.Atom) string {
	kind := []string{strings.Replace(atom.Name, "result", "output", 1)}
	for _, arg := range atom.Args {
		if constant, ok := arg.(*syntax.Const); ok {
			kind = append(kind, constant.Value.String())
		}
	}
	return strings.Join(kind, " ")
}
