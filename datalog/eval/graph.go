package eval

import (
	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/posset"
)

func (f *frame) here(planned plan.Here, rest func() step) step {
	entry, next := f.register(planned.Entry), rest()
	return func(m *machine, doubt *Doubt) bool {
		m.registers[entry] = m.entry(planned.Log, m.here)
		return next(m, doubt)
	}
}

// floor compiles the position at or below which a step need not look: that of a node, or -1.
func (f *frame) floor(after *ir.Var) func(*machine) int {
	if after == nil {
		return func(*machine) int { return -1 }
	}
	node := f.register(after)
	return func(m *machine) int {
		if position, found := m.position(schema.NodeLog, m.registers[node]); found {
			return position
		}
		return -1
	}
}

// eachEntry binds a register to each entry of a set between two positions, newest first.
func (m *machine) eachEntry(log schema.Log, set posset.Set, above, below, register int, doubt *Doubt, next step) bool {
	for position := range set.Descending() {
		if position <= above {
			break
		}
		if m.spend(1); position < below {
			if m.registers[register] = m.entry(log, position); !next(m, doubt) {
				return false
			}
		}
	}
	return true
}

func (f *frame) locate(planned plan.Locate, rest func() step) step {
	scope, log := planned.Scope, planned.Scope.Log()
	entry, floor := f.register(planned.Entry), f.floor(planned.After)
	var named expr
	var equal comparison
	if key := planned.Key; key != nil {
		named, equal = f.expr(key.Value), comparison{key.Pos, key.Of, key.Value, key.Equality}
	} else if planned.Bound {
		named = f.expr(planned.Entry.Expr())
	}
	next := rest()
	return func(m *machine, doubt *Doubt) bool {
		if named != nil {
			id := named(m)
			if position, found := m.positionIn(scope, id); found {
				m.registers[entry] = m.entry(log, position)
				return next(m, doubt)
			}
			// Only an id that is unknown, or of a kind that clashes, might be any entry.
			_, own := equal.compare(value.String(""), id)
			if own == nil {
				return true
			}
			doubt = either(doubt, own)
		}
		return m.eachEntry(log, m.scope(scope), floor(m), noLimit, entry, doubt, next)
	}
}

func (f *frame) precede(planned plan.Precede, rest func() step) step {
	earlier, later, next := f.register(planned.Earlier), f.register(planned.Later), rest()
	return func(m *machine, doubt *Doubt) bool {
		last, found := m.positionIn(planned.Scope, m.registers[later])
		if !found {
			return true
		}
		if !planned.Bound {
			return m.eachEntry(schema.NodeLog, m.history.Ancestors(last), -1, last, earlier, doubt, next)
		}
		first, found := m.position(schema.NodeLog, m.registers[earlier])
		return !found || first >= last || !m.history.Ancestors(last).Has(first) || next(m, doubt)
	}
}
