package sasy

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// withDispatch adds call("tool", _) to a rule that is about one tool. That changes no result, but lets the
// engine pass over the rule when another tool is called.
func withDispatch(rule *syntax.Rule) *syntax.Rule {
	conds, r := syntax.Conjuncts(rule.Body), maker(rule)
	for _, cond := range conds {
		if tool := toolOf(cond, conds); tool != nil {
			return r.With(rule.Head, append([]syntax.Cond{r.Atom("call", tool, r.Var("_"))}, conds...)...)
		}
	}
	return rule
}

// toolOf is the tool in IsTool(a, "tool"), or in the translation of Actions(_, a), a = $CallTool("tool", _).
func toolOf(cond syntax.Cond, conds []syntax.Cond) *syntax.Const {
	if atom, ok := cond.(*syntax.Atom); ok && atom.Name == "IsTool" {
		tool, _ := atom.Args[1].(*syntax.Const)
		return tool
	}
	action, tool := elementTest(cond, 1)
	if action == nil || !slices.ContainsFunc(conds, func(other syntax.Cond) bool { return isAction(other, 1, action) }) {
		return nil
	}
	for _, other := range conds {
		if same, branch := elementTest(other, 0); same != nil && same.Name == action.Name && branch.Value.Text() == "CallTool" {
			return tool
		}
	}
	return nil
}

// elementTest takes apart `variable[index] = constant`.
func elementTest(cond syntax.Cond, index int64) (*syntax.Var, *syntax.Const) {
	comparison, _ := cond.(*syntax.Compare)
	if comparison == nil || comparison.Op != "=" {
		return nil, nil
	}
	element, _ := comparison.Left.(*syntax.Index)
	constant, _ := comparison.Right.(*syntax.Const)
	if element == nil || constant == nil {
		return nil, nil
	}
	variable, _ := element.Of.(*syntax.Var)
	if key, _ := element.Key.(*syntax.Const); key == nil || !value.Equal(key.Value, value.Int(index)) {
		return nil, nil
	}
	return variable, constant
}
