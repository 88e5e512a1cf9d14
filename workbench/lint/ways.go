package lint

import (
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// The limits on expanding one rule. A condition past them stays whole, and the checks know less.
const (
	maxWays     = 64
	maxOpenings = 100
	maxNested   = 256
)

// A frame is one use of a rule. Each has variables of its own.
type frame struct {
	rule   *syntax.Rule
	parent *frame // Nil for the rule being checked.
}

// A ref is an expression in a frame.
type ref struct {
	expr  syntax.Expr
	frame *frame
}

// A literal is one condition of a way.
type literal struct {
	cond  syntax.Cond
	frame *frame

	// A comparison has an op. So has the link from an atom's argument to the head or the facts that it
	// meets, whose cond is the atom.
	op          string
	left, right ref
	options     []*syntax.Const // For `in` with a list of constants.

	opened bool // It is an atom whose rule follows.
}

func (lit literal) isLink() bool {
	_, atom := lit.cond.(*syntax.Atom)
	return atom && lit.op != ""
}

// ways lists the ways of a rule, those that contradict themselves too.
func (l *linter) ways(rule *syntax.Rule) []*way {
	if _, done := l.expanded[rule]; !done {
		root := &frame{rule: rule}
		l.expanded[rule] = l.extend(&way{root: root}, rule.Body, root)
	}
	return l.expanded[rule]
}

// possibleWays lists the ways of a relation's rules that can hold.
func (l *linter) possibleWays(relations ...string) (ways []*way) {
	for _, name := range relations {
		if relation := l.relations[name]; relation != nil {
			for _, rule := range relation.Rules {
				ways = append(ways, l.ways(rule)...)
			}
		}
	}
	return slices.DeleteFunc(ways, func(w *way) bool { return w.clash != nil })
}

// extend lists the ways in which a way and one more condition can hold.
func (l *linter) extend(w *way, cond syntax.Cond, at *frame) (ways []*way) {
	for _, literals := range (&expander{linter: l}).expand(cond, at) {
		ways = append(ways, l.solve(w.root, slices.Concat(w.literals, literals), len(w.literals)))
	}
	return ways
}

// allWays lists a rule's ways, and then the ways from those into its negations and aggregates.
func (l *linter) allWays(rule *syntax.Rule) []*way {
	ways := slices.Clone(l.ways(rule))
	for i := 0; i < len(ways) && len(ways) < maxNested; i++ {
		for _, cond := range ways[i].nested() {
			ways = append(ways, l.extend(ways[i], cond, ways[i].root)...)
		}
	}
	return ways
}

// nested lists the conditions within the way's own negations and aggregates.
func (w *way) nested() (conds []syntax.Cond) {
	for _, lit := range w.literals[w.inherited:] {
		if lit.frame != w.root || lit.isLink() {
			continue
		}
		syntax.Walk(lit.cond, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.Not:
				conds = append(conds, node.Cond)
			case *syntax.Aggregate:
				conds = append(conds, node.Body)
			default:
				return true
			}
			return false
		})
	}
	return conds
}

type expander struct {
	*linter
	openings int
}

func (e *expander) expand(cond syntax.Cond, at *frame) (choices [][]literal) {
	whole := literal{cond: cond, frame: at}
	switch cond := cond.(type) {
	case nil:
		return [][]literal{nil}
	case *syntax.And:
		choices = [][]literal{nil}
		for _, each := range cond.Conds {
			next := e.expand(each, at)
			if len(choices)*len(next) > maxWays {
				next = [][]literal{{{cond: each, frame: at}}}
			}
			choices = product(choices, next)
		}
		return choices
	case *syntax.Or:
		for _, each := range cond.Conds {
			choices = append(choices, e.expand(each, at)...)
		}
	case *syntax.Compare:
		whole.op, whole.left, whole.right = cond.Op, ref{cond.Left, at}, ref{cond.Right, at}
		if cond.Op == "in" {
			whole.options = constantsOf(cond.Right)
		}
	case *syntax.Atom:
		if relation := e.relations[cond.Name]; relation != nil && relation.Source == nil && !at.within(cond.Name) &&
			e.openings < maxOpenings && !slices.Contains(slices.Collect(maps.Values(e.gates)), cond.Name) {
			choices = e.open(cond, relation, at)
		}
	}
	if len(choices) == 0 || len(choices) > maxWays {
		return [][]literal{{whole}}
	}
	return choices
}

func product[T any](firsts, seconds [][]T) (joined [][]T) {
	for _, first := range firsts {
		for _, second := range seconds {
			joined = append(joined, slices.Concat(first, second))
		}
	}
	return joined
}

func (f *frame) within(relation string) bool {
	return f != nil && (f.rule.Head.Name == relation || f.parent.within(relation))
}

// open writes a relation's rules in place of an atom. All of its facts make one choice, in which each
// column is one of the values that they have there.
func (e *expander) open(atom *syntax.Atom, relation *datalog.Relation, at *frame) (choices [][]literal) {
	opened := literal{cond: atom, frame: at, opened: true}
	var facts []literal
	for _, rule := range relation.Rules {
		head := constantsOf(&syntax.Array{Elements: rule.Head.Args})
		switch {
		case !canMatch(rule.Head, atom):
		case rule.Body == nil && head != nil:
			if facts == nil {
				facts = []literal{opened}
				for _, arg := range atom.Args {
					facts = append(facts, literal{cond: atom, frame: at, op: "in", left: ref{arg, at}})
				}
			}
			for i, constant := range head {
				facts[i+1].options = append(facts[i+1].options, constant)
			}
		case len(choices) <= maxWays:
			e.openings++
			inner, links := &frame{rule, at}, []literal{opened}
			for i, arg := range atom.Args {
				links = append(links, literal{cond: atom, frame: at, op: "=", left: ref{arg, at}, right: ref{rule.Head.Args[i], inner}})
			}
			choices = append(choices, product([][]literal{links}, e.expand(rule.Body, inner))...)
		}
	}
	if facts != nil {
		choices = append(choices, facts)
	}
	return choices
}

// canMatch reports whether no column has one constant in a head and another in an atom.
func canMatch(head, atom *syntax.Atom) bool {
	for i, arg := range atom.Args {
		wanted, _ := arg.(*syntax.Const)
		if given, _ := head.Args[i].(*syntax.Const); wanted != nil && given != nil && !value.Equal(wanted.Value, given.Value) {
			return false
		}
	}
	return true
}

// constantsOf is the elements of an array of constants, and nil for any other expression.
func constantsOf(expr syntax.Expr) []*syntax.Const {
	array, ok := expr.(*syntax.Array)
	if !ok {
		return nil
	}
	constants := []*syntax.Const{}
	for _, element := range array.Elements {
		constant, ok := element.(*syntax.Const)
		if !ok {
			return nil
		}
		constants = append(constants, constant)
	}
	return constants
}
