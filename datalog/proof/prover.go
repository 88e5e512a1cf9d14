package proof

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// The limits that keep a proof short enough to read.
const (
	maxSteps    = 300 // Past this many, relations are named but not opened.
	maxAttempts = 3   // The nearest rules shown for a false row.
	maxSamples  = 3   // The rows shown for a count or a sum.
)

// A Prover explains the rows of one request. It is not safe for concurrent use.
type Prover struct {
	// Weaker names, for a source, a twin with the same columns and more rows. It is used to find Lookalikes.
	Weaker map[string]string

	ctx     context.Context
	program *datalog.Program
	state   *datalog.State
	facts   schema.Facts

	relations map[string]*datalog.Relation
	cycles    map[string]map[string]bool // By relation: those that it depends on and that depend on it.
	goals     map[goalKey]*goal
	names     int // How many variables it has made up.

	// err is the first failure. After it every query is empty, so the walk winds down by itself.
	err error

	// These describe the explanation in progress.
	steps     int
	shown     map[goalKey][]Origin // The rows explained so far, with the origins of their columns.
	refuting  map[string]bool
	recursion int
}

// New makes a Prover that stops when ctx ends.
func New(ctx context.Context, program *datalog.Program, state *datalog.State, facts schema.Facts) *Prover {
	p := &Prover{
		ctx: ctx, program: program, state: state, facts: facts,
		relations: map[string]*datalog.Relation{}, cycles: map[string]map[string]bool{}, goals: map[goalKey]*goal{},
	}
	for _, relation := range program.Relations() {
		p.relations[relation.Name] = &relation
	}
	return p
}

// Rule explains what one rule makes of a row. An Absent or Unknown column stands for any value. The
// step is nil if the rule's head cannot match the row.
func (p *Prover) Rule(rule *syntax.Rule, row []value.Value) (*Step, error) {
	p.begin()
	body, ok := p.open(rule, patternOf(row))
	if !ok {
		return nil, nil
	}
	step := p.explainRule(p.attempt(body))
	return step, p.err
}

// Relation explains a row of a derived relation, in which an Absent or Unknown column stands for any
// value. It gives the rule that derives the row or, if none does, the ones that come nearest.
func (p *Prover) Relation(name string, row []value.Value) ([]*Step, error) {
	p.begin()
	var step Step
	if relation := p.relations[name]; relation != nil && relation.Source == nil {
		p.explainRow(&step, relation, patternOf(row))
	}
	return step.Steps, p.err
}

func (p *Prover) begin() {
	p.steps, p.shown, p.refuting = 0, map[goalKey][]Origin{}, map[string]bool{}
}

func patternOf(row []value.Value) []Binding {
	pattern := make([]Binding, len(row))
	for i, column := range row {
		if isJSON(column) {
			pattern[i].Value = column
		}
	}
	return pattern
}

func isJSON(v value.Value) bool { return value.JSON.Has(v.Kind()) }

// A scope has the variables whose values are settled.
type scope map[string]Binding

// with is s and one row more.
func (s scope) with(query *datalog.Query, row []value.Value) scope {
	wider := s.clone()
	for i, name := range query.Columns {
		if _, settled := wider[name]; !settled {
			wider[name] = Binding{Value: row[i], past: query.Past.Has(i)}
		}
	}
	return wider
}

// clone can be added to even if s is nil, unlike the result of maps.Clone.
func (s scope) clone() scope {
	same := make(scope, len(s))
	maps.Copy(same, s)
	return same
}

// An answer is the best row of a query.
type answer struct {
	truth Truth
	doubt string
	scope scope // The scope that was given, with the row's columns if there is a row.
}

// prepare plans a condition, with the variables that it shares with known as parameters.
func (p *Prover) prepare(cond syntax.Cond, known scope, columns []string) (*datalog.Query, []value.Value, error) {
	goal := datalog.Goal{Cond: cond, Columns: columns}
	var params []value.Value
	for _, name := range variables(cond) {
		if binding, settled := known[name]; settled {
			goal.Params, params = append(goal.Params, name), append(params, binding.Value)
			if binding.past {
				goal.Past = append(goal.Past, name)
			}
		}
	}
	query, err := p.program.Prepare(goal)
	if err == nil && columns == nil {
		// The evaluator leaves out names such as _x, but they join conditions like any other.
		hidden := slices.DeleteFunc(unsettled(boundByAtoms(cond), known), func(name string) bool { return slices.Contains(query.Columns, name) })
		if len(hidden) > 0 {
			goal.Columns = slices.Concat(query.Columns, hidden)
			query, err = p.program.Prepare(goal)
		}
	}
	return query, params, err
}

func (p *Prover) run(query *datalog.Query, params []value.Value, yield func([]value.Value, *datalog.Doubt) bool) {
	// A short query never looks at the context, and a search may run a million of them.
	if p.err = cmp.Or(p.err, p.ctx.Err()); p.err == nil {
		p.err = p.state.Query(p.ctx, query, p.facts, params, yield)
	}
}

// answers gives the first few rows of a condition: true ones if it has any. Nil columns means all. The
// second result is false if the condition uses a variable that has no value yet.
func (p *Prover) answers(cond syntax.Cond, known scope, columns []string, limit int) ([]answer, bool) {
	query, params, err := p.prepare(cond, known, columns)
	if err != nil {
		return nil, false
	}
	var found []answer
	p.run(query, params, func(row []value.Value, doubt *datalog.Doubt) bool {
		next := answer{truth: True, scope: known.with(query, row)}
		if doubt != nil {
			next.truth, next.doubt = Unknown, doubt.Cause
		}
		found = append(found, next)
		return len(found) < limit
	})
	return found, true
}

func (p *Prover) ask(cond syntax.Cond, known scope, columns []string) answer {
	found, ready := p.answers(cond, known, columns, 1)
	switch {
	case !ready:
		return answer{truth: Untried, scope: known}
	case len(found) == 0:
		return answer{truth: False, scope: known}
	}
	return found[0]
}

// witness finds one row of a conjunction. It settles the entries first and only then their fields, since
// the evaluator copies every column that it is asked for into an index of the whole history, but reads a
// given entry directly.
func (p *Prover) witness(parts []part, known scope) answer {
	if len(parts) == 0 {
		return answer{truth: True, scope: known}
	}
	cond := conjunction(parts)
	if ids := p.entryVariables(parts, known); len(ids) > 0 {
		entries := p.ask(cond, known, ids)
		if entries.truth <= False {
			return entries
		}
		known = entries.scope
	}
	return p.ask(cond, known, nil)
}

// entryVariables lists the unsettled variables that stand for the entries of logged sources.
func (p *Prover) entryVariables(parts []part, known scope) []string {
	ids := []string{}
	for _, part := range parts {
		atom, source := p.sourceOf(part.asked)
		if source == nil || !source.Scope.Logged() {
			continue
		}
		if id, ok := atom.Args[0].(*syntax.Var); ok && !slices.Contains(ids, id.Name) {
			if _, settled := known[id.Name]; !settled {
				ids = append(ids, id.Name)
			}
		}
	}
	return ids
}

// sourceOf is the source that a condition reads, if it is an atom of one.
func (p *Prover) sourceOf(cond syntax.Cond) (*syntax.Atom, *schema.Source) {
	if atom, relation := p.relationOf(cond); relation != nil {
		return atom, relation.Source
	}
	return nil, nil
}

// relationOf is the relation that a condition reads, if it is an atom and not a function.
func (p *Prover) relationOf(cond syntax.Cond) (*syntax.Atom, *datalog.Relation) {
	atom, ok := cond.(*syntax.Atom)
	if !ok {
		return nil, nil
	}
	if relation := p.relations[atom.Name]; relation != nil && relation.Arity == len(atom.Args) {
		return atom, relation
	}
	return atom, nil
}

// evaluate gives an expression's value. The second result is false if one of its variables has none.
func (p *Prover) evaluate(expr syntax.Expr, known scope) (Binding, bool) {
	result := Binding{Name: Brief(expr), Expr: expr, Origin: originOf(expr, known)}
	switch expr := expr.(type) {
	case *syntax.Const:
		result.Value = expr.Value
		return result, true
	case *syntax.Var:
		binding, settled := known[expr.Name]
		result.Value, result.past = binding.Value, binding.past
		return result, settled
	}
	name := p.fresh(expr.Position())
	found := p.ask(equal(name, expr), known, []string{name.Name})
	result.Value, result.past = found.scope[name.Name].Value, found.scope[name.Name].past
	if found.truth == Unknown && !isJSON(result.Value) {
		result.Value = value.Unknown(found.doubt)
	}
	return result, found.truth != Untried
}

// originOf follows a chain of fields back to the variable that it starts from.
func originOf(expr syntax.Expr, known scope) Origin {
	switch expr := expr.(type) {
	case *syntax.Var:
		return known[expr.Name].Origin
	case *syntax.Index:
		origin := originOf(expr.Of, known)
		key := expr.Key
		if name, ok := key.(*syntax.Var); ok && isJSON(known[name.Name].Value) {
			key = &syntax.Const{Value: known[name.Name].Value}
		}
		if origin.Source != nil {
			origin.Field += syntax.Print(&syntax.Index{Of: &syntax.Var{}, Key: key})
		}
		return origin
	}
	return Origin{}
}
