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
	choice    int
}

// A selector is one column that guards test.
type selector struct {
	source *ir.Relation
	column int
	buffer int
	rules  map[string][]int32
}

func (u *unit) dispatcher(rules []*plan.Rule) *dispatcher {
	d := &dispatcher{choice: reserve(&u.choices, 1)}
	for i, rule := range rules {
		guard := rule.Guard
		if guard == nil {
			d.always = append(d.always, int32(i))
			continue
		}
		at := slices.IndexFunc(d.selectors, func(s *selector) bool { return s.source == guard.Source && s.column == guard.Column })
		if at < 0 {
			at = len(d.selectors)
			d.selectors = append(d.selectors, &selector{guard.Source, guard.Column, reserve(&u.buffers, 1), map[string][]int32{}})
		}
		for _, text := range slices.Compact(slices.Sorted(slices.Values(guard.Values))) {
			d.selectors[at].rules[text] = append(d.selectors[at].rules[text], int32(i))
		}
	}
	return d
}

// candidates lists rules in their order.
func (d *dispatcher) candidates(m *machine) []int32 {
	chosen, merged := d.always, false
	for _, s := range d.selectors {
		var cells []value.Value
		if s.source.Reads == ir.ReadsRequest {
			cells = m.requestRows(s.source.SourceIndex)
		} else {
			cells = m.entryRows(s.buffer, s.source.SourceIndex, m.here, 1<<s.column)
		}
		for i := s.column; i < len(cells); i += len(s.source.Columns) {
			switch rules := s.rules[cells[i].Text()]; {
			case len(rules) == 0:
			case len(chosen) == 0:
				chosen = rules
			case merged:
				chosen = append(chosen, rules...)
			default:
				chosen, merged = append(append(m.choices[d.choice][:0], chosen...), rules...), true
			}
		}
	}
	if merged {
		slices.Sort(chosen)
		chosen = slices.Compact(chosen)
		m.choices[d.choice] = chosen
	}
	return chosen
}
