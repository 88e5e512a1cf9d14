package lint

import (
	"fmt"
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A clash is why a way cannot hold.
type clash struct {
	pos         syntax.Pos
	cause, hint string
}

// A domain is the values that a term may still have.
type domain struct {
	options []value.Value // Nil means any.
	tests   []test
}

// A test compares a term with a constant.
type test struct {
	op       string
	constant value.Value
}

func (t test) passes(v value.Value) bool {
	order := value.Compare(v, t.constant)
	if v.Kind() != t.constant.Kind() {
		return true // The comparison is unknown or, for !=, true. Either can deny.
	}
	return map[string]bool{"!=": order != 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0}[t.op]
}

func (d *domain) empty() bool {
	if d.options != nil {
		d.options = slices.DeleteFunc(d.options, func(v value.Value) bool {
			return slices.ContainsFunc(d.tests, func(t test) bool { return !t.passes(v) })
		})
		return len(d.options) == 0
	}
	for _, low := range d.tests {
		for _, high := range d.tests {
			if low.op[0] == '>' && high.op[0] == '<' && (!low.passes(high.constant) || !high.passes(low.constant)) {
				return true
			}
		}
	}
	return false
}

func (l *linter) neverFires() {
	// A rule of another dialect may have become several, and fires if one of them does.
	clashes := map[syntax.Pos]*clash{}
	for _, rule := range l.rules {
		if earlier, seen := clashes[rule.Pos]; l.written(rule.Pos) && (!seen || earlier != nil) {
			clashes[rule.Pos] = l.clashOf(rule)
		}
	}
	for _, found := range clashes {
		if found != nil {
			l.report("never-fires", found.pos, found.hint, "this rule cannot fire: %s", found.cause)
		}
	}
}

// clashOf leaves alone a rule that fails only because another of the author's does, which is reported there.
func (l *linter) clashOf(rule *syntax.Rule) *clash {
	if l.canHold(rule.Body, l.derived) {
		if ways := l.ways(rule); !slices.ContainsFunc(ways, func(w *way) bool { return w.clash == nil }) {
			return ways[0].clash
		}
		return nil
	}
	var found *clash
	syntax.Walk(rule.Body, func(node syntax.Node) bool {
		cond, isCond := node.(syntax.Cond)
		blocks := isCond && found == nil && !l.canHold(cond, l.derived)
		if atom, ok := node.(*syntax.Atom); ok && blocks && (!l.founded[atom.Name] ||
			!slices.ContainsFunc(l.relations[atom.Name].Rules, func(other *syntax.Rule) bool { return l.written(other.Pos) })) {
			found = &clash{atom.Pos, "nothing gives " + atom.Name + " a row", "add a fact or a rule for " + atom.Name + ", or remove this one"}
		}
		return blocks
	})
	return found
}

// derivable is the relations that some chain of rules leads to from the sources and facts and, if
// hopeful, from the relations that are only declared.
func (l *linter) derivable(hopeful bool) map[string]bool {
	derivable := map[string]bool{}
	for grew := true; grew; {
		grew = false
		for name, relation := range l.relations {
			if !derivable[name] && (relation.Source != nil || hopeful && len(relation.Rules) == 0 ||
				slices.ContainsFunc(relation.Rules, func(rule *syntax.Rule) bool { return l.canHold(rule.Body, derivable) })) {
				derivable[name], grew = true, true
			}
		}
	}
	return derivable
}

func (l *linter) canHold(cond syntax.Cond, derivable map[string]bool) bool {
	switch cond := cond.(type) {
	case *syntax.And:
		return !slices.ContainsFunc(cond.Conds, func(each syntax.Cond) bool { return !l.canHold(each, derivable) })
	case *syntax.Or:
		return slices.ContainsFunc(cond.Conds, func(each syntax.Cond) bool { return l.canHold(each, derivable) })
	case *syntax.Atom:
		return l.relations[cond.Name] == nil || derivable[cond.Name]
	}
	return true
}

// constrain narrows the domain of each term, and notes the first clash.
func (l *linter) constrain(w *way) {
	rows := w.rows
	holds := map[string]bool{}
	for _, lit := range w.literals {
		switch _, source := l.sourceOf(lit); {
		case source != nil:
			w.constrainRow(rows[0], lit)
			rows = rows[1:]
		case lit.op != "":
			w.constrainComparison(lit)
		case !lit.opened && l.matchesNoHead(lit.cond):
			w.fail(lit, "no rule or fact matches %s", syntax.Print(lit.cond))
		}
		if !lit.isLink() {
			holds[fmt.Sprintf("%s@%p", syntax.Print(lit.cond), lit.frame)] = true
		}
	}
	for _, lit := range w.literals {
		if not, ok := lit.cond.(*syntax.Not); ok && holds[fmt.Sprintf("%s@%p", syntax.Print(not.Cond), lit.frame)] {
			w.fail(lit, "%s must both hold and not hold", syntax.Print(not.Cond))
		}
	}
}

func (l *linter) matchesNoHead(cond syntax.Cond) bool {
	atom, ok := cond.(*syntax.Atom)
	return ok && l.relations[atom.Name] != nil &&
		!slices.ContainsFunc(l.relations[atom.Name].Rules, func(rule *syntax.Rule) bool { return canMatch(rule.Head, atom) })
}

func (w *way) constrainRow(r *row, lit literal) {
	if other := map[string]string{"call": "http", "http": "call"}[r.name]; other != "" &&
		slices.ContainsFunc(w.rows[:slices.Index(w.rows, r)], func(earlier *row) bool { return earlier.name == other }) {
		w.fail(lit, "a request is a tool call or an HTTP request, never both")
	}
	for i, column := range r.source.Columns {
		if r.source.Name == "message" && column.Name == "role" {
			roles := []value.Value{}
			for _, role := range []string{"system", "user", "assistant", "tool", "external"} {
				roles = append(roles, value.String(role))
			}
			w.domain(r.term(column.Name)).options = roles
		}
		if constant := w.resolve(ref{r.atom.Args[i], r.frame}).constant; constant != nil {
			w.narrow(lit, r.term(column.Name), column.Name, []*syntax.Const{constant})
		}
	}
}

func (w *way) constrainComparison(lit literal) {
	left := w.resolve(lit.left)
	if lit.op == "in" {
		if lit.options != nil {
			w.narrow(lit, left, syntax.Print(lit.left.expr), lit.options)
		}
		return
	}
	subject, right, op := lit.left.expr, w.resolve(lit.right), lit.op
	if right.constant == nil {
		subject, left, right = lit.right.expr, right, left
		op = map[string]string{"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}[op]
	}
	switch {
	case right.constant == nil:
	case op == "=":
		w.narrow(lit, left, syntax.Print(subject), []*syntax.Const{right.constant})
	default:
		d := w.domain(left)
		if d.tests = append(d.tests, test{op, right.constant.Value}); d.empty() {
			w.fail(lit, "%s contradicts another condition", syntax.Print(lit.cond))
		}
	}
}

func (w *way) domain(t term) *domain {
	if t.constant != nil {
		return &domain{options: []value.Value{t.constant.Value}}
	}
	if w.domains[t.name] == nil {
		w.domains[t.name] = &domain{}
	}
	return w.domains[t.name]
}

// narrow leaves a term only the values that are among the options.
func (w *way) narrow(lit literal, t term, label string, options []*syntax.Const) {
	d := w.domain(t)
	before, kept := map[string]bool{}, []value.Value{}
	for _, option := range d.options {
		before[option.String()] = true
	}
	for _, option := range options {
		if d.options == nil || before[option.Value.String()] {
			kept = append(kept, option.Value)
		}
	}
	earlier := d.options
	if d.options = kept; !d.empty() {
		return
	}
	if len(options) == 1 && len(earlier) > 0 && len(earlier) <= 5 {
		w.fail(lit, "%s cannot be %s here, only one of %s", label, options[0].Value, value.Array(earlier...))
	} else {
		w.fail(lit, "no value of %s satisfies %s and the other conditions", label, syntax.Print(lit.cond))
	}
}

// fail notes a clash, at the condition of the way's own rule that leads to it.
func (w *way) fail(lit literal, format string, args ...any) {
	if w.clash != nil {
		return
	}
	w.clash = &clash{w.root.rule.Pos, fmt.Sprintf(format, args...), "check the spelling of its constants; a comma means and, and ; means or"}
	if lit.frame == w.root {
		w.clash.pos = lit.cond.Position()
	}
}
