package eval

import (
	"fmt"
	"maps"
	"sync"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A unit is the code of one entry point, with the views that it reads and the machines that run it.
type unit struct {
	*Engine
	registers, buffers, choices, results, totals int

	views     []*view // Each comes after those that it reads at its own entry.
	viewByKey map[string]*view
	indexers  [schema.LogCount]indexer
	ambient   []string

	procedures map[*plan.Procedure]*procedure
	fixpoints  map[*plan.Fixpoint]*fixpoint
	machines   sync.Pool
}

func (e *Engine) newUnit() *unit {
	return &unit{
		Engine: e, viewByKey: map[string]*view{},
		procedures: map[*plan.Procedure]*procedure{}, fixpoints: map[*plan.Fixpoint]*fixpoint{},
	}
}

// reserve takes the next n places of one of a machine's arrays.
func reserve(count *int, n int) int {
	*count += n
	return *count - n
}

func (u *unit) machine() *machine {
	if m, ok := u.machines.Get().(*machine); ok {
		return m
	}
	return &machine{
		registers: make([]value.Value, u.registers),
		buffers:   make([][]value.Value, u.buffers),
		choices:   make([][]int32, u.choices),
		results:   make([]result, u.results),
		totals:    make([]total, u.totals),
		requested: make([]requestRows, len(u.program.Prelude.Sources)),
	}
}

func (u *unit) release(m *machine) {
	m.ctx, m.history, m.request, m.binding, m.onRow = nil, nil, nil, nil, nil
	u.machines.Put(m)
}

// A frame compiles one rule, and knows which register holds each of its values.
type frame struct {
	*unit
	variables map[*ir.Var]int
	computed  map[*ir.Expr]int // Expressions that a view worked out ahead.
}

func (u *unit) frame(params map[*ir.Var]int) *frame {
	f := &frame{unit: u, variables: map[*ir.Var]int{}, computed: map[*ir.Expr]int{}}
	maps.Copy(f.variables, params)
	return f
}

func (f *frame) register(v *ir.Var) int {
	register, known := f.variables[v]
	if !known {
		register = reserve(&f.registers, 1)
		f.variables[v] = register
	}
	return register
}

// body compiles steps in order, and only then whatever follows them, which may read what they bind.
func (f *frame) body(steps plan.Body, last func() step) step {
	if len(steps) == 0 {
		return last()
	}
	rest := func() step { return f.body(steps[1:], last) }
	holds := f.test(steps[0])
	if holds == nil {
		return f.loop(steps[0], rest)
	}
	next := rest()
	return func(m *machine, doubt *Doubt) bool {
		ok, own := holds(m)
		return !ok || next(m, either(doubt, own))
	}
}

// test compiles a step that binds nothing, and is nil for any other.
func (f *frame) test(planned plan.Step) test {
	switch planned := planned.(type) {
	case plan.Compute:
		return f.condition(planned.Literal)
	case plan.Exists:
		return f.exists(planned)
	case plan.Read:
		if planned.Once {
			return anyWay(f.read(planned, succeed))
		}
	case plan.Call:
		if planned.Width == 0 {
			return f.callTest(planned)
		}
	case *plan.Probe:
		if len(planned.Binds) == 0 && planned.Entry == nil && !planned.Bag {
			return anyWay(f.probe(planned, succeed))
		}
	}
	return nil
}

func (f *frame) loop(planned plan.Step, rest func() step) step {
	switch planned := planned.(type) {
	case plan.Compute:
		return f.define(planned.Literal, rest)
	case plan.Read:
		return f.read(planned, rest)
	case plan.ReadEntry:
		return f.readEntry(planned, rest)
	case plan.Call:
		return f.call(planned, rest)
	case *plan.Probe:
		return f.probe(planned, rest)
	case plan.Locate:
		return f.locate(planned, rest)
	case plan.Here:
		return f.here(planned, rest)
	case plan.Precede:
		return f.precede(planned, rest)
	case plan.Aggregate:
		return f.aggregate(planned, rest)
	}
	panic(fmt.Sprintf("eval: no code for a %T", planned))
}

// succeed ends the body of an anyWay: it stops at a true row, and keeps looking past an unknown one.
func succeed() step {
	return func(m *machine, doubt *Doubt) bool {
		m.doubt = either(m.doubt, doubt)
		return doubt != nil
	}
}

func anyWay(body step) test {
	return func(m *machine) (bool, *Doubt) {
		outer := m.doubt
		m.doubt = nil
		exhausted := body(m, nil)
		doubt := m.doubt
		if m.doubt = outer; !exhausted {
			return true, nil
		}
		return doubt != nil, doubt
	}
}

func (f *frame) holds(body plan.Body) test {
	if len(body) == 1 {
		if only := f.test(body[0]); only != nil {
			return only
		}
	}
	return anyWay(f.body(body, succeed))
}

func (f *frame) exists(planned plan.Exists) test {
	alternatives := make([]test, len(planned.Bodies))
	for i, body := range planned.Bodies {
		alternatives[i] = f.holds(body)
	}
	holds := alternatives[0]
	if len(alternatives) > 1 {
		holds = func(m *machine) (bool, *Doubt) {
			var outcome disjunction
			for _, alternative := range alternatives {
				if outcome.add(alternative(m)) {
					break
				}
			}
			return outcome.holds, outcome.doubt
		}
	}
	if !planned.Negated {
		return holds
	}
	return func(m *machine) (bool, *Doubt) {
		ok, doubt := holds(m)
		return !ok || doubt != nil, doubt
	}
}

// A disjunction is the `or` of the outcomes added to it.
type disjunction struct {
	holds bool
	doubt *Doubt
}

// add reports whether the disjunction is now true, so that the rest need not be tried.
func (d *disjunction) add(holds bool, doubt *Doubt) (settled bool) {
	if holds && (doubt == nil || !d.holds) {
		d.holds, d.doubt = true, doubt
	}
	return holds && doubt == nil
}
