package why

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib"
)

// matchedWords says which keywords and patterns match, if step is a constitution's rule that fired. The
// proof cannot, since the rules are all tested at once by matching_rules(text, rules).
func (e *explainer) matchedWords(step *proof.Step) (sentences []string) {
	if step.Cond != nil || step.Truth != proof.True || !stdlib.IsConstitution(step.Rule.File()) || len(step.Rule.Head.Args) != 1 {
		return nil
	}
	reason, ok := step.Rule.Head.Args[0].(*syntax.Const)
	if !ok {
		return nil
	}
	text, rules := matchedIn(step)
	functions := e.Policy.Prelude.Functions
	matcher := slices.IndexFunc(functions, func(f schema.Function) bool { return f.Name == "matching_rules" && f.Prepare != nil })
	rule := slices.IndexFunc(rules, func(rule value.Value) bool {
		return strings.HasPrefix(reason.Value.Text(), "["+rule.Field("id").Text()+"] ")
	})
	if matcher < 0 || rule < 0 {
		return nil
	}
	// Each word becomes a rule of its own, whose id is the sentence to say of it.
	var words []value.Value
	for _, kind := range []string{"keyword", "pattern"} {
		for _, word := range rules[rule].Field(kind + "s").Elements() {
			sentence := value.String("the " + kind + " " + e.show(word) + " matches")
			words = append(words, value.Object(value.Member{Key: "id", Value: sentence}, value.Member{Key: kind + "s", Value: value.Array(word)}))
		}
	}
	args := []value.Value{text, value.Array(words...)}
	if match, _ := functions[matcher].Prepare(args); match != nil {
		for _, sentence := range match(args).Elements() {
			sentences = append(sentences, sentence.Text())
		}
	}
	return sentences
}

// matchedIn finds the arguments that matching_rules had in a proof.
func matchedIn(step *proof.Step) (text value.Value, rules []value.Value) {
	for _, inner := range step.Steps {
		if atom, ok := inner.Cond.(*syntax.Atom); ok && atom.Name == "constitution_text" && len(inner.Values) == 1 {
			text = inner.Values[0].Value
		}
		syntax.Walk(inner.Cond, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.Call); ok && call.Name == "matching_rules" {
				if list, ok := call.Args[1].(*syntax.Const); ok {
					rules = list.Value.Elements()
				}
			}
			return true
		})
		if rules != nil {
			return text, rules
		}
		if text, rules := matchedIn(inner); rules != nil {
			return text, rules
		}
	}
	return text, nil
}
