package proof

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A true row of a recursive relation may have a witness that rests on the row itself, so any witness will
// not do. The search in this file goes backwards from the row, breadth first, and counts a row as proved
// only once all the premises of one of its instances are. Such a proof is well-founded and short.

const (
	maxInstances = 2_000_000 // The most that one search may hold.
	shownAtTop   = 2         // The steps shown at each end of a long recursion.
	shownAtFoot  = 2
)

type goalKey struct {
	relation, row string
	truth         Truth
}

func keyOf(relation string, row []value.Value, truth Truth) goalKey {
	var text []byte
	for _, column := range row {
		text = append(column.AppendJSON(append(text, byte(column.Kind()))), ',')
	}
	return goalKey{relation, string(text), truth}
}

// A goal is a row to prove.
type goal struct {
	relation string
	row      []value.Value
	proof    *instance
	height   int         // Of its proof.
	waiting  []*instance // Those that have it as a premise.
}

// An instance is a clause whose other conditions hold for some values. It proves its goal if its premises do.
type instance struct {
	goal     *goal
	clause   *clause
	values   []value.Value // For the columns of the clause's query.
	premises []*goal
	unproved int
}

type search struct {
	*Prover
	truth     Truth // The least that counts.
	clauses   map[string][]*clause
	queue     []*goal
	instances int
}

// deriveRecursively is derive for a relation that depends on itself.
func (p *Prover) deriveRecursively(step *Step, relation *datalog.Relation, row []Binding, truth Truth) []Origin {
	proved := p.prove(relation.Name, valuesOf(row), truth)
	if proved == nil {
		if truth == True {
			step.Note = "its derivation is too large to rebuild"
		}
		return nil
	}
	whole := step
	if p.recursion >= shownAtTop && proved.height > shownAtFoot+1 {
		for proved.height > shownAtFoot {
			step.Skipped = append(step.Skipped, proved.row)
			proved = slices.MaxFunc(proved.proof.premises, func(a, b *goal) int { return a.height - b.height })
		}
		row, whole = patternOf(proved.row), nil
	}
	p.recursion++
	defer func() { p.recursion-- }()
	a, ok := p.satisfy(proved.proof.body(row))
	if !ok {
		return nil
	}
	if origins := p.conclude(step, a); whole != nil {
		return origins
	}
	return nil
}

// body is the instance's clause, with the values that pick out its premises.
func (i *instance) body(row []Binding) body {
	known := scope{}
	for column, name := range i.clause.params {
		known[name] = row[column]
	}
	return body{i.clause.rule, i.clause.parts, known.with(i.clause.query, i.values)}
}

// prove finds a well-founded proof of a row, and remembers the proofs of the rows that it rests on.
func (p *Prover) prove(relation string, row []value.Value, truth Truth) *goal {
	if known := p.goals[keyOf(relation, row, truth)]; known != nil {
		return known
	}
	s := &search{Prover: p, truth: truth, clauses: map[string][]*clause{}}
	root := s.goal(relation, row)
	for len(s.queue) > 0 && root.proof == nil && s.instances < maxInstances && p.err == nil {
		next := s.queue[0]
		s.queue = s.queue[1:]
		s.expand(next, true)
	}
	for key, each := range p.goals {
		if each.proof == nil {
			delete(p.goals, key)
		}
	}
	if root.proof == nil {
		return nil
	}
	return root
}

// goal finds or makes the goal for a row. A new one tries the base clauses at once, which ends the search
// a whole level sooner.
func (s *search) goal(relation string, row []value.Value) *goal {
	key := keyOf(relation, row, s.truth)
	g := s.goals[key]
	if g == nil {
		g = &goal{relation: relation, row: row}
		s.goals[key] = g
		if s.expand(g, false); g.proof == nil {
			s.queue = append(s.queue, g)
		}
	}
	return g
}

// expand adds the instances of a goal's recursive clauses, or else of its base clauses.
func (s *search) expand(g *goal, recursive bool) {
	if s.clauses[g.relation] == nil {
		s.clauses[g.relation] = s.clausesOf(s.relations[g.relation])
	}
	for _, c := range s.clauses[g.relation] {
		if g.proof != nil || (len(c.premises) > 0) != recursive || !c.matches(g.row) {
			continue
		}
		var found []*instance
		s.run(c.query, g.row, func(row []value.Value, doubt *datalog.Doubt) bool {
			if doubt != nil && s.truth == True {
				return false
			}
			found = append(found, &instance{goal: g, clause: c, values: slices.Clone(row)})
			return recursive && len(found) < maxInstances
		})
		s.instances += len(found)
		for _, each := range found {
			if g.proof == nil {
				s.link(each)
			}
		}
	}
}

func (s *search) link(i *instance) {
	for _, atom := range i.clause.premises {
		row := make([]value.Value, len(atom.columns))
		for j, column := range atom.columns {
			row[j] = i.values[column]
		}
		premise := s.goal(atom.relation, row)
		i.premises = append(i.premises, premise)
		if premise.proof == nil {
			premise.waiting = append(premise.waiting, i)
			i.unproved++
		}
	}
	if i.unproved == 0 {
		settle(i)
	}
}

// settle proves an instance's goal, and then every goal that was waiting only for that.
func settle(first *instance) {
	for ready := []*instance{first}; len(ready) > 0; ready = ready[1:] {
		i := ready[0]
		if i.goal.proof != nil {
			continue
		}
		i.goal.proof, i.goal.height = i, 1
		for _, premise := range i.premises {
			i.goal.height = max(i.goal.height, premise.height+1)
		}
		for _, next := range i.goal.waiting {
			if next.unproved--; next.unproved == 0 {
				ready = append(ready, next)
			}
		}
		i.goal.waiting = nil
	}
}

// recurses reports whether a condition of a rule names a relation that depends on the rule's own.
func (p *Prover) recurses(rule *syntax.Rule, cond syntax.Cond) bool {
	cycle := p.cycleOf(rule.Head.Name)
	return slices.ContainsFunc(p.named(cond), func(name string) bool { return cycle[name] })
}

// cycleOf is the relations that a relation depends on and that depend on it. It is empty unless the
// relation is recursive.
func (p *Prover) cycleOf(name string) map[string]bool {
	if cycle, found := p.cycles[name]; found {
		return cycle
	}
	users := map[string][]string{}
	reach(name, func(user string) (used []string) {
		if relation := p.relations[user]; relation != nil {
			for _, rule := range relation.Rules {
				used = append(used, p.named(rule.Body)...)
			}
		}
		for _, each := range used {
			users[each] = append(users[each], user)
		}
		return used
	})
	p.cycles[name] = reach(name, func(used string) []string { return users[used] })
	return p.cycles[name]
}

// reach is what one or more steps lead to.
func reach(start string, step func(string) []string) map[string]bool {
	reached := map[string]bool{}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		for _, next := range step(queue[0]) {
			if !reached[next] {
				reached[next], queue = true, append(queue, next)
			}
		}
	}
	return reached
}

// named lists the relations that a condition names.
func (p *Prover) named(cond syntax.Cond) (names []string) {
	syntax.Walk(cond, func(node syntax.Node) bool {
		if atom, ok := node.(*syntax.Atom); ok && p.relations[atom.Name] != nil {
			names = append(names, atom.Name)
		}
		return true
	})
	return names
}
