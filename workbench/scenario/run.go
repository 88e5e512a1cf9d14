package scenario

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib"
	"github.com/forebear-dev/forebear/workbench/why"
)

// A Result is how one test went.
type Result struct {
	File    string   `json:"file"`
	Line    int      `json:"line"`
	Name    string   `json:"name"`
	Failure *Failure `json:"failure,omitempty"` // Nil if it passed.
}

// A Failure is the first step of a test that did not go as expected.
type Failure struct {
	Line        int              `json:"line"`
	Message     string           `json:"message"`
	Explanation *why.Explanation `json:"explanation"`
}

// A Runner runs files of scenarios, and adds up the rules that they fire. The zero Runner runs every test.
type Runner struct {
	Filter *regexp.Regexp // If not nil, only the tests whose names it matches are run.

	fired map[Rule]bool
}

// Run plays a file's tests. An error is a fault in the file or in its policy, and not a failed test.
func (r *Runner) Run(ctx context.Context, file *File) (results []Result, err error) {
	var clock atomic.Pointer[time.Time]
	clock.Store(&time.Time{})
	m, err := monitor.Open("", monitor.Options{Now: func() time.Time { return *clock.Load() }})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.Close()) }()

	var compiled *test
	var watched []watchedRule
	for _, t := range file.tests {
		if r.Filter != nil && !r.Filter.MatchString(t.name) {
			continue
		}
		if compiled == nil || !t.samePolicy(compiled.settings) {
			policy, err := t.compile(file.path)
			if err != nil {
				return results, err
			}
			if err := m.SetPolicy(policy); err != nil {
				return results, err
			}
			compiled, watched = &t, r.watch(policy, file)
		}
		clock.Store(&t.start)
		p := &player{tenant: m.Tenant(""), clock: &clock, observe: func(view monitor.Evaluation) error { return r.observe(ctx, view, watched) }}
		failure, err := p.play(ctx, t.steps)
		if err != nil {
			return results, err
		}
		results = append(results, Result{file.path, t.line, t.name, failure})
	}
	return results, nil
}

func (s settings) samePolicy(other settings) bool {
	return s.policy == other.policy && slices.Equal(s.rules, other.rules) && maps.EqualFunc(s.config, other.config, value.Equal)
}

// rulesName is what messages call the policy text within a test file. It must not end in .yaml, which
// marks a constitution.
func rulesName(path string) string { return path + " (rules)" }

func (s settings) compile(path string) (*monitor.Policy, error) {
	options := stdlib.Options{Config: s.config}
	if s.policy == "" {
		source, err := stdlib.LoadText(rulesName(path), s.rulesText())
		if err != nil {
			return nil, err
		}
		return monitor.Compile(source, options)
	}
	source, err := stdlib.Load(s.policy)
	if err != nil {
		return nil, err
	}
	if len(s.rules) > 0 {
		extra, err := syntax.Parse(&syntax.Source{Name: rulesName(path), Text: s.rulesText()})
		if err != nil {
			return nil, err
		}
		if len(extra.Imports) > 0 {
			return nil, syntax.Errorf(extra.Imports[0].Pos, "rules that add to a policy file cannot import").
				WithHint("put rules at the top of the test file, with no policy key, and import the policy there too")
		}
		options.Extra = []*syntax.File{extra}
	}
	return monitor.Compile(source, options)
}

// rulesText has each snippet on the line that it has in the test file, so that messages point there.
func (s settings) rulesText() string {
	var text strings.Builder
	line := 1
	for _, rules := range slices.SortedFunc(slices.Values(s.rules), func(a, b snippet) int { return a.line - b.line }) {
		block := strings.Repeat("\n", max(rules.line-line, 0)) + strings.TrimSuffix(rules.text, "\n") + "\n"
		line += strings.Count(block, "\n")
		text.WriteString(block)
	}
	return text.String()
}
