package eval

import (
	"github.com/forebear-dev/forebear/datalog/plan"
)

// window compiles the entries that a probe looks at. There may be none.
func (f *frame) window(planned *plan.Probe) func(*machine) (window, bool) {
	scope := planned.Scope
	switch {
	case planned.At != nil:
		at := f.register(planned.At)
		return func(m *machine) (window, bool) {
			position, found := m.positionIn(scope, m.registers[at])
			return window{set: m.scope(scope), from: position, below: position + 1}, found
		}
	case planned.Before != nil:
		before := f.register(planned.Before)
		return func(m *machine) (window, bool) {
			position, found := m.positionIn(scope, m.registers[before])
			if !found {
				return window{}, false
			}
			return window{set: m.history.Ancestors(position), below: position}, true
		}
	}
	return func(m *machine) (window, bool) { return window{set: m.scope(scope), below: noLimit}, true }
}

// eachList compiles a loop over the view's rows that match a probe's keys.
func (f *frame) eachList(planned *plan.Probe, visit func(m *machine, v *view, w window, s *store, row int, doubt *Doubt) bool) step {
	v, keys, windowOf := f.view(planned.View), f.keys(planned.Keys), f.window(planned)
	return func(m *machine, doubt *Doubt) bool {
		s := m.binding.stores[v.number]
		if s.count == 0 {
			return true
		}
		w, open := windowOf(m)
		return !open || s.rows.match(keys, keys.soughtIn(m, &s.rows), true, func(i int, own *Doubt) bool {
			m.spend(1)
			return visit(m, v, w, s, i, either(doubt, own))
		})
	}
}

func (f *frame) probe(planned *plan.Probe, rest func() step) step {
	var (
		binds binder
		next  step
		loop  step
	)
	if planned.Entry == nil && !planned.Bag {
		loop = f.eachList(planned, func(m *machine, v *view, w window, s *store, row int, doubt *Doubt) bool {
			if !w.has(int(s.newest[row])) {
				holds, own := s.postings[row].any(m, v, w)
				if !holds {
					return true
				}
				doubt = either(doubt, own)
			}
			binds.bind(m, s.rows.row(row))
			return next(m, doubt)
		})
	} else {
		floor, entry := f.floor(planned.After), f.entryBinder(planned)
		loop = f.eachList(planned, func(m *machine, _ *view, w window, s *store, row int, doubt *Doubt) bool {
			binds.bind(m, s.rows.row(row))
			p := &s.postings[row]
			w.from = max(w.from, floor(m)+1)
			for i := p.end(w) - 1; i >= 0 && int(p.list[i].position) >= w.from; i-- {
				posting := p.list[i]
				if m.spend(1); w.set.Has(int(posting.position)) {
					if entry(m, int(posting.position)); !next(m, either(doubt, posting.doubt)) {
						return false
					}
				}
			}
			return true
		})
	}
	binds = f.binder(planned.Binds)
	next = rest()
	return loop
}

func (f *frame) entryBinder(planned *plan.Probe) func(m *machine, position int) {
	if planned.Entry == nil {
		return func(*machine, int) {}
	}
	log := planned.Scope.Log()
	register := f.register(planned.Entry)
	return func(m *machine, position int) { m.registers[register] = m.entry(log, position) }
}
