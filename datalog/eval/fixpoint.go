package eval

import (
	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A fixpoint is a compiled plan.Fixpoint. A row that turns from unknown to true counts as new again.
type fixpoint struct {
	done          int // The result whose epoch says that the stratum is complete.
	results       map[*ir.Relation]int
	seeds, rounds []step
	compiling     bool
}

func (u *unit) fixpoint(planned *plan.Fixpoint) *fixpoint {
	if compiled := u.fixpoints[planned]; compiled != nil {
		return compiled
	}
	x := &fixpoint{done: reserve(&u.results, 1), results: map[*ir.Relation]int{}, compiling: true}
	u.fixpoints[planned] = x
	for _, relation := range planned.Stratum.Relations {
		x.results[relation] = reserve(&u.results, 1)
	}
	compile := func(rules []*plan.Rule) (steps []step) {
		for _, rule := range rules {
			at := x.results[rule.Relation]
			steps = append(steps, u.frame(nil).rule(rule, func(m *machine, row []value.Value, doubt *Doubt) bool {
				// Keeping a row costs more than looking at one, and the budget is what bounds memory.
				const stepsPerRow = 4
				r := &m.results[at]
				if i, changed := r.rows.insert(row, doubt); changed {
					r.fresh = append(r.fresh, int32(i))
					m.spend(stepsPerRow)
				}
				return true
			}))
		}
		return steps
	}
	x.seeds, x.rounds = compile(planned.Seeds), compile(planned.Rounds)
	x.compiling = false
	return x
}

func (x *fixpoint) derive(m *machine) {
	if m.results[x.done].epoch == m.epoch {
		return
	}
	var results []*result
	for relation, at := range x.results {
		r := &m.results[at]
		r.rows.reset(len(relation.Columns))
		r.fresh, results = r.fresh[:0], append(results, r)
	}
	for rules, grew := x.seeds, true; grew; rules = x.rounds {
		m.spend(len(rules) / 8)
		for _, rule := range rules {
			rule(m, nil)
		}
		grew = false
		for _, r := range results {
			r.delta, r.fresh = r.fresh, r.delta[:0]
			grew = grew || len(r.delta) > 0
		}
	}
	m.results[x.done].epoch = m.epoch
}

func (f *frame) readFixpoint(planned plan.Read, rest func() step) step {
	stratum := f.fixpoint(planned.Fixpoint)
	at, own := stratum.results[planned.Relation], stratum.compiling
	x := f.matcher(planned.Match, rest)
	if !planned.Delta {
		return func(m *machine, doubt *Doubt) bool {
			if !own {
				stratum.derive(m)
			}
			return x.eachMatch(m, &m.results[at].rows, doubt)
		}
	}
	return func(m *machine, doubt *Doubt) bool {
		r, sought := &m.results[at], x.sought.values(m)
		for _, i := range r.delta {
			row := r.rows.row(int(i))
			if holds, own := x.compare(row, sought); holds && !x.accept(m, row, either(doubt, either(own, r.rows.doubts[i]))) {
				return false
			}
		}
		return true
	}
}
