package analysis

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// MaxConditions bounds the conditions of one conjunction.
const MaxConditions = 256

// maxExpansion bounds the conjunctions of one written rule, since nested `;` multiply.
const maxExpansion = 16 * MaxAlternatives

// allowanceFor bounds the conditions of a policy's normal form, over all rounds, so that the cost of
// compiling it stays in proportion to its text. One rule at every limit fits.
func allowanceFor(files []*syntax.File) int {
	const perCondition = 8
	allowance := MaxAlternatives * MaxConditions
	for _, file := range files {
		for _, rule := range file.Rules {
			syntax.Walk(rule.Body, func(node syntax.Node) bool {
				if _, is := node.(syntax.Cond); is {
					allowance += perCondition
				}
				return true
			})
		}
	}
	return allowance
}

// A normaliser turns written rules into normal form.
type normaliser struct {
	*Analysis
	stratum   *ir.Stratum // Nil for a goal.
	mismatch  *syntax.Error
	expansion int
}

// A scope is one conjunction under construction, and the variables that it binds.
type scope struct {
	*normaliser
	outer *scope
	names map[string]*ir.Expr
	hides string // A name that is not looked up in outer.
	body  ir.Body
}

func (s *scope) lookup(name string) *ir.Expr {
	for ; s != nil; s = s.outer {
		if expr := s.names[name]; expr != nil || name == s.hides {
			return expr
		}
	}
	return nil
}

func (n *normaliser) rules(written *syntax.Rule, relation *ir.Relation) []*ir.Rule {
	var rules []*ir.Rule
	n.expansion = 0
	top := &scope{normaliser: n}
	for _, conds := range n.alternatives(written.Body, top, mentions(written.Head)) {
		s := top.conjunction(conds, directMentions(written.Head))
		rule := &ir.Rule{Written: written}
		for i, arg := range written.Head.Args {
			column := s.headColumn(arg)
			if declared := n.declared[relation]; declared != nil {
				n.expectKinds(arg.Position(), column, declared[i], "the .decl of "+relation.Name+" has")
			}
			rule.Head = append(rule.Head, column)
		}
		rule.Body = s.body
		rules = append(rules, rule)
	}
	return rules
}

func (s *scope) headColumn(arg syntax.Expr) *ir.Expr {
	column := s.named(arg.Position(), "", s.expr(arg))
	if column.Type.Kinds&(value.Absents|value.Unknowns) != 0 {
		s.add(&ir.Literal{Kind: ir.Present, Pos: arg.Position(), Right: column})
	}
	return column
}

// conjunction normalises conds in a new scope. The names in wanted are used by whatever encloses it.
func (s *scope) conjunction(conds []syntax.Cond, wanted []string) *scope {
	inner := &scope{normaliser: s.normaliser, outer: s, names: map[string]*ir.Expr{}}
	if len(conds) == 0 {
		return inner
	}
	if s.expansion++; s.expansion > maxExpansion {
		checkAlternatives(conds[0], s.expansion)
	}
	checkLength(conds)
	if s.stratum != nil { // Goals may be checked concurrently, and each is one rule.
		if s.allowance -= len(conds); s.allowance < 0 {
			fail(syntax.Errorf(conds[0].Position(), "the policy's rules multiply out into too many conditions").
				WithHint("move alternatives joined by ; into relations of their own"))
		}
	}
	atoms := inner.bindAtoms(conds)
	used := inner.define(conds, append(directMentions(conds...), wanted...))
	for _, cond := range conds {
		if atom := atoms[cond]; atom != nil {
			inner.finishAtom(cond.(*syntax.Atom), atom)
		} else if !used[cond] {
			inner.condition(cond)
		}
	}
	return inner
}

func checkLength(conds []syntax.Cond) {
	if len(conds) > MaxConditions {
		fail(syntax.Errorf(conds[MaxConditions].Position(), "a rule has more than %d conditions", MaxConditions).
			WithHint("move some into a relation of their own"))
	}
}

// condition adds a literal that binds nothing.
func (s *scope) condition(cond syntax.Cond) {
	switch cond := cond.(type) {
	case *syntax.Atom:
		test := s.call(cond.Pos, cond.Name, cond.Args)
		if test.Function.Result != value.Bools {
			fail(syntax.Errorf(cond.Pos, "%s gives %s, so it is not a condition", cond.Name, test.Function.Result).
				WithHint("compare its result with something, or bind it: x = %s(…)", cond.Name))
		}
		s.add(&ir.Literal{Kind: ir.Test, Pos: cond.Pos, Right: test})
	case *syntax.Compare:
		s.comparison(cond)
	case *syntax.Or:
		s.add(&ir.Literal{Kind: ir.Exists, Pos: cond.Pos, Bodies: s.nested(cond)})
	case *syntax.Not:
		s.requireBound(cond.Cond)
		s.add(&ir.Literal{Kind: ir.Exists, Pos: cond.Pos, Negated: true, Bodies: s.nested(cond.Cond)})
	default:
		fail(syntax.Errorf(cond.Position(), "this condition is not part of the dialect"))
	}
}

// requireBound catches the misspelt variable in `!approved(idd)`, which would otherwise match any row.
func (s *scope) requireBound(negated syntax.Cond) {
	if _, group := negated.(*syntax.And); group {
		return
	}
	walkDirect(negated, func(v *syntax.Var) {
		if !strings.HasPrefix(v.Name, wildcard) && s.lookup(v.Name) == nil {
			fail(s.unbound(v, "a negation binds nothing: bind it outside, or write _ for any value"))
		}
	})
}

func (s *scope) nested(cond syntax.Cond) []ir.Body {
	var bodies []ir.Body
	for _, conds := range s.alternatives(cond, s, nil) {
		bodies = append(bodies, s.conjunction(conds, nil).body)
	}
	return bodies
}

func (s *scope) comparison(cond *syntax.Compare) {
	if cond.Op == "!=" { // An aggregate on either side is under the negation too.
		inner := &scope{normaliser: s.normaliser, outer: s}
		inner.add(inner.equal(cond.Pos, inner.expr(cond.Left), inner.expr(cond.Right)))
		s.add(&ir.Literal{Kind: ir.Exists, Pos: cond.Pos, Negated: true, Bodies: []ir.Body{inner.body}})
		return
	}
	left, right := s.expr(cond.Left), s.expr(cond.Right)
	switch cond.Op {
	case "=":
		s.add(s.equal(cond.Pos, left, right))
	case "in":
		list, element := s.list(cond.Right.Position(), right)
		s.expectComparable(cond.Pos, left, &ir.Expr{Var: &ir.Var{Name: "each element of " + right.Label()}, Type: element})
		s.add(&ir.Literal{Kind: ir.Member, Pos: cond.Pos, Left: left, Right: list, Equality: s.equality(left.Type, element)})
	default:
		s.expectComparable(cond.Pos, left, right)
		s.add(&ir.Literal{Kind: ir.Test, Pos: cond.Pos, Right: s.apply(cond.Pos, operator(cond.Pos, cond.Op), left, right)})
	}
}

func (s *scope) equal(pos syntax.Pos, left, right *ir.Expr) *ir.Literal {
	s.expectComparable(pos, left, right)
	return ir.NewEqual(pos, left, right, s.equality(left.Type, right.Type))
}

func (n *normaliser) equality(left, right ir.Type) ir.Equality {
	if n.Prelude.PlainEquality {
		return ir.Equality{}
	}
	return ir.EqualityOf(left, right)
}

// add appends a literal, and works out which variables it needs from around it.
func (s *scope) add(literal *ir.Literal) {
	if literal.Bodies == nil {
		literal.Needs = ir.VarsOf(literal.Left, literal.Right)
		s.body = append(s.body, literal)
		return
	}
	outside := map[*ir.Var]bool{}
	for around := s; around != nil; around = around.outer {
		for _, expr := range around.names {
			outside[expr.Var] = true
		}
	}
	mentioned := ir.VarsOf(literal.Targets...)
	for _, body := range literal.Bodies {
		for _, inner := range body {
			mentioned = append(mentioned, inner.Vars()...)
		}
	}
	for _, v := range mentioned {
		if outside[v] && !slices.Contains(literal.Needs, v) {
			literal.Needs = append(literal.Needs, v)
		}
	}
	s.body = append(s.body, literal)
}
