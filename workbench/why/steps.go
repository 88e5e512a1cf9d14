package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/term"
)

const maxSummary = 4

// present turns a step of the proof into text.
func (e *explainer) present(step *proof.Step) Step {
	shown := Step{
		Truth: step.Truth.String(), IsRule: step.Cond == nil, Text: textOf(step), Place: e.placeOf(step),
		Node: nodeOf(step.Row), Note: step.Note,
	}
	if len(step.Skipped) > 0 {
		shown.Note = term.Count(len(step.Skipped), "more step") + " like this one, down to:"
	}
	for _, binding := range step.Values {
		shown.Values = append(shown.Values, Value{term.Clip(binding.Name, maxValueWidth), show(binding.Value)})
	}
	for _, inner := range step.Steps {
		shown.Steps = append(shown.Steps, e.present(inner))
	}
	return shown
}

func textOf(step *proof.Step) string {
	if step.Cond == nil {
		return term.Clip(proof.Brief(step.Rule.Head), 2*maxValueWidth)
	}
	return term.Clip(proof.Brief(step.Cond), 2*maxValueWidth)
}

func (e *explainer) placeOf(step *proof.Step) Place {
	pos := step.Rule.Pos
	if step.Cond != nil && step.Cond.Position().Source != nil {
		pos = step.Cond.Position()
	}
	if e.DiskPaths {
		return Place{e.Policy.Source().Path(pos.File()), pos.Line}
	}
	return Place{pos.File(), pos.Line}
}

// nodeOf is the node that a value was read from, or "" for the request, a grant or the policy.
func nodeOf(origin proof.Origin) string {
	if origin.Source == nil || origin.Source.Scope == schema.Ledger {
		return ""
	}
	return origin.Entry
}

func show(v value.Value) string {
	switch v.Kind() {
	case value.KindAbsent:
		return "absent"
	case value.KindUnknown:
		return "unknown"
	}
	return term.Clip(v.String(), maxValueWidth)
}

// summarise says in words what the nearest misses of a proof lacked.
func (e *explainer) summarise(steps []*proof.Step) (sentences []string) {
	add := func(sentence string) {
		if len(sentences) < maxSummary && !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
	}
	var visit func(step *proof.Step)
	visit = func(step *proof.Step) {
		for _, sentence := range e.matchedWords(step) {
			add(sentence)
		}
		for _, lookalike := range step.Lookalikes {
			if lookalike.Wanted != "" {
				add(e.name(lookalike.Entry) + " would match, but it failed")
			} else {
				add(e.name(lookalike.Entry) + " would match, but this call does not depend on it")
			}
		}
		// A negation fails because something holds, so nothing under it is a miss of this rule.
		if step.Truth == proof.False && step.Cond != nil && (len(step.Steps) == 0 || negated(step)) {
			add(e.miss(step))
			return
		}
		for _, inner := range step.Steps {
			if len(step.Lookalikes) == 0 {
				visit(inner)
			}
		}
	}
	for _, step := range steps {
		visit(step)
	}
	return sentences
}

// miss describes a failed condition by the values that it met.
func (e *explainer) miss(step *proof.Step) string {
	if source := step.Row.Source; source != nil && source.Shape == schema.Precedes && len(step.Values) == 2 && !negated(step) {
		return e.name(step.Values[1].Value.Text()) + " does not depend on " + e.name(step.Values[0].Value.Text())
	}
	facts, owners := e.facts(step.Values)
	compare, _ := step.Cond.(*syntax.Compare)
	switch {
	case compare != nil && compare.Op == "=" && owners == 2:
		return strings.Join(facts, "; ")
	case len(facts) > 0:
		return textOf(step) + " is false: " + strings.Join(facts, "; ")
	case step.Row.Source != nil && step.Row.Source.Scope == schema.Ancestry && !negated(step):
		return "nothing that this call depends on matches " + textOf(step)
	}
	return textOf(step) + " is false"
}

// facts puts values into words, one phrase for each thing that they were read from, and counts those
// things. What was on record comes before what is asked for.
func (e *explainer) facts(values []proof.Binding) (facts []string, owners int) {
	var names, computed []string
	fields := map[string][]string{}
	for _, binding := range values {
		if binding.Origin.Source == nil {
			computed = append(computed, term.Clip(binding.Name, maxValueWidth)+" is "+show(binding.Value))
			continue
		}
		owner, field := e.owner(binding.Origin), term.Clip(binding.Origin.Field, maxValueWidth)
		switch {
		case fields[owner] != nil:
		case binding.Origin.Entry != "":
			names = slices.Insert(names, 0, owner)
		default:
			names = append(names, owner)
		}
		if binding.Value.Kind() == value.KindAbsent {
			fields[owner] = append(fields[owner], "no "+field)
		} else {
			fields[owner] = append(fields[owner], field+" "+show(binding.Value))
		}
	}
	for _, owner := range names {
		facts = append(facts, owner+" has "+strings.Join(fields[owner], " and "))
	}
	return append(facts, computed...), len(names)
}

func negated(step *proof.Step) bool {
	_, not := step.Cond.(*syntax.Not)
	return not
}

// owner names what a value was read from.
func (e *explainer) owner(origin proof.Origin) string {
	switch {
	case origin.Source.Scope == schema.Ledger:
		return "an earlier grant"
	case origin.Entry != "":
		return e.name(origin.Entry)
	case origin.Source.Name == "call" || origin.Source.Name == "http":
		return "this call"
	}
	return origin.Source.Name
}

// name is a node's id and what it is: "m3 (approve)" or "m1 (user)".
func (e *explainer) name(id string) string {
	node, err := e.Node(id)
	if err != nil {
		return id
	}
	if node.Tool != "" {
		return fmt.Sprintf("%s (%s)", id, node.Tool)
	}
	return fmt.Sprintf("%s (%s)", id, node.Role)
}
