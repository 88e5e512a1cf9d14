package eval

import (
	"context"
	"fmt"
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// An Engine is a program's static rows and compiled outputs. It is immutable.
type Engine struct {
	program *ir.Program
	budget  int
	static  map[*ir.Relation]*table
	decide  *Root
}

// New derives the static relations and compiles the outputs.
func New(program *ir.Program, static []*plan.Fixpoint, outputs *plan.Procedure, config map[string][][]value.Value, budget int) (*Engine, error) {
	e := &Engine{program: program, budget: budget, static: map[*ir.Relation]*table{}}
	if err := e.configure(config); err != nil {
		return nil, err
	}
	for _, planned := range static {
		spent, err := e.deriveStatic(planned, budget)
		if err != nil {
			relation := planned.Stratum.Relations[0]
			return nil, syntax.Errorf(relation.Rules[len(relation.Rules)-1].Written.Pos, "%s has too many rows to derive: %v", relation.Name, err).
				WithHint("a recursion is derived in full, with no magic-set transform, so it needs a bound such as n < 100")
		}
		budget -= spent
	}
	e.decide = e.Compile(outputs)
	return e, nil
}

func (e *Engine) configure(config map[string][][]value.Value) error {
	for _, source := range e.program.Prelude.Sources {
		if source.Scope != schema.Configured {
			continue
		}
		rows := &table{width: len(source.Columns)}
		for _, row := range config[source.Name] {
			if len(row) != rows.width {
				return fmt.Errorf("%s has %d columns, not %d", source.Name, rows.width, len(row))
			}
			rows.insert(row, nil)
		}
		e.static[e.program.Relations[source.Name]] = rows
	}
	return nil
}

// deriveStatic does not charge for facts, which the size of a policy already bounds.
func (e *Engine) deriveStatic(planned *plan.Fixpoint, budget int) (spent int, err error) {
	if relation := planned.Stratum.Relations[0]; !planned.Stratum.Recursive {
		if facts, only := relation.Facts(); only {
			e.static[relation] = &table{width: len(relation.Columns)}
			for _, fact := range facts {
				e.static[relation].insert(fact, nil)
			}
			return 0, nil
		}
	}
	u := e.newUnit()
	stratum := u.fixpoint(planned)
	m := u.machine()
	defer m.catch(&err)
	m.ctx, m.history = context.Background(), noHistory{}
	m.begin(budget)
	stratum.derive(m)
	for relation, at := range stratum.results {
		e.static[relation] = &m.results[at].rows
	}
	return budget - m.budget, nil
}

// noHistory stands in while static rules run. Only `latest` consults it, to find that nothing is a node.
type noHistory struct{ schema.History }

func (noHistory) Len(schema.Log) int                      { return 0 }
func (noHistory) Position(schema.Log, string) (int, bool) { return 0, false }

// A Root is compiled code that a host runs: the outputs, or a query.
type Root struct {
	*unit
	planned  []*plan.Rule
	rules    []step
	outputs  []int // The output that each rule defines.
	params   int
	rows     int // The result that the rules fill.
	dispatch *dispatcher
}

// Compile compiles a query.
func (e *Engine) Compile(planned *plan.Procedure) *Root {
	u := e.newUnit()
	root := &Root{unit: u, planned: planned.Rules, rows: reserve(&u.results, 1), dispatch: u.dispatcher(planned.Rules)}
	var params map[*ir.Var]int
	root.params, params = u.params(planned)
	for _, rule := range planned.Rules {
		root.outputs = append(root.outputs, slices.Index(e.program.Outputs, rule.Relation))
		root.rules = append(root.rules, u.frame(params).rule(rule, func(m *machine, row []value.Value, doubt *Doubt) bool {
			i, changed := m.results[root.rows].rows.insert(row, doubt)
			return m.onRow == nil || !changed || doubt != nil || m.onRow(i)
		}))
	}
	u.finish()
	return root
}
