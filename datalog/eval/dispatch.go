package eval

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A dispatcher picks the rules whose guards pass, so that rules about other tools cost nothing.
type dispatcher struct {
	always    []int32
	selectors []*selector
	gates     []*gate
	choice    int
}

// A selector is one column that guards test.
type selector struct {
	source *ir.Relation
	column int
	buffer int
	rules  map[string][]int32

	complete bool // Each list has the dispatcher's `always` in it.
}

// A gate is the rules that all start with one call, and so are skipped together if it has no rows.
type gate struct {
	invoke func(*machine) *result
	rules  []int32
}

func (u *unit) dispatcher(rules []*plan.Rule) *dispatcher {
	d := &dispatcher{choice: reserve(&u.choices, 1)}
	gates := map[*plan.Procedure]*gate{}
	for i, rule := range rules {
		guard := rule.Guard
		if call, gated := opening(rule.Body); gated && guard == nil {
			if gates[call.Procedure] == nil {
				gates[call.Procedure] = &gate{invoke: u.frame(nil).invoke(call)}
				d.gates = append(d.gates, gates[call.Procedure])
			}
			gates[call.Procedure].rules = append(gates[call.Procedure].rules, int32(i))
			continue
		}
		if guard == nil {
			d.always = append(d.always, int32(i))
			continue
		}
		at := slices.IndexFunc(d.selectors, func(s *selector) bool { return s.source == guard.Source && s.column == guard.Column })
		if at < 0 {
			at = len(d.selectors)
			d.selectors = append(d.selectors, &selector{
				source: guard.Source, column: guard.Column, buffer: reserve(&u.buffers, 1), rules: map[string][]int32{},
			})
		}
		for _, text := range slices.Compact(slices.Sorted(slices.Values(guard.Values))) {
			d.selectors[at].rules[text] = append(d.selectors[at].rules[text], int32(i))
		}
	}
	// With one selector, as is usual, the few rules that are always tried are merged into its lists now.
	const few = 32
	if len(d.selectors) == 1 && len(d.always) <= few {
		only := d.selectors[0]
		for text, rules := range only.rules {
			only.rules[text] = slices.Sorted(slices.Values(slices.Concat(rules, d.always)))
		}
		only.complete = true
	}
	return d
}

// opening is the call that a body cannot hold without a row of, if it starts with one that has no arguments.
func opening(body plan.Body) (call plan.Call, found bool) {
	if len(body) == 0 {
		return call, false
	}
	if exists, nested := body[0].(plan.Exists); nested && !exists.Negated && len(exists.Bodies) == 1 {
		return opening(exists.Bodies[0])
	}
	call, found = body[0].(plan.Call)
	return call, found && len(call.Args) == 0
}

// candidates lists rules in their order.
func (d *dispatcher) candidates(m *machine) []int32 {
	chosen := choice{rules: d.always, buffer: &m.choices[d.choice]}
	for _, s := range d.selectors {
		var cells []value.Value
		if s.source.Reads == ir.ReadsRequest {
			cells = m.requestRows(s.source.SourceIndex)
		} else {
			cells = m.entryRows(s.buffer, s.source.SourceIndex, m.here, 1<<s.column)
		}
		for i := s.column; i < len(cells); i += len(s.source.Columns) {
			if rules := s.rules[cells[i].Text()]; s.complete && i == s.column && rules != nil {
				chosen.rules = rules
			} else {
				chosen.add(rules)
			}
		}
	}
	for _, g := range d.gates {
		if r := g.invoke(m); r.outcome.holds || r.rows.len() > 0 {
			chosen.add(g.rules)
		}
	}
	if chosen.merged {
		slices.Sort(chosen.rules)
		*chosen.buffer = slices.Compact(chosen.rules)
		return *chosen.buffer
	}
	return chosen.rules
}

// A choice is one of the dispatcher's own lists, until a second has to be merged with it.
type choice struct {
	rules  []int32
	buffer *[]int32
	merged bool
}

func (c *choice) add(rules []int32) {
	switch {
	case len(rules) == 0:
	case len(c.rules) == 0:
		c.rules = rules
	case c.merged:
		c.rules = append(c.rules, rules...)
	default:
		c.rules, c.merged = append(append((*c.buffer)[:0], c.rules...), rules...), true
	}
}
