package lint

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// The terms for the branch of SASY's action and for its first field, which in a tool call is the tool.
const (
	actionBranch = "Actions.action.[]0"
	actionTool   = "Actions.action.[]1"
)

// gatedAncestry finds a rule of a SASY policy that needs the ancestry to stop a call, where no gate rule is
// sure to be true for that call. While a gate is false the ancestry is empty, and the call goes through.
func (l *linter) gatedAncestry() {
	for gated, gate := range l.gates {
		g := &gating{linter: l, openings: l.possibleWays(gate), readers: map[string]bool{gate: true}, closed: map[*way][]string{}}
		g.findReaders()
		check := func(w *way, u use) {
			closed := g.missedTools(w, u)
			if len(closed) == 0 {
				return
			}
			calls := "for some of its calls"
			if closed[0] != "" {
				calls = "for a call of " + strings.Join(closed, " or ")
			}
			l.report("gated-ancestry", w.root.rule.Pos, "remove the rules of "+gate+": a check is as fast without them",
				"%s is not sure to hold %s, and without it %s is empty and this rule stops nothing", gate, calls, gated)
		}
		for _, w := range l.possibleWays("deny", "ask") {
			check(w, stops)
		}
		for _, w := range l.possibleWays("IsAuthorized") {
			check(w, permits)
		}
	}
}

// A gating is what is known of one gate.
type gating struct {
	*linter
	openings []*way            // The ways in which the gate holds.
	readers  map[string]bool   // The gate, and the relations that can lose rows by it.
	closed   map[*way][]string // What missedTools has found.
}

// findReaders leaves out a relation that opens the gate whenever it has a row, so a rule that uses it is
// cleared even where it is negated, or has too many ways to be written in place.
func (g *gating) findReaders() {
	for count := 0; count < len(g.readers); {
		count = len(g.readers)
		for name := range g.relations {
			if !g.readers[name] && slices.ContainsFunc(g.possibleWays(name), func(w *way) bool { return len(g.missedTools(w, stops)) > 0 }) {
				g.readers[name] = true
			}
		}
	}
}

// missedTools lists the tools for whose calls a way needs the gate and does not open it. "" stands for any tool.
func (g *gating) missedTools(w *way, u use) []string {
	if !w.stopsBy(g.readers, u) {
		return nil
	}
	if _, done := g.closed[w]; !done {
		tools := w.actionTools()
		if tools == nil {
			tools = []string{""}
		}
		g.closed[w] = slices.DeleteFunc(tools, func(tool string) bool {
			return slices.ContainsFunc(g.openings, func(opening *way) bool { return g.opens(w, tool, opening) })
		})
	}
	return g.closed[w]
}

// stopsBy reports whether rows of one of the relations can make a way, whose use is u, stop a call.
func (w *way) stopsBy(relations map[string]bool, u use) (found bool) {
	for _, lit := range w.literals {
		if !lit.opened && !lit.isLink() {
			eachAtom(lit.cond, u, false, func(atom *syntax.Atom, u use, _ bool) { found = found || u != permits && relations[atom.Name] })
		}
	}
	return found
}

func (w *way) isToolCall() bool {
	return slices.ContainsFunc(w.rows, func(r *row) bool { return r.name == "call" }) ||
		slices.Equal(w.textsOf(term{name: actionBranch}), []string{"CallTool"})
}

// actionTools is like tools, but reads SASY's action too.
func (w *way) actionTools() []string {
	if tools := w.tools(); tools != nil || !w.isToolCall() {
		return tools
	}
	return w.textsOf(term{name: actionTool})
}

// opens reports whether a way of a gate holds whenever w does, for a call of one tool. It tries each row
// of w in the place of each row of the gate's way.
func (l *linter) opens(w *way, tool string, opening *way) bool {
	if atom, ok := opening.root.rule.Body.(*syntax.Atom); ok && !slices.ContainsFunc(atom.Args, func(arg syntax.Expr) bool { return !isWildcard(arg) }) &&
		slices.ContainsFunc(w.literals, func(lit literal) bool { own, _ := lit.cond.(*syntax.Atom); return own != nil && own.Name == atom.Name }) {
		return true
	}
	pairings := [][]string{nil}
	for _, wanted := range opening.rows {
		var names []string
		for _, own := range w.rows {
			if own.source == wanted.source && !slices.Contains(names, own.name) {
				names = append(names, own.name)
			}
		}
		if wanted.name == wanted.source.Name {
			names = []string{wanted.name} // The request has one such row.
		}
		if pairings = product(pairings, slices.Collect(slices.Chunk(names, 1))); len(pairings) > maxWays {
			pairings = pairings[:maxWays]
		}
	}
	return slices.ContainsFunc(pairings, func(names []string) bool {
		return w.implies(tool, l.solve(opening.root, opening.literals, 0, names...))
	})
}

// implies reports whether each condition of another way is among this one's, for a call of one tool.
func (w *way) implies(tool string, other *way) bool {
	if tools := other.actionTools(); other.isToolCall() && !w.isToolCall() || tools != nil && !slices.Contains(tools, tool) {
		return false
	}
	for name, wanted := range other.domains {
		if wanted.options == nil || other.isToolCall() && slices.Contains([]string{"call.tool", actionBranch, actionTool}, name) {
			continue
		}
		if own := w.domains[name]; own == nil || own.options == nil || slices.ContainsFunc(own.options, func(v value.Value) bool {
			return !slices.ContainsFunc(wanted.options, func(option value.Value) bool { return value.Equal(v, option) })
		}) {
			return false
		}
	}
	own := w.tests()
	return !slices.ContainsFunc(other.tests(), func(test string) bool { return !slices.Contains(own, test) })
}

// tests lists, with terms for variables, the conditions that the way's domains do not already stand for.
func (w *way) tests() (tests []string) {
	for _, r := range w.rows {
		if r.name != "call" && r.name != "Actions" {
			tests = append(tests, r.name)
		}
		for i, column := range r.source.Columns {
			if arg, own := w.resolve(ref{r.atom.Args[i], r.frame}), r.term(column.Name); arg.constant == nil && arg.name != own.name {
				tests = append(tests, equation(arg, own))
			}
		}
	}
	for i, lit := range w.literals {
		switch {
		case lit.opened, w.binders[i], lit.options != nil, slices.ContainsFunc(w.rows, func(r *row) bool { return r.atom == lit.cond }):
		case lit.op == "=":
			if left, right := w.resolve(lit.left), w.resolve(lit.right); left.constant == nil && right.constant == nil && left.name != right.name {
				tests = append(tests, equation(left, right))
			}
		default:
			tests = append(tests, w.spell(lit.cond, lit.frame))
		}
	}
	return tests
}

func equation(a, b term) string { return min(a.name, b.name) + " = " + max(a.name, b.name) }
