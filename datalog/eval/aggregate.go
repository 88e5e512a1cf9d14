package eval

import (
	"fmt"
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A total is an aggregate under way. Its rows come in no order, so those of `latest` are only gathered.
type total struct {
	summary
	candidates []posting
}

// add takes in some rows, all of which are unknown if there is a doubt.
func (t *total) add(r reducer, rows summary, doubt *Doubt) {
	for _, row := range rows.latest {
		t.candidates = append(t.candidates, posting{row.position, either(doubt, row.doubt)})
	}
	if doubt != nil && rows.count > 0 {
		rows = summary{doubt: doubt}
	}
	if r.op != ir.Latest {
		t.summary = r.merge(t.summary, rows)
	}
}

// amount compiles what an aggregate takes from a row, with a doubt if it cannot take that.
func (f *frame) amount(op ir.AggregateOp, pos syntax.Pos, target *ir.Expr) func(*machine) (value.Value, *Doubt) {
	amount, accepted := f.expr(target), op.Accepts()
	return func(m *machine) (value.Value, *Doubt) {
		v := amount(m)
		if accepted.Has(v.Kind()) || v.Kind() == value.KindUnknown {
			return v, doubtOf(pos, v)
		}
		return v, &Doubt{Pos: pos, Cause: fmt.Sprintf("%s is %s, but the aggregate needs %s", target.Label(), v.Kind(), accepted)}
	}
}

func (f *frame) aggregate(planned plan.Aggregate, rest func() step) step {
	at := reserve(&f.totals, 1)
	var bodies []step
	for i, body := range planned.Plans {
		last := func() step { return f.addRow(planned, planned.Targets[i], at) }
		if n := len(body) - 1; n >= 0 {
			if fold, folds := body[n].(plan.Fold); folds {
				body, last = body[:n], func() step { return f.addFold(fold, at) }
			}
		}
		bodies = append(bodies, f.body(body, last))
	}
	register, next := f.register(planned.Var), rest()
	return func(m *machine, doubt *Doubt) bool {
		t := &m.totals[at]
		t.summary, t.candidates = summary{}, t.candidates[:0]
		for _, body := range bodies {
			body(m, nil)
		}
		if len(t.candidates) > 1 {
			slices.SortFunc(t.candidates, newestFirst)
			t.candidates = reducer{history: m.history}.maximal(t.candidates)
		}
		for _, candidate := range t.candidates {
			t.doubt = either(t.doubt, candidate.doubt)
		}
		if t.doubt == nil && planned.Op == ir.Latest {
			for _, candidate := range t.candidates {
				m.spend(1)
				if m.registers[register] = m.entry(schema.NodeLog, int(candidate.position)); !next(m, doubt) {
					return false
				}
			}
			return true
		}
		m.registers[register] = t.result(planned.Op)
		return next(m, either(doubt, t.doubt))
	}
}

func (s summary) result(op ir.AggregateOp) value.Value {
	switch {
	case s.doubt != nil:
		return value.Unknown(s.doubt.Cause)
	case op == ir.Count || op == ir.Sum && s.count == 0:
		return value.Int(int64(s.count))
	}
	return s.amount
}

func (f *frame) addFold(fold plan.Fold, at int) step {
	return f.eachList(fold.Probe, func(m *machine, v *view, w window, s *store, row int, doubt *Doubt) bool {
		m.totals[at].add(v.reducer(m), s.postings[row].fold(m, v, w), doubt)
		return true
	})
}

func (f *frame) addRow(planned plan.Aggregate, target *ir.Expr, at int) step {
	amountOf, r := f.amount(planned.Op, planned.Pos, target), reducer{op: planned.Op, pos: planned.Pos}
	return func(m *machine, doubt *Doubt) bool {
		m.spend(1)
		t := &m.totals[at]
		amount, own := amountOf(m)
		if doubt = either(doubt, own); r.op != ir.Latest {
			t.add(r, summary{count: 1, amount: amount}, doubt)
		} else if position, found := m.position(schema.NodeLog, amount); found {
			t.candidates = append(t.candidates, posting{int32(position), doubt})
		} else {
			t.doubt = either(doubt, &Doubt{Pos: planned.Pos, Cause: target.Label() + " is not a node, so latest cannot place it"})
		}
		return true
	}
}
