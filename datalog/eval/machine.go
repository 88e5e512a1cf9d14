// Package eval runs plans. Each plan is compiled once into nested closures, which a machine then runs
// for one request or one log entry at a time.
//
// Logic has three values. A row that is false is never passed on. A row that is unknown is passed on with
// a *Doubt, which clings to whatever is derived from it; a true row has a nil one.
package eval

import (
	"context"
	"errors"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/posset"
)

// ErrBudget is the error for an evaluation that spent its work budget.
var ErrBudget = errors.New("the work budget is spent")

// A Doubt says why a row is unknown rather than true. Cause names the field and the kind of value found,
// and never a value from the history or the request.
type Doubt struct {
	Pos   syntax.Pos
	Cause string
}

func (d *Doubt) String() string { return d.Pos.Where() + ": " + d.Cause }

func either(a, b *Doubt) *Doubt {
	if a != nil {
		return a
	}
	return b
}

type (
	// A step runs the rest of a body for each of its rows, and returns false once told to stop.
	step func(m *machine, doubt *Doubt) (more bool)

	// A test binds nothing. It is false, true, or (true with a doubt) unknown.
	test func(m *machine) (holds bool, doubt *Doubt)

	expr func(m *machine) value.Value
)

// A machine is the working memory of one evaluation. Nothing is re-entered while it runs (recursion goes
// through tables), so the compiler gives every variable and step a fixed place here.
type machine struct {
	registers []value.Value
	buffers   [][]value.Value
	choices   [][]int32
	results   []result
	totals    []total
	requested []requestRows

	ctx     context.Context
	history schema.History
	request schema.Facts // Nil while indexing.
	binding *binding
	here    int // The position being indexed.

	// Whatever is remembered under an older epoch belongs to another request or entry.
	epoch    uint64
	scopes   [schema.ScopeCount]posset.Set
	hasScope [schema.ScopeCount]bool
	budget   int
	nextPoll int
	doubt    *Doubt         // The first doubtful way through the innermost Exists.
	rule     *syntax.Rule   // The outermost rule being run, for errors.
	onRow    func(int) bool // Told of each row of a query that is new or newly true.
}

type requestRows struct {
	epoch uint64
	cells []value.Value
}

// An abort unwinds the closures as a panic, so that no step has to check for errors.
type abort struct{ err error }

func (m *machine) catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case abort:
		*err = caught.err
	default:
		panic(caught)
	}
}

func (m *machine) begin(budget int) {
	m.epoch++
	m.hasScope = [schema.ScopeCount]bool{}
	m.refill(budget)
}

// How many steps pass between looks at the context.
const pollInterval = 2048

func (m *machine) refill(budget int) { m.budget, m.nextPoll = budget, max(budget-pollInterval, 0) }

func (m *machine) spend(steps int) {
	if m.budget -= steps; m.budget < m.nextPoll {
		m.poll()
	}
}

func (m *machine) poll() {
	if m.budget < 0 {
		panic(abort{ErrBudget})
	}
	if err := m.ctx.Err(); err != nil {
		panic(abort{err})
	}
	m.refill(m.budget)
}

// scope is the entries that a scope holds. While indexing, a rule sees what the node depends on.
func (m *machine) scope(scope schema.Scope) posset.Set {
	if !m.hasScope[scope] {
		if m.hasScope[scope] = true; m.request == nil {
			m.scopes[scope] = m.history.Ancestors(m.here)
		} else {
			m.scopes[scope] = m.request.Scope(scope)
		}
	}
	return m.scopes[scope]
}

func (m *machine) ambient(name string) value.Value {
	if m.request == nil {
		return m.binding.ambient[name]
	}
	return m.request.Ambient(name)
}

func (m *machine) requestRows(source int) []value.Value {
	rows := &m.requested[source]
	if rows.epoch != m.epoch {
		rows.epoch, rows.cells = m.epoch, m.request.AppendRows(rows.cells[:0], source)
	}
	return rows.cells
}

func (m *machine) entryRows(buffer, source, position int, wanted schema.Columns) []value.Value {
	cells, err := m.history.AppendRows(m.buffers[buffer][:0], source, position, wanted)
	if err != nil {
		panic(abort{err})
	}
	m.buffers[buffer] = cells
	return cells
}

func (m *machine) entry(log schema.Log, position int) value.Value {
	return value.Entry(m.history.ID(log, position), position)
}

// position finds the entry that a value names. A hint may come from the other log, so it is checked.
func (m *machine) position(log schema.Log, id value.Value) (int, bool) {
	if id.Kind() != value.KindString {
		return 0, false
	}
	if hint := id.PositionHint(); hint >= 0 && hint < m.history.Len(log) && m.history.ID(log, hint) == id.Text() {
		return hint, true
	}
	return m.history.Position(log, id.Text())
}

func (m *machine) positionIn(scope schema.Scope, id value.Value) (int, bool) {
	position, found := m.position(scope.Log(), id)
	return position, found && m.scope(scope).Has(position)
}
