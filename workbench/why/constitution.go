package why

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib"
)

// matchedWords says which keywords and patterns of a constitution's rule match, if step is the rule that
// tests them all at once: constitution_match(file, id) :- constitution_text(text), id in matching_rules(text, rules).
func (e *explainer) matchedWords(step *proof.Step) (sentences []string) {
	if step.Cond != nil || step.Truth != proof.True || step.Rule.Head.Name != "constitution_match" || !stdlib.IsConstitution(step.Rule.File()) {
		return nil
	}
	var rules []value.Value
	syntax.Walk(step.Rule.Body, func(node syntax.Node) bool {
		if constant, ok := node.(*syntax.Const); ok {
			rules = append(rules, constant.Value.Elements()...)
		}
		return true
	})
	functions := e.Policy.Prelude.Functions
	matcher := slices.IndexFunc(functions, func(f schema.Function) bool { return f.Name == "matching_rules" && f.Prepare != nil })
	rule := slices.IndexFunc(rules, func(rule value.Value) bool { return value.Equal(rule.Field("id"), step.Values[0].Value) })
	if matcher < 0 || rule < 0 {
		return nil
	}
	// Each word becomes a rule of its own, whose id is the sentence to say of it.
	var words []value.Value
	for _, kind := range []string{"keyword", "pattern"} {
		for _, word := range rules[rule].Field(kind + "s").Elements() {
			sentence := value.String("the " + kind + " " + show(word) + " matches")
			words = append(words, value.Object(value.Member{Key: "id", Value: sentence}, value.Member{Key: kind + "s", Value: value.Array(word)}))
		}
	}
	args := []value.Value{step.Steps[0].Values[0].Value, value.Array(words...)}
	if match, _ := functions[matcher].Prepare(args); match != nil {
		for _, sentence := range match(args).Elements() {
			sentences = append(sentences, sentence.Text())
		}
	}
	return sentences
}
