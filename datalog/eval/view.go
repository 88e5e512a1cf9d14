package eval

import (
	"context"
	"errors"

	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A view is a compiled plan.View.
type view struct {
	*plan.View
	number int // Its place in a binding's stores.
	fill   step
}

// A store is what one view holds for one history: its distinct rows, and the entries that gave each.
type store struct {
	owner    *binding
	rows     table
	postings []postings // One for each row.
	// For each row, the last entry to give it for certain, or -1. That one answers most probes, and in a
	// large view this spares them two waits for memory.
	newest []int32
	count  int
}

func (u *unit) view(planned *plan.View) *view {
	if compiled := u.viewByKey[planned.Key]; compiled != nil {
		return compiled
	}
	v := &view{View: planned, number: len(u.viewByKey)}
	u.viewByKey[planned.Key] = v
	if planned.Ambient != nil {
		u.ambient = planned.Ambient
	}
	f := u.frame(nil)
	v.fill = f.body(planned.Rule.Body, func() step {
		head := f.tuple(planned.Rule.Head)
		amountOf := func(*machine) (value.Value, *Doubt) { return value.Absent(), nil }
		if planned.Amount != nil {
			amountOf = f.amount(planned.Op, planned.Rule.Written.Pos, planned.Amount)
		}
		return func(m *machine, doubt *Doubt) bool {
			row := head.values(m)
			m.spendOn(row)
			amount, own := amountOf(m)
			v.add(m, row, amount, either(doubt, own))
			return true
		}
	})
	u.views = append(u.views, v)
	return v
}

func (v *view) add(m *machine, row []value.Value, amount value.Value, doubt *Doubt) {
	const bytesPerList, bytesPerPosting, bytesPerDoubt = 76, 24, 128
	for i, cell := range row {
		if cell.Kind() == value.KindAbsent && v.Keyed.Has(i) {
			return
		}
	}
	s := m.binding.stores[v.number]
	i, _ := s.rows.insert(row, nil)
	if i == len(s.postings) {
		s.postings, s.newest = append(s.postings, postings{}), append(s.newest, -1)
		s.owner.size += bytesPerList
	}
	if doubt == nil {
		s.newest[i] = int32(m.here)
	}
	p := &s.postings[i]
	if last := len(p.list) - 1; !v.Bag && v.Amount == nil && last >= 0 && int(p.list[last].position) == m.here {
		if doubt == nil {
			p.list[last].doubt = nil
		}
		return
	}
	p.list = append(p.list, posting{int32(m.here), doubt})
	s.count++
	s.owner.size += bytesPerPosting
	if v.Amount != nil {
		p.amounts = append(p.amounts, amount.Clone())
		s.owner.size += amount.Size()
	}
	if doubt != nil {
		s.owner.size += bytesPerDoubt
	}
}

// An indexer runs the views of one log on each entry.
type indexer struct {
	views    []*view
	dispatch *dispatcher
}

// finish is called once all of the unit's code is compiled.
func (u *unit) finish() {
	for log := range schema.LogCount {
		var rules []*plan.Rule
		for _, v := range u.views {
			if v.Log == log {
				u.indexers[log].views, rules = append(u.indexers[log].views, v), append(rules, v.Rule)
			}
		}
		u.indexers[log].dispatch = u.dispatcher(rules)
	}
}

// index runs the binding's own views on the entries that they have not seen. It stops only between
// entries, unless the history fails, and then the binding is spoilt.
func (b *binding) index(ctx context.Context, history schema.History, log schema.Log) (spoilt bool, err error) {
	const entriesPerPoll = 64
	m := b.unit.machine()
	defer b.unit.release(m)
	defer m.catch(&err)
	m.ctx, m.history, m.binding = context.Background(), history, b
	indexer := b.unit.indexers[log]
	for end := history.Len(log); b.indexed[log] < end; b.indexed[log]++ {
		if m.here = b.indexed[log]; m.here%entriesPerPoll == entriesPerPoll-1 && ctx.Err() != nil {
			return false, ctx.Err()
		}
		spoilt = true
		m.begin(b.unit.budget)
		for _, i := range indexer.dispatch.candidates(m) {
			if v := indexer.views[i]; b.stores[v.number].owner == b {
				v.index(m)
			}
		}
	}
	return false, nil
}

// A recursive view may hold this many rows for each node, and this many more. Past that its rows are
// taken to be multiplying, as they do when each node inherits every source before it.
const carriedPerNode, carriedSlack = 64, 100_000

// index adds one entry's rows. Where they are too costly, one unknown row stands for them, and so
// matters only to a check that reaches the entry.
func (v *view) index(m *machine) {
	err := ErrBudget
	if !v.Carried || m.binding.stores[v.number].count < carriedPerNode*m.here+carriedSlack {
		err = v.tryFill(m)
	}
	if err == nil {
		return
	}
	if !errors.Is(err, ErrBudget) {
		panic(abort{err})
	}
	unknown := value.Unknown("the work budget was spent on one message")
	row := make([]value.Value, len(v.Rule.Head))
	for i := range row {
		row[i] = unknown
	}
	v.add(m, row, unknown, doubtOf(v.Rule.Written.Pos, unknown))
}

func (v *view) tryFill(m *machine) (err error) {
	defer m.catch(&err)
	m.refill(m.binding.unit.budget)
	v.fill(m, nil)
	return nil
}

func (v *view) reducer(m *machine) reducer {
	return reducer{op: v.Op, pos: v.Rule.Written.Pos, history: m.history}
}
