package why

import (
	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/term"
)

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
		shown.Values = append(shown.Values, Value{term.Clip(binding.Name, maxValueWidth), e.show(binding.Value)})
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

func (e *explainer) show(v value.Value) string {
	switch v.Kind() {
	case value.KindAbsent:
		return "absent"
	case value.KindUnknown:
		return "unknown"
	}
	if e.sasy != nil {
		return term.Clip(spellAction(v), maxValueWidth)
	}
	return term.Clip(v.String(), maxValueWidth)
}
