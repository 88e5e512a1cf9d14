package souffle

import (
	"maps"
	"strconv"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A clause is the state of the translation of one rule.
type clause struct {
	*Program
	pos  syntax.Pos
	work *effort

	uses  map[string]int // How often each name of a variable was written. A name made later has an entry too.
	level map[string]int // How many aggregates enclose the scope of each variable.
	made  int

	variableTypes map[string]*slot
	exprTypes     map[syntax.Expr]*slot
	waiting       []syntax.Expr // Records and fields whose record type is not known yet.

	head *syntax.Atom
}

// An effort counts the steps spent on a file. Nested alternatives and aggregates can multiply them.
type effort int

const maxEffort = 10_000_000

func (c *clause) spend(steps int) {
	if *c.work += effort(steps); *c.work > maxEffort {
		panic(syntax.Errorf(c.pos, "this rule is too intricate to translate").WithHint("move its nested parts into helper relations"))
	}
}

func newClause(program *Program, work *effort, rule *syntax.Rule) *clause {
	c := &clause{
		Program: program, pos: rule.Pos, work: work, uses: map[string]int{}, level: map[string]int{},
		variableTypes: map[string]*slot{}, exprTypes: map[syntax.Expr]*slot{},
	}
	if rule.Head != nil {
		c.countVariables(rule.Head, c.uses, true)
	}
	c.countVariables(rule.Body, c.uses, true)
	return c
}

func (c *clause) rule(written *syntax.Rule) *syntax.Rule {
	body := c.body(written.Head, written.Body)
	return &syntax.Rule{Pos: written.Pos, End: written.End, Head: c.head, Body: body}
}

// body translates a rule's body, and its head into c.head. Either may be nil.
func (c *clause) body(head *syntax.Atom, body syntax.Cond) syntax.Cond {
	outside := map[string]int{}
	if body != nil {
		if head != nil {
			c.countVariables(head, outside, false)
		}
		body = c.scope(body, outside, 0).(syntax.Cond)
		c.inferCond(body)
	}
	if head != nil {
		if body != nil {
			c.countVariables(body, outside, false)
		}
		head = c.scope(head, outside, 0).(*syntax.Atom)
		c.inferAtom(head)
	}
	c.inferRecords()
	translated := conjunction{clause: c}
	if body != nil {
		translated.add(body, false)
	}
	if head != nil {
		c.head = translated.atom(head)
	}
	if len(translated.conds) == 0 {
		return nil
	}
	return c.ground(translated.conds, names{}, 0)
}

// fresh makes a variable's name that the rule does not use.
func (c *clause) fresh(stem string, level int) string {
	for {
		c.made++
		name := stem + "_" + strconv.Itoa(c.made)
		if _, taken := c.uses[name]; !taken {
			c.uses[name], c.level[name] = 0, level
			return name
		}
	}
}

func (c *clause) countVariables(node syntax.Node, counts map[string]int, inAggregates bool) {
	syntax.Walk(node, func(node syntax.Node) bool {
		c.spend(1)
		if named, ok := node.(*syntax.Var); ok && named.Name != "_" && named.Name != "nil" {
			counts[named.Name]++
		}
		if cast, ok := node.(*syntax.Call); ok && cast.Name == "as" && len(cast.Args) == 2 {
			c.countVariables(cast.Args[0], counts, inAggregates) // The other is a type.
			return false
		}
		_, aggregate := node.(*syntax.Aggregate)
		return inAggregates || !aggregate
	})
}

func (c *clause) variables(node syntax.Node, inAggregates bool) map[string]int {
	counts := map[string]int{}
	c.countVariables(node, counts, inAggregates)
	return counts
}

func copied[V any](c *clause, original map[string]V) map[string]V {
	c.spend(len(original))
	return maps.Clone(original)
}

func (c *clause) rename(node syntax.Node, renamed map[string]string) syntax.Node {
	c.spend(1)
	if named, ok := node.(*syntax.Var); ok && renamed[named.Name] != "" {
		return variable(named.Pos, renamed[named.Name])
	}
	return syntax.Rebuild(node, func(child syntax.Node) syntax.Node { return c.rename(child, renamed) })
}

func variable(pos syntax.Pos, name string) *syntax.Var { return &syntax.Var{Pos: pos, Name: name} }

func constant(pos syntax.Pos, v value.Value) *syntax.Const { return &syntax.Const{Pos: pos, Value: v} }

func compare(left syntax.Expr, op string, right syntax.Expr) *syntax.Compare {
	return &syntax.Compare{Pos: left.Position(), Op: op, Left: left, Right: right}
}

func call(pos syntax.Pos, name string, args ...syntax.Expr) *syntax.Call {
	return &syntax.Call{Pos: pos, Name: name, Args: args}
}

func element(of syntax.Expr, pos syntax.Pos, index int) *syntax.Index {
	return &syntax.Index{Pos: pos, Of: of, Key: constant(pos, value.Int(int64(index)))}
}

// truth is a condition that always, or never, holds.
func truth(pos syntax.Pos, holds bool) syntax.Cond {
	return compare(constant(pos, value.Bool(holds)), "=", constant(pos, value.Bool(true)))
}
