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
		openings, readers := l.possibleWays(gate), l.readersOf(gate)
		check := func(w *way, u use) {
			if !w.stopsBy(readers, u) {
				return
			}
			tools := w.actionTools()
			if tools == nil {
				tools = []string{""}
			}
			closed := slices.DeleteFunc(tools, func(tool string) bool {
				return slices.ContainsFunc(openings, func(opening *way) bool { return w.implies(tool, opening) })
			})
			if len(closed) == 0 {
				return
			}
			calls := "for some of its calls"
			if closed[0] != "" {
				calls = "for a call of " + strings.Join(closed, " or ")
			}
			l.report("gated-ancestry", w.root.rule.Pos, "remove the rules of "+gate+": a check is as fast without them",
				"%s can be false %s, and then %s is empty and this rule stops nothing", gate, calls, gated)
		}
		for _, w := range l.possibleWays("deny", "ask") {
			check(w, stops)
		}
		for _, w := range l.possibleWays("IsAuthorized") {
			check(w, permits)
		}
	}
}

// readersOf is a relation and those that have more rows when it has.
func (l *linter) readersOf(name string) map[string]bool {
	readers := map[string]bool{name: true}
	for count := 0; count < len(readers); {
		count = len(readers)
		for _, rule := range l.rules {
			eachAtom(rule.Body, stops, false, func(atom *syntax.Atom, u use, _ bool) {
				if readers[atom.Name] && u != permits {
					readers[rule.Head.Name] = true
				}
			})
		}
	}
	return readers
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
	for i, lit := range w.literals {
		atom, isAtom := lit.cond.(*syntax.Atom)
		switch {
		case lit.opened, w.binders[i], lit.options != nil, isAtom && (atom.Name == "call" || atom.Name == "Actions"):
		case lit.op == "=":
			if left, right := w.resolve(lit.left), w.resolve(lit.right); left.constant == nil && right.constant == nil && left.name != right.name {
				tests = append(tests, left.name+" = "+right.name)
			}
		default:
			tests = append(tests, w.spell(lit.cond, lit.frame))
		}
	}
	return tests
}
