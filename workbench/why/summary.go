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
	"github.com/forebear-dev/forebear/stdlib/sasy"
)

const maxSummary = 4

// summarise says in words what the nearest misses of a proof lacked.
func (e *explainer) summarise(steps []*proof.Step) (sentences []string) {
	for _, step := range steps {
		for _, sentence := range e.misses(step, step.Truth == proof.False) {
			if len(sentences) < maxSummary && !slices.Contains(sentences, sentence) {
				sentences = append(sentences, sentence)
			}
		}
	}
	return sentences
}

// misses describes the failed conditions that a step owes its truth to. It is direct while every step
// above is false too. Further down, a bare comparison of numbers says nothing that a reader could place.
func (e *explainer) misses(step *proof.Step, direct bool) []string {
	sentences := e.matchedWords(step)
	for _, lookalike := range step.Lookalikes {
		if lookalike.Wanted != "" {
			sentences = append(sentences, e.name(lookalike.Entry)+" would match, but it failed")
		} else {
			sentences = append(sentences, e.name(lookalike.Entry)+" would match, but this call does not depend on it")
		}
	}
	if len(sentences) > 0 {
		return sentences
	}
	failed := step.Truth == proof.False
	if failed && step.Cond != nil && (len(step.Steps) == 0 || negated(step) && direct) {
		if direct || len(step.Values) == 0 && step.Row.Source != nil || slices.ContainsFunc(step.Values, isTelling) {
			return []string{e.miss(step)}
		}
		return nil
	}
	for _, inner := range step.Steps {
		// What holds within a rule that failed is not why it failed.
		if !failed || negated(step) || inner.Truth == proof.False {
			sentences = append(sentences, e.misses(inner, direct && failed)...)
		}
	}
	return sentences
}

func isTelling(binding proof.Binding) bool {
	return binding.Origin.Source != nil || binding.Value.Kind() != value.KindNumber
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
			computed = append(computed, term.Clip(binding.Name, maxValueWidth)+" is "+e.show(binding.Value))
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
			fields[owner] = append(fields[owner], field+" "+e.show(binding.Value))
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
	case slices.Contains([]string{"call", "http", sasy.Actions}, origin.Source.Name):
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
