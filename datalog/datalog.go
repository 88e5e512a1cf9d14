// Package datalog compiles and evaluates policies. It knows nothing of agents: a schema.Prelude names
// the relations and functions that the host supplies.
//
// A policy passes through syntax (text to tree), analysis (tree to the normal form of package ir), plan
// (what to index, and in which order to run the rest) and eval (plans to code, and the indexes).
package datalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/analysis"
	"github.com/forebear-dev/forebear/datalog/eval"
	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// DefaultBudget is the number of steps that one evaluation may take. A step is about one row looked at.
const DefaultBudget = 5_000_000

// ErrBudget is the error for an evaluation that spent its work budget.
var ErrBudget = eval.ErrBudget

type (
	// A Doubt says why a row is unknown rather than true.
	Doubt = eval.Doubt

	// A Finding is a row of one of the prelude's Outputs.
	Finding = eval.Finding

	// A Scan is a condition whose cost grows with the length of the history.
	Scan = plan.Scan
)

// Options are the settings of one compilation.
type Options struct {
	// Config has the rows of each Configured source, by name.
	Config map[string][][]value.Value
	// Budget is the number of steps that one evaluation may take. Zero means DefaultBudget.
	Budget int
}

// A Program is a compiled policy. It is immutable and safe for concurrent use.
type Program struct {
	checked *analysis.Analysis
	catalog *plan.Catalog
	engine  *eval.Engine
	scans   []Scan
	reads   map[string]bool
}

// Compile checks and plans a policy, given as all of its files: it does not follow imports. A fault in
// the policy is a *syntax.Error.
func Compile(files []*syntax.File, prelude *schema.Prelude, options Options) (*Program, error) {
	checked, err := analysis.Check(files, prelude)
	if err != nil {
		return nil, err
	}
	catalog := plan.NewCatalog(checked.Program)
	outputs := catalog.Outputs()
	engine, err := eval.New(checked.Program, catalog.Static(), outputs, options.Config, cmp.Or(options.Budget, DefaultBudget))
	if err != nil {
		return nil, err
	}
	p := &Program{checked: checked, catalog: catalog, engine: engine, scans: outputs.Scans, reads: map[string]bool{}}
	for _, output := range checked.Outputs {
		p.noteReads(output)
	}
	return p, nil
}

func (p *Program) noteReads(relation *ir.Relation) {
	if relation == nil || p.reads[relation.Name] {
		return
	}
	p.reads[relation.Name] = true
	for _, rule := range relation.Rules {
		for literal := range rule.Body.All() {
			p.noteReads(literal.Relation)
		}
	}
}

// Reads reports whether any Output depends on the named relation.
func (p *Program) Reads(relation string) bool { return p.reads[relation] }

// Scans lists the conditions that keep Decide from having a flat cost.
func (p *Program) Scans() []Scan { return p.scans }

// A Relation describes one relation that a program can name.
type Relation struct {
	Name   string
	Arity  int
	Kinds  []value.Kinds  // What each column can hold.
	Source *schema.Source // Nil unless the host supplies the relation.
	Rules  []*syntax.Rule // Its rules and facts.
}

// Relations lists every relation, by name.
func (p *Program) Relations() []Relation {
	var relations []Relation
	for _, name := range slices.Sorted(maps.Keys(p.checked.Relations)) {
		found := p.checked.Relations[name]
		relation := Relation{Name: name, Arity: len(found.Columns), Source: found.Source, Rules: found.Written}
		for _, column := range found.Columns {
			relation.Kinds = append(relation.Kinds, column.Kinds)
		}
		relations = append(relations, relation)
	}
	return relations
}

// A Goal is a question to ask of a Program.
type Goal struct {
	Cond syntax.Cond
	// Params are variables of Cond whose values are given to Query. They count as values from the trace.
	Params []string
	// Past is those of Params whose values come from the history, as a Query's Past says.
	Past []string
	// Columns are the variables to report. Nil means all that Cond binds, in order of appearance.
	Columns []string
	// Budget is as in Options.
	Budget int
}

// A Query is a planned Goal. It is immutable and safe for concurrent use.
type Query struct {
	Columns []string
	Past    schema.Columns // Those that may hold a value from the history.

	program *Program
	goal    Goal
	root    *eval.Root
}

// Prepare checks and plans a goal. A fault in it is a *syntax.Error.
func (p *Program) Prepare(goal Goal) (*Query, error) {
	checked, err := p.checked.Goal(goal.Cond, goal.Params, goal.Past, goal.Columns)
	if err != nil {
		return nil, err
	}
	return &Query{Columns: checked.Columns, Past: checked.Past, program: p, goal: goal, root: p.engine.Compile(p.catalog.Goal(checked))}, nil
}

// A State is what a Program has derived from one History. Dropping it changes no answer. It is not safe
// for concurrent use, and its History must not grow during a call.
type State struct {
	program *Program
	views   *eval.State
}

// NewState starts with nothing derived.
func (p *Program) NewState(history schema.History) *State {
	return &State{program: p, views: p.engine.NewState(history)}
}

// Index derives what it can from the entries added since the last call. Decide and Query catch up by
// themselves; calling Index after each append moves that work out of them.
func (s *State) Index(ctx context.Context) error { return s.views.Index(ctx) }

// Size estimates the bytes that s holds.
func (s *State) Size() int { return s.views.Size() }

// Decide appends the rows of every Output, in the order of the outputs and then of the rules. Two rules
// that derive one row each give a Finding, but an Output with no columns stops at its first true one.
func (s *State) Decide(ctx context.Context, request schema.Facts, dst []Finding) ([]Finding, error) {
	return s.views.Decide(ctx, request, dst)
}

// Query yields each distinct answer until yield returns false: the true ones as they are found, and then
// the unknown ones. A column may be Absent. The row is valid only during the call.
func (s *State) Query(ctx context.Context, query *Query, request schema.Facts, params []value.Value,
	yield func(row []value.Value, doubt *Doubt) bool,
) error {
	if query.program != s.program || len(params) != len(query.goal.Params) {
		return fmt.Errorf("the query belongs to another program, or does not take %d parameters", len(params))
	}
	return s.views.Query(ctx, query.root, request, params, cmp.Or(query.goal.Budget, DefaultBudget), yield)
}
