// Package datalog compiles and evaluates policies.
package datalog

import (
	"context"
	"errors"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

var errNoEvaluator = errors.New("the evaluator is not built yet")

// ErrBudget is the error for an evaluation that spent its work budget.
var ErrBudget = errors.New("the work budget is spent")

// Options are the settings of one compilation.
type Options struct {
	// Config has the rows of each Configured source, by name.
	Config map[string][][]value.Value
	// Budget is the number of steps that one evaluation may take. Zero means DefaultBudget.
	Budget int
}

// A Program is a compiled policy. It is immutable and safe for concurrent use.
type Program struct{}

// Compile checks and plans a policy, given as all of its files: it does not follow imports. A fault in
// the policy is a *syntax.Error.
func Compile(files []*syntax.File, prelude *schema.Prelude, options Options) (*Program, error) {
	return nil, errNoEvaluator
}

// Reads reports whether any Output depends on the named source.
func (p *Program) Reads(source string) bool { return false }

// A Relation describes one relation that a program can name.
type Relation struct {
	Name   string
	Arity  int
	Kinds  []value.Kinds  // What each column can hold.
	Source *schema.Source // Nil unless the host supplies the relation.
	Rules  []*syntax.Rule // Its rules and facts.
}

// Relations lists every relation, by name.
func (p *Program) Relations() []Relation { return nil }

// A Scan is a condition whose cost grows with the length of the history.
type Scan struct {
	Rule *syntax.Rule
	Pos  syntax.Pos
	Why  string
}

// Scans lists the conditions that keep Decide from having a flat cost.
func (p *Program) Scans() []Scan { return nil }

// A State is what a Program has derived from one History. Dropping it changes no answer. It is not safe
// for concurrent use, and its History must not grow during a call.
type State struct{}

// NewState starts with nothing derived.
func (p *Program) NewState(history schema.History) *State { return nil }

// Index derives what it can from the entries added since the last call. Decide and Query catch up by
// themselves; calling Index after each append moves that work out of them.
func (s *State) Index(ctx context.Context) error { return errNoEvaluator }

// Size estimates the bytes that s holds.
func (s *State) Size() int { return 0 }

// A Doubt says why a row is unknown rather than true. Its String names the place, the field and the kind
// of value found, and never a value from the history or the request.
type Doubt struct {
	Pos   syntax.Pos
	Cause string
}

func (d *Doubt) String() string { return d.Cause }

// A Finding is a row of one of the prelude's Outputs.
type Finding struct {
	Output int           // An index into Prelude.Outputs.
	Values []value.Value // Read-only.
	Rule   *syntax.Rule
	Doubt  *Doubt // Nil if the row is true.
}

// Decide appends the rows of every Output, in the order of the outputs and then of the rules. Two rules
// that derive one row each give a Finding, but an Output with no columns stops at its first true one.
func (s *State) Decide(ctx context.Context, request schema.Facts, dst []Finding) ([]Finding, error) {
	return nil, errNoEvaluator
}

// A Goal is a question to ask of a Program.
type Goal struct {
	Cond syntax.Cond
	// Params are variables of Cond whose values are given to Query. They count as values from the trace.
	Params []string
	// Columns are the variables to report. Nil means all that Cond binds, in order of appearance.
	Columns []string
	// Budget is as in Options.
	Budget int
}

// A Query is a planned Goal. It is immutable and safe for concurrent use.
type Query struct {
	Columns []string
}

// Prepare checks and plans a goal. A fault in it is a *syntax.Error.
func (p *Program) Prepare(goal Goal) (*Query, error) { return nil, errNoEvaluator }

// Query yields each distinct answer until yield returns false: the true ones as they are found, newest
// entries first, and then the unknown ones. The row is valid only during the call.
func (s *State) Query(ctx context.Context, query *Query, request schema.Facts, params []value.Value,
	yield func(row []value.Value, doubt *Doubt) bool,
) error {
	return errNoEvaluator
}
