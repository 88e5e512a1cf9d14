package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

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
	root := s.engine.decide
	s.current = s.bindingFor(root.unit, request)
	m, err := s.start(ctx, s.current, request, root.budget)
	if err != nil {
		return dst, err
	}
	findings, err := root.findings(m, dst)
	if errors.Is(err, ErrBudget) && m.rule != nil {
		err = fmt.Errorf("%w, in the rule at %s", err, m.rule.Where())
	}
	root.release(m)
	if err != nil {
		return dst, err
	}
	return findings, nil
}

func (r *Root) findings(m *machine, dst []Finding) (findings []Finding, err error) {
	defer m.catch(&err)
	m.rule = nil
	rows, settled := &m.results[r.rows].rows, -1
	// The alternatives of one written rule are neighbours, and fill one table.
	for candidates := r.dispatch.candidates(m); len(candidates) > 0; {
		first := r.planned[candidates[0]]
		output := r.outputs[candidates[0]]
		m.rule = first.Written
		rows.reset(len(first.Head))
		for ; len(candidates) > 0 && r.planned[candidates[0]].Written == m.rule; candidates = candidates[1:] {
			if output != settled {
				r.rules[candidates[0]](m, nil)
			}
		}
		for i, doubt := range rows.doubts {
			finding := Finding{Output: output, Rule: m.rule, Doubt: doubt}
			if rows.width > 0 {
				finding.Values = slices.Clone(rows.row(i))
			} else if doubt == nil {
				settled = output
			}
			dst = append(dst, finding)
		}
	}
	return dst, nil
}

// Query runs a compiled query. It yields the true rows as they are found, and then the unknown ones.
func (s *State) Query(ctx context.Context, root *Root, request schema.Facts, params []value.Value, budget int,
	yield func(row []value.Value, doubt *Doubt) bool,
) (err error) {
	m, err := s.start(ctx, s.bindingFor(root.unit, request), request, budget)
	if err != nil {
		return err
	}
	defer root.release(m)
	defer m.catch(&err)
	rows := &m.results[root.rows].rows
	rows.reset(len(root.planned[0].Head))
	copy(m.registers[root.params:], params)
	m.onRow = func(i int) bool { return yield(rows.row(i), nil) }
	for _, i := range root.dispatch.candidates(m) {
		if !root.rules[i](m, nil) {
			return nil
		}
	}
	for i, doubt := range rows.doubts {
		if doubt != nil && !yield(rows.row(i), doubt) {
			break
		}
	}
	return nil
}
