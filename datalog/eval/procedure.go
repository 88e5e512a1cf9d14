package eval

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A procedure is a compiled plan.Procedure. With no columns it is a choice of tests; otherwise its rules
// fill the table that the caller has put in its result's sink.
type procedure struct {
	params   int // The first of their registers.
	result   int
	dispatch *dispatcher
	tests    []test
	rules    []step
}

// A result is what a call or a fixpoint derived. It holds until the epoch or the arguments change.
type result struct {
	epoch   uint64
	args    []value.Value
	outcome disjunction
	rows    table
	sink    *table

	delta, fresh []int32 // The rows that a fixpoint's last round, and this one, changed.
}

func (u *unit) procedure(planned *plan.Procedure, width int) *procedure {
	if compiled := u.procedures[planned]; compiled != nil {
		return compiled
	}
	p := &procedure{result: reserve(&u.results, 1), dispatch: u.dispatcher(planned.Rules)}
	u.procedures[planned] = p
	var params map[*ir.Var]int
	p.params, params = u.params(planned)
	for _, rule := range planned.Rules {
		if f := u.frame(params); width == 0 {
			p.tests = append(p.tests, f.holds(rule.Body))
		} else {
			p.rules = append(p.rules, f.rule(rule, func(m *machine, row []value.Value, doubt *Doubt) bool {
				m.results[p.result].sink.insert(row, doubt)
				return true
			}))
		}
	}
	return p
}

func (u *unit) params(planned *plan.Procedure) (first int, registers map[*ir.Var]int) {
	first, registers = reserve(&u.registers, len(planned.Params)), map[*ir.Var]int{}
	for i, param := range planned.Params {
		registers[param] = first + i
	}
	return first, registers
}

// rule compiles a rule to pass each of its rows to emit.
func (f *frame) rule(planned *plan.Rule, emit func(m *machine, row []value.Value, doubt *Doubt) bool) step {
	return f.body(planned.Body, func() step {
		head := f.tuple(planned.Head)
		return func(m *machine, doubt *Doubt) bool {
			row := head.values(m)
			m.spendOn(row)
			return emit(m, row, doubt)
		}
	})
}

// invoke compiles a call. Every caller of a procedure with no keys shares one result; a call with keys
// remembers its last, which keeps relations that use each other twice from costing an exponential.
func (f *frame) invoke(planned plan.Call) func(*machine) *result {
	p, keys, width := f.procedure(planned.Procedure, planned.Width), f.keys(planned.Args), planned.Width
	at := p.result
	if len(planned.Args) > 0 {
		at = reserve(&f.results, 1)
	}
	return func(m *machine) *result {
		r, args := &m.results[at], keys.sought.values(m)
		if r.epoch == m.epoch && slices.EqualFunc(r.args, args, value.Equal) {
			return r
		}
		r.epoch, r.args, r.outcome = 0, append(r.args[:0], args...), disjunction{}
		copy(m.registers[p.params:], args)
		if width > 0 {
			r.rows.reset(width)
			m.results[p.result].sink = &r.rows
		}
		for _, i := range p.dispatch.candidates(m) {
			if m.spend(1); width > 0 {
				p.rules[i](m, nil)
			} else if r.outcome.add(p.tests[i](m)) {
				break
			}
		}
		r.epoch = m.epoch
		return r
	}
}

func (f *frame) callTest(planned plan.Call) test {
	invoke := f.invoke(planned)
	return func(m *machine) (bool, *Doubt) {
		outcome := invoke(m).outcome
		return outcome.holds, outcome.doubt
	}
}

func (f *frame) call(planned plan.Call, rest func() step) step {
	invoke := f.invoke(planned)
	x := f.matcher(planned.Match, rest)
	return func(m *machine, doubt *Doubt) bool { return x.eachMatch(m, &invoke(m).rows, doubt) }
}
