package lint

import (
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

func (l *linter) noAllow() {
	if allow := l.relations["allow"]; allow == nil || len(allow.Rules) == 0 {
		l.report("no-allow", syntax.Pos{Source: l.Policy.Sources()[0], Line: 1, Column: 1},
			`name what may run: allow :- call(tool, _), tool in ["read_file"].`, "there is no allow rule, so every call is denied")
	}
}

func (l *linter) unusedRelations() {
	reported := map[string]bool{}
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
	for _, rule := range l.rules {
		if !l.written(rule.Pos) {
			continue
		}
		mentions := append(namesIn(rule.Head), namesIn(rule.Body)...)
		counts := map[string]int{}
		for _, variable := range mentions {
			counts[variable.Name]++
		}
		for _, variable := range mentions {
			if counts[variable.Name] == 1 && !strings.HasPrefix(variable.Name, "_") {
				l.report("single-use", variable.Pos, "check its spelling, put it in quotes if it is text, or write _ for any value",
					"the variable %s is used only once, so it matches anything", variable.Name)
			}
		}
	}
}
