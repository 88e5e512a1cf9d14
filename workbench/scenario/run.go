package scenario

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/forebear-dev/forebear/monitor"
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
