package lint

import (
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/stdlib/sasy"
)

func (l *linter) noAllow() {
	hint := `name what may run: allow :- call(tool, _), tool in ["read_file"].`
	if l.Policy.IsSASY() {
		hint = `name what may run: IsAuthorized(i) :- Actions(i, a), IsTool(a, "read_file").`
	}
	if !l.derived["allow"] {
		l.report("no-allow", syntax.Pos{Source: l.Policy.Sources()[0], Line: 1, Column: 1}, hint, "no rule allows anything, so every call is denied")
	}
}

func (l *linter) unusedRelations() {
	reported := map[string]bool{}
	for _, file := range l.Files {
		if file.Source.Name == sasy.PreludeName { // It declares the relations that SASY reads.
			for _, decl := range file.Decls {
				reported[decl.Name] = true
			}
			for _, rule := range file.Rules {
				reported[rule.Head.Name] = true
			}
		}
	}
	check := func(name string, pos syntax.Pos) {
		if relation := l.relations[name]; relation != nil && relation.Source == nil && l.uses[name] == 0 && l.written(pos) && !reported[name] {
			reported[name] = true
			l.report("unused-relation", pos, "use it, remove it, or check its spelling against the rule or module that should read it",
				"no verdict depends on %s", name)
		}
	}
	for _, file := range l.Files {
		for _, rule := range file.Rules {
			check(rule.Head.Name, rule.Pos)
		}
		for _, decl := range file.Decls {
			check(decl.Name, decl.Pos)
		}
	}
}

func (l *linter) singleUse() {
	var typed []*syntax.Rule // As they were before any translation.
	for _, file := range l.Policy.Files() {
		typed = append(typed, file.Rules...)
	}
	for _, rule := range typed {
		if rule.Body == nil || !l.written(rule.Pos) {
			continue
		}
		mentions := append(namesIn(rule.Head), namesIn(rule.Body)...)
		counts := map[string]int{}
		for _, variable := range mentions {
			counts[variable.Name]++
		}
		for _, variable := range mentions {
			if counts[variable.Name] == 1 && !strings.HasPrefix(variable.Name, "_") && (variable.Name != "nil" || !l.Policy.IsSASY()) {
				l.report("single-use", variable.Pos, "check its spelling, put it in quotes if it is text, or write _ for any value",
					"the variable %s is used only once, so it matches anything", variable.Name)
			}
		}
	}
}
