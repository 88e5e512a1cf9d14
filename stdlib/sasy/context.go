package sasy

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// flattenContexts finds the relations with which policies spell "the inputs and their ancestry":
//
//	InContext(id) :- Current(id).
//	InContext(id) :- CurrentDepends(id).
//
// The engine would visit each of its nodes. It indexes the conditions on a node if the two rules become one
// over ancestor or, where a gate forbids that, if each rule that uses the relation becomes two.
func flattenContexts(files []*syntax.File) {
	contexts := map[string]*syntax.Rule{} // The rule over CurrentDepends, by its relation.
	for name, rules := range rulesByHead(files) {
		for i := 0; len(rules) == 2 && i < 2; i++ {
			if copies(rules[i], currentDepends) && copies(rules[1-i], current) {
				contexts[name] = rules[i]
			}
		}
	}
	rewrite := joinContext
	if Gates(files)[currentDepends] != "" {
		rewrite = splitOnContext
	}
	for _, file := range files {
		var rules []*syntax.Rule
		for _, rule := range file.Rules {
			rules = append(rules, rewrite(maker(rule), contexts)...)
		}
		file.Rules = rules
	}
}

func joinContext(r ruleMaker, contexts map[string]*syntax.Rule) []*syntax.Rule {
	switch contexts[r.Head.Name] {
	case nil:
		return []*syntax.Rule{r.Rule}
	case r.Rule:
		return []*syntax.Rule{r.With(r.Head, r.Atom("ancestor", r.Head.Args...))}
	}
	return nil
}

func splitOnContext(r ruleMaker, contexts map[string]*syntax.Rule) []*syntax.Rule {
	conds := syntax.Conjuncts(r.Body)
	for i, cond := range conds {
		if atom, ok := cond.(*syntax.Atom); ok && contexts[atom.Name] != nil {
			over := func(relation string) syntax.Cond { return &syntax.Atom{Pos: atom.Pos, Name: relation, Args: atom.Args} }
			return []*syntax.Rule{
				r.With(r.Head, slices.Insert(slices.Clone(conds), i, over(current))...),
				r.With(r.Head, slices.Replace(slices.Clone(conds), i, i+1, over(currentDepends))...),
			}
		}
	}
	return []*syntax.Rule{r.Rule}
}

// copies reports whether a rule only gives another name to a relation of one column.
func copies(rule *syntax.Rule, relation string) bool {
	atom, _ := rule.Body.(*syntax.Atom)
	if atom == nil || atom.Name != relation || len(rule.Head.Args) != 1 {
		return false
	}
	from, _ := atom.Args[0].(*syntax.Var)
	to, _ := rule.Head.Args[0].(*syntax.Var)
	return from != nil && to != nil && from.Name == to.Name
}

func rulesByHead(files []*syntax.File) map[string][]*syntax.Rule {
	rules := map[string][]*syntax.Rule{}
	for _, file := range files {
		for _, rule := range file.Rules {
			rules[rule.Head.Name] = append(rules[rule.Head.Name], rule)
		}
	}
	return rules
}
