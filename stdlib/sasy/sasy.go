// Package sasy runs policies written for SASY. They are Soufflé programs over a vocabulary of their own,
// and this package translates them into the native dialect, over a prelude with that vocabulary.
package sasy

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/stdlib/sasy/souffle"
)

// Include is the line that makes any text a SASY policy.
const Include = `#include "common_policy.dl"`

// marks matches comments and strings, so that the marks inside them are passed over. One that is never
// closed matches too, or the search would start again after it and take quadratic time.
var marks = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`//.*|/\*(?s:.*?)(?:\*/|$)|"(?:\\.|[^"\\\n])*"?|` + "`[^`]*`?" + `|(\bIsAuthorized\s*\(|(?:#[ \t]*|\.)include\s*")`)
})

// IsPolicy reports whether text is a SASY policy: it names IsAuthorized, or includes a file.
func IsPolicy(text string) bool {
	if len(text) > syntax.MaxSourceBytes || !strings.Contains(text, "IsAuthorized") && !strings.Contains(text, "include") {
		return false
	}
	for {
		found := marks().FindStringSubmatchIndex(text)
		if found == nil || found[2] >= 0 {
			return found != nil
		}
		text = text[found[1]:]
	}
}

// Parse reads one file of a SASY policy. Its Imports are the files that it includes, apart from SASY's own.
func Parse(source *syntax.Source) (*syntax.File, error) {
	file, err := syntax.ParseSouffle(source)
	if err != nil {
		return nil, err
	}
	file.Imports = slices.DeleteFunc(file.Imports, func(included *syntax.Import) bool { return path.Base(included.Path) == "common_policy.dl" })
	for _, included := range file.Imports {
		if path.Ext(included.Path) != ".dl" {
			return nil, syntax.Errorf(included.Pos, "a SASY policy can include only .dl files").
				WithHint("to add a std module or a constitution, make it the server's policy")
		}
	}
	return file, nil
}

// Lower translates the parsed files of a policy, and gives the prelude to compile them against, which the
// caller must not change. Its error is a *syntax.Error.
func Lower(files []*syntax.File) ([]*syntax.File, *schema.Prelude, error) {
	l := theLanguage()
	program, err := souffle.Declare(files, l.environment)
	if err != nil {
		return nil, nil, err
	}
	var lowered []*syntax.File
	for _, file := range files {
		own := *file
		own.Rules = slices.DeleteFunc(slices.Clone(file.Rules), isCommonRule)
		if err := l.check(&own); err != nil {
			return nil, nil, err
		}
		native, err := program.Translate(&own)
		if err != nil {
			return nil, nil, err
		}
		native.Rules = withVerdicts(native)
		lowered = append(lowered, native)
	}
	prelude := *l.rules
	lowered = append(lowered, &prelude)
	flattenContexts(lowered)
	applyGates(lowered)
	shortenClosures(lowered)
	return lowered, l.prelude, nil
}

// ParseGoal reads a question about a policy: in SASY's syntax, such as `SentMessage(id, m), m.agent = "a"`,
// or else in the native one.
func ParseGoal(files []*syntax.File, source *syntax.Source) (syntax.Cond, error) {
	program, err := souffle.Declare(files, theLanguage().environment)
	if err != nil {
		return nil, err
	}
	goal, fault := syntax.ParseSouffleGoal(source)
	if fault == nil {
		if goal, fault = program.TranslateGoal(goal); fault == nil {
			return goal, nil
		}
	}
	if goal, err = syntax.ParseGoal(source); err != nil || program.ReadsField(goal) {
		return nil, fault // Natively a record is an array, whose every field would be absent.
	}
	return goal, nil
}

// check refuses what is Soufflé, but cannot be part of a policy.
func (l *language) check(file *syntax.File) error {
	for _, directive := range file.Directives {
		if directive.Name == "input" && !l.supplied[directive.Subject] {
			return syntax.Unsupported(directive.Pos, "reading a file with .input", "state the rows as facts, or send them as PolicyMetadata")
		}
	}
	for _, rule := range file.Rules {
		if l.supplied[rule.Head.Name] {
			return syntax.Errorf(rule.Pos, "the engine supplies %s, so a policy cannot define it", rule.Head.Name).
				WithHint("define a relation of your own; to decide a call, define IsAuthorized and Unauthorized")
		}
		var fault error
		for _, part := range []syntax.Node{rule.Head, rule.Body} {
			syntax.Walk(part, func(node syntax.Node) bool {
				if called, ok := node.(*syntax.Call); ok && called.Name == "@llm_check_fn" {
					fault = syntax.Unsupported(called.Pos, "the LLM functor @llm_check_fn", "ask the model first, and send its answer as ActionMetadata")
				}
				return fault == nil
			})
		}
		if fault != nil {
			return fault
		}
	}
	return nil
}
