package proof

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

func (p *Prover) explainAtom(step *Step, atom *syntax.Atom, known scope) {
	_, relation := p.relationOf(atom)
	if relation != nil && relation.Source != nil {
		step.Row = p.rowOf(atom, relation.Source, known)
	}
	for i, arg := range step.written().Args {
		if i > 0 || step.Row.Entry == "" {
			step.Values = p.appendValues(step.Values, arg, known)
		}
	}
	switch {
	case relation == nil:
	case relation.Source == nil:
		p.explainDerived(step, atom, relation, known)
	case step.Truth == False:
		p.nearestRow(step, atom, relation.Source, known)
	}
}

func (s *Step) written() *syntax.Atom { return s.Cond.(*syntax.Atom) }

// rowOf identifies the row that a condition on a source reads.
func (p *Prover) rowOf(atom *syntax.Atom, source *schema.Source, known scope) Origin {
	row := Origin{Source: source}
	if source.Scope.Logged() && source.Shape != schema.Precedes || source.Shape == schema.Inputs {
		id, _ := p.evaluate(atom.Args[0], known)
		row.Entry = id.Value.Text()
	}
	return row
}

// nearestRow reports what a source holds in place of the one column that does not match. It leaves
// alone a column that picks the kind of entry: any other kind would be beside the point.
func (p *Prover) nearestRow(step *Step, atom *syntax.Atom, source *schema.Source, known scope) {
	for i, column := range slices.Backward(source.Columns) {
		wanted, ready := p.evaluate(atom.Args[i], known)
		searches := source.Scope.Logged() && step.Row.Entry == ""
		if !ready || source.Shape != schema.Rows || source.Scope.Logged() && i == 0 || searches && column.Selects {
			continue
		}
		found := p.fresh(atom.Pos)
		parts := p.split(withArg(atom, i, found))
		if near := p.witness(parts, known); near.truth == True && !value.Equal(wanted.Value, near.scope[found.Name].Value) {
			step.Row = p.rowOf(parts[0].asked.(*syntax.Atom), source, near.scope)
			origin := step.Row
			origin.Field = column.Name
			step.Values = append(step.Values, Binding{Name: "its " + column.Name, Value: near.scope[found.Name].Value, Origin: origin})
			return
		}
	}
}

func (p *Prover) explainDerived(step *Step, atom *syntax.Atom, relation *datalog.Relation, known scope) {
	pattern := make([]Binding, len(atom.Args))
	for i, arg := range atom.Args {
		binding, ready := p.evaluate(arg, known)
		if ready && !isJSON(binding.Value) {
			if binding.Value.Kind() == value.KindAbsent {
				step.Note = binding.Name + " is absent, so it matches nothing"
			}
			return
		}
		pattern[i] = binding
	}
	for i, origin := range p.explainRow(step, relation, pattern) {
		if variable, ok := atom.Args[i].(*syntax.Var); ok {
			inherit(known, variable.Name, origin)
		}
	}
}

// explainRow puts under step the rule that derives a row, or those that come nearest. It returns the
// origins of the row's columns.
func (p *Prover) explainRow(step *Step, relation *datalog.Relation, pattern []Binding) []Origin {
	truth := step.Truth
	if truth == Untried || truth > False && slices.ContainsFunc(pattern, isHole) {
		truth = p.complete(relation, pattern)
	}
	key := keyOf(relation.Name, valuesOf(pattern), truth)
	origins, repeated := p.shown[key]
	switch {
	case repeated:
		step.Note = "explained elsewhere"
	case p.steps > maxSteps:
		step.Note = "not opened, to keep this short"
	case truth <= False:
		p.shown[key] = nil
		p.refute(step, relation, pattern)
	default:
		origins = p.derive(step, relation, pattern, truth)
		p.shown[key] = origins
	}
	return origins
}

func isHole(binding Binding) bool { return !isJSON(binding.Value) }

func valuesOf(pattern []Binding) []value.Value {
	row := make([]value.Value, len(pattern))
	for i, binding := range pattern {
		row[i] = binding.Value
	}
	return row
}

// complete fills a pattern's holes from the relation's best matching row.
func (p *Prover) complete(relation *datalog.Relation, pattern []Binding) Truth {
	atom, known, names := &syntax.Atom{Name: relation.Name}, scope{}, make([]string, len(pattern))
	for i, binding := range pattern {
		column := p.fresh(syntax.Pos{})
		atom.Args, names[i] = append(atom.Args, column), column.Name
		if !isHole(binding) {
			known[column.Name] = binding
		}
	}
	found := p.ask(atom, known, nil)
	for i, name := range names {
		pattern[i] = found.scope[name]
	}
	return found.truth
}

// derive shows the first rule that gives a row its truth.
func (p *Prover) derive(step *Step, relation *datalog.Relation, row []Binding, truth Truth) []Origin {
	if len(p.cycleOf(relation.Name)) > 0 {
		return p.deriveRecursively(step, relation, row, truth)
	}
	for _, rule := range relation.Rules {
		if b, ok := p.open(rule, row); ok {
			if whole, _ := p.satisfy(b); whole.truth >= truth {
				return p.conclude(step, whole)
			}
		}
	}
	return nil
}

// conclude puts a satisfied rule under step, and returns the origins of its head's columns.
func (p *Prover) conclude(step *Step, whole attempt) (origins []Origin) {
	step.Steps = append(step.Steps, p.explainRule(whole))
	for _, arg := range whole.rule.Head.Args {
		origins = append(origins, originOf(arg, whole.witness.scope))
	}
	return origins
}

// refute shows the rules that come nearest to deriving a false row.
func (p *Prover) refute(step *Step, relation *datalog.Relation, pattern []Binding) {
	if p.refuting[relation.Name] {
		return // The rules of a recursive relation would fail in the same way all the way down.
	}
	p.refuting[relation.Name] = true
	defer delete(p.refuting, relation.Name)

	var attempts []attempt
	for _, rule := range relation.Rules {
		if b, ok := p.open(rule, pattern); ok {
			attempts = append(attempts, p.nearest(b))
		}
	}
	slices.SortStableFunc(attempts, compareAttempts)
	if len(attempts) == 0 {
		step.Note = "no fact or rule matches"
	}
	for i, a := range attempts {
		if i == maxAttempts || a.aside && !attempts[0].aside {
			break
		}
		nearest := p.explainRule(a)
		if a.count(True) == len(a.parts) {
			nearest.Note = "its conditions hold, but a column of its head is absent"
		}
		step.Steps = append(step.Steps, nearest)
	}
}
