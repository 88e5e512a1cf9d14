package why

import (
	"cmp"
	"slices"

	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
)

// A SASY policy is proved in its translation, where one written condition may have become several. The
// translation keeps every position, so this file can put the proof back into the author's words.

// writtenRules has a SASY policy's rules as they were parsed, by position. A rule with several heads is several.
type writtenRules map[syntax.Pos][]*syntax.Rule

func writtenRulesOf(files []*syntax.File) writtenRules {
	rules := writtenRules{}
	for _, file := range files {
		for _, rule := range file.Rules {
			rules[rule.Pos] = append(rules[rule.Pos], rule)
		}
	}
	return rules
}

// behind is the rule that a translated one stands for. It is nil for one of the prelude, and for one that
// only words the lack of an allow.
func (w writtenRules) behind(translated *syntax.Rule) *syntax.Rule {
	rules := w[translated.Pos]
	if i := slices.IndexFunc(rules, func(rule *syntax.Rule) bool { return rule.Head.Name == translated.Head.Name }); i >= 0 {
		return rules[i]
	}
	if i := slices.IndexFunc(rules, func(rule *syntax.Rule) bool { return rule.Head.Name != "IsAuthorized" }); i >= 0 {
		return rules[i]
	}
	return nil
}

// restate gives the author's rules among some steps, or else the nearest ones under them.
func (w writtenRules) restate(steps []*proof.Step) (restated []*proof.Step) {
	for _, step := range steps {
		written := w.behind(step.Rule)
		if step.Cond != nil || written == nil {
			restated = append(restated, w.restate(slices.DeleteFunc(slices.Clone(step.Steps), func(inner *proof.Step) bool {
				return step.Cond == nil && step.Truth == proof.False && inner.Truth != proof.False // It is not why the rule failed.
			}))...)
			continue
		}
		rule := *step
		rule.Rule = &syntax.Rule{Pos: written.Pos, End: written.End, Head: withParentheses(written.Head).(*syntax.Atom)}
		rule.Values = restateValues(step.Values, written.Head, true)
		rule.Steps = w.conditions(rule.Rule, step.Steps, syntax.Conjuncts(written.Body))
		restated = append(restated, &rule)
	}
	return restated
}

// conditions makes one step of all those that come from one written condition.
func (w writtenRules) conditions(rule *syntax.Rule, steps []*proof.Step, written []syntax.Cond) (restated []*proof.Step) {
	parts := make([][]*proof.Step, len(written))
	flush := func() {
		for i, own := range parts {
			if own != nil {
				restated, parts[i] = append(restated, w.condition(rule, own, written[i])), nil
			}
		}
	}
	for _, step := range steps {
		i := sourceAmong(written, step.Cond)
		_, isTest := step.Cond.(*syntax.Compare)
		switch {
		case i >= 0:
			if slices.ContainsFunc(parts[i], func(earlier *proof.Step) bool { return earlier.Cond == step.Cond }) {
				flush() // The next row of an aggregate begins.
			}
			parts[i] = append(parts[i], step)
		case !isTest || step.Truth == proof.False: // The translation added it, and it bears on the result.
			added := *step
			added.Rule, added.Steps = rule, w.restate(step.Steps)
			if atom, ok := step.Cond.(*syntax.Atom); ok && atom.Name == "ancestor" { // It stands for two rules.
				added.Cond = &syntax.Or{Pos: atom.Pos, Conds: []syntax.Cond{
					&syntax.Atom{Name: "Current", Args: atom.Args}, &syntax.Atom{Name: "CurrentDepends", Args: atom.Args},
				}}
			}
			restated = append(restated, &added)
		}
	}
	flush()
	return restated
}

// sourceAmong finds the written condition that a translated one is within, or took an argument from.
func sourceAmong(written []syntax.Cond, translated syntax.Cond) int {
	found := -1
	syntax.Walk(translated, func(node syntax.Node) bool {
		for i, cond := range slices.Backward(written) {
			at, start := node.Position(), cond.Position()
			if found < 0 && cmp.Or(at.Line-start.Line, at.Column-start.Column) >= 0 {
				found = i
			}
		}
		return found < 0
	})
	return found
}

// condition is the step of a written condition, which holds if all of its parts do.
func (w writtenRules) condition(rule *syntax.Rule, parts []*proof.Step, written syntax.Cond) *proof.Step {
	step := &proof.Step{Truth: proof.True, Rule: rule, Cond: withParentheses(written).(syntax.Cond)}
	for _, truth := range []proof.Truth{proof.False, proof.Untried, proof.Unknown} {
		if i := slices.IndexFunc(parts, func(part *proof.Step) bool { return part.Truth == truth }); i >= 0 {
			step.Truth, parts = truth, parts[i:i+1]
			break
		}
	}
	// An atom that the translation adds, such as a gate, goes before the written one.
	for len(parts) > 1 && isAtom(parts[0]) && slices.ContainsFunc(parts[1:], isAtom) {
		parts = parts[1:]
	}
	for _, part := range parts {
		step.Row, step.Skipped = cmp.Or(step.Row, part.Row), append(step.Skipped, part.Skipped...)
		step.Values = append(step.Values, part.Values...)
		step.Steps = append(step.Steps, w.under(rule, part, written)...)
		for _, inner := range part.Steps {
			if inner.Cond == nil && w.behind(inner.Rule) == nil { // Its proof is left out, but not what it found.
				step.Row, step.Lookalikes = cmp.Or(step.Row, firstEntry(inner)), append(step.Lookalikes, inner.Lookalikes...)
			}
		}
		if part.Truth == proof.Unknown || !isAtom(part) || w.defines(part.Cond.(*syntax.Atom).Name) {
			step.Note = cmp.Or(step.Note, part.Note)
		}
	}
	if atom, ok := written.(*syntax.Atom); ok && atom.Name == "Edge" && step.Row.Source != nil && step.Row.Source.Shape == schema.Precedes {
		step.Note = "or a chain of edges, by the recursive rule"
	}
	step.Values = restateValues(step.Values, written, step.Truth == proof.True)
	return step
}

// under restates what settles one part of a written condition.
func (w writtenRules) under(rule *syntax.Rule, part *proof.Step, written syntax.Cond) (restated []*proof.Step) {
	inner := innerConditions(written)
	if len(inner) == 0 || len(part.Steps) == 0 || part.Steps[0].Cond == nil {
		return w.restate(part.Steps)
	}
	if _, isOr := part.Cond.(*syntax.Or); !isOr || part.Truth != proof.False {
		return w.conditions(rule, part.Steps, inner)
	}
	for _, branch := range part.Steps { // Each of them failed.
		steps := []*proof.Step{branch}
		if _, several := branch.Cond.(*syntax.And); several {
			steps = branch.Steps
		}
		if steps = w.conditions(rule, steps, inner); len(steps) > 1 {
			all := &syntax.And{Pos: steps[0].Cond.Position()}
			for _, step := range steps {
				all.Conds = append(all.Conds, step.Cond)
			}
			steps = []*proof.Step{{Truth: proof.False, Rule: rule, Cond: all, Steps: steps}}
		}
		restated = append(restated, steps...)
	}
	return restated
}

// innerConditions lists those of a disjunction's branches or of an aggregate. It stays out of a negation,
// which the translation pushes down and so turns each condition in it around.
func innerConditions(cond syntax.Cond) (inner []syntax.Cond) {
	syntax.Walk(cond, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Or:
			for _, branch := range node.Conds {
				inner = append(inner, syntax.Conjuncts(branch)...)
			}
		case *syntax.Aggregate:
			inner = append(inner, syntax.Conjuncts(node.Body)...)
		case *syntax.Not:
		default:
			return true
		}
		return false
	})
	return inner
}

func isAtom(step *proof.Step) bool {
	_, ok := step.Cond.(*syntax.Atom)
	return ok
}

func (w writtenRules) defines(relation string) bool {
	for _, rules := range w {
		if slices.ContainsFunc(rules, func(rule *syntax.Rule) bool { return rule.Head.Name == relation }) {
			return true
		}
	}
	return false
}

// firstEntry is the first row of the history that a true step rests on.
func firstEntry(step *proof.Step) (row proof.Origin) {
	if step.Truth != proof.True || step.Row.Entry != "" && !negated(step) {
		return step.Row
	}
	for _, inner := range step.Steps {
		if row.Entry == "" {
			row = firstEntry(inner)
		}
	}
	return row
}
