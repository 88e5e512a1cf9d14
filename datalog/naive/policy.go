package naive

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A Policy is a random policy over the vocabulary that a History fills. It may fail to type-check.
type Policy struct{ rules []rule }

type rule struct {
	head string
	body group
}

// A group is a conjunction. The text of a condition has a %s for each group inside it.
type (
	group     []condition
	condition struct {
		text  string
		inner []group
	}
)

// Text writes the policy, with its rules and conditions shuffled if there is a source of randomness.
func (p Policy) Text(random *rand.Rand) string {
	var lines []string
	for _, rule := range p.rules {
		if len(rule.body) == 0 {
			lines = append(lines, rule.head+".")
		} else {
			lines = append(lines, rule.head+" :- "+rule.body.text(random)+".")
		}
	}
	return ".decl unset(text)\n" + strings.Join(shuffled(random, lines), "\n")
}

func (g group) text(random *rand.Rand) string {
	var texts []string
	for _, c := range g {
		var inner []any
		for _, nested := range c.inner {
			inner = append(inner, nested.text(random))
		}
		texts = append(texts, fmt.Sprintf(c.text, inner...))
	}
	return strings.Join(shuffled(random, texts), ", ")
}

func shuffled(random *rand.Rand, texts []string) []string {
	if random != nil {
		random.Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
	}
	return texts
}

// What a variable or a column is meant to hold.
type sort int

const (
	node sort = iota
	record
	number
	text
	tool
	sorts
)

type relation struct {
	name    string
	columns []sort
}

type generator struct {
	*rand.Rand
	relations []relation
	extra     []string // More sources with the columns of `result`.
	names     int
}

// A draft is a conjunction being written, and the variables that it can use.
type draft struct {
	*generator
	vars  [sorts][]string
	body  group
	depth int
}

// RandomPolicy makes a policy. It also draws on any extra sources, which have the columns of `result`.
func RandomPolicy(random *rand.Rand, extra ...string) Policy {
	g := &generator{Rand: random, extra: extra, relations: []relation{{"listed", []sort{text}}, {"limit", []sort{tool, number}}}}
	if g.IntN(4) == 0 {
		g.relations = slices.Insert(g.relations, 0, relation{"unset", []sort{text}})
	}
	policy := Policy{rules: []rule{{head: `listed("s")`}, {head: `listed("a")`}, {head: `limit("a", 2)`}, {head: `limit("b", 3)`}}}
	for i := range g.IntN(4) {
		policy.rules = append(policy.rules, g.helper(fmt.Sprint("r", i))...)
	}
	policy.rules = append(policy.rules, rule{"allow", group{{text: "call(_, _)"}}})
	for i := range 1 + g.IntN(3) {
		d := &draft{generator: g}
		if g.IntN(4) != 0 {
			d.add("call(%s, %s)", d.argument(tool), d.fresh(record))
		}
		d.fill(1 + g.IntN(4))
		reason := fmt.Sprintf(`"rule %d"`, i)
		if s := pick(g.Rand, []sort{node, number, text}); g.IntN(3) == 0 && (s != node || len(d.vars[node]) > 0) {
			reason = d.value(s)
		}
		policy.rules = append(policy.rules, rule{pick(g.Rand, []string{"deny", "deny", "ask", "warn"}) + "(" + reason + ")", d.body})
	}
	return policy
}

func (g *generator) helper(name string) (rules []rule) {
	self := relation{name: name}
	for range g.IntN(3) {
		self.columns = append(self.columns, pick(g.Rand, []sort{node, node, number, text, tool, record}))
	}
	finish := func(d *draft) {
		var head []string
		for _, s := range self.columns {
			for s < number && len(d.vars[s]) == 0 {
				d.entryAtom(d.fresh(node))
			}
			head = append(head, d.value(s))
		}
		rules = append(rules, rule{atom(name, head), d.body})
	}
	for range 1 + g.IntN(2) {
		d := &draft{generator: g}
		if g.IntN(6) == 0 {
			d.add("call(%s, %s)", d.argument(tool), d.fresh(record))
		}
		d.fill(1 + g.IntN(3))
		finish(d)
	}
	switch at := slices.Index(self.columns, node); {
	case g.IntN(8) == 0:
		self, rules = g.reachability(name)
	case at >= 0 && g.IntN(2) == 0:
		// The step of a recursion, from a node to those before or after it.
		d := &draft{generator: g}
		var from []string
		for _, s := range self.columns {
			from = append(from, d.fresh(s))
		}
		to := slices.Clone(from)
		to[at] = d.fresh(node)
		d.add("%s", atom(name, from))
		d.add(pick(g.Rand, []string{"parent(%s, %s)", "parent(%s, %s)", "parent(%[2]s, %[1]s)", "precedes(%[2]s, %[1]s)"}), to[at], from[at])
		d.fill(g.IntN(2))
		rules = append(rules, rule{atom(name, to), d.body})
	}
	g.relations = append(g.relations, self)
	return rules
}

// reachability is a closure over `parent`, or something that only looks like one.
func (g *generator) reachability(name string) (relation, []rule) {
	written := func(head string, conditions ...string) rule {
		r := rule{head: strings.ReplaceAll(head, "R", name)}
		for _, c := range conditions {
			r.body = append(r.body, condition{text: strings.ReplaceAll(c, "R", name)})
		}
		return r
	}
	edge := func(a, b string) string {
		return pick(g.Rand, []string{"parent(" + a + ", " + b + ")", "parent(" + b + ", " + a + ")"})
	}
	if g.IntN(2) == 0 {
		return relation{name, []sort{node}}, []rule{written("R(n)", "input(n)"), written("R(p)", "R(n)", edge("n", "p"))}
	}
	step := pick(g.Rand, [][]string{{"R(x, y)", edge("y", "z")}, {edge("x", "y"), "R(y, z)"}})
	return relation{name, []sort{node, node}}, []rule{written("R(x, y)", edge("x", "y")), written("R(x, z)", step...)}
}

func atom(name string, args []string) string {
	if len(args) == 0 {
		return name
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}
