package scenario

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib"
)

// A Rule is a rule as its author wrote it. One from another dialect may have been translated into several.
type Rule struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
	Text   string `json:"text"` // The line that it starts on.
}

// Coverage lists the rules that no test has fired so far, and counts the rules in all.
func (r *Runner) Coverage() (unfired []Rule, total int) {
	for rule, fired := range r.fired {
		if !fired {
			unfired = append(unfired, rule)
		}
	}
	slices.SortFunc(unfired, func(a, b Rule) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column) })
	return unfired, len(r.fired)
}

type watchedRule struct {
	Rule
	body  syntax.Cond
	query *datalog.Query // Planned on first use.
}

// watch lists the rules of a policy that count towards coverage.
func (r *Runner) watch(policy *monitor.Policy, file *File) (watched []watchedRule) {
	if r.fired == nil {
		r.fired = map[Rule]bool{}
	}
	source := policy.Source()
	for _, written := range source.Sources() {
		if written.Name == filepath.Base(rulesName(file.path)) ||
			stdlib.IsModule(written.Name) && written.Name != source.Name() && !slices.Contains(file.cover, written.Name) {
			continue
		}
		lines := strings.Split(written.Text, "\n")
		for _, relation := range policy.Relations() {
			if stdlib.IsConstitution(written.Name) && !slices.Contains([]string{"deny", "ask", "warn"}, relation.Name) {
				continue // Its other relations are the translator's.
			}
			for _, rule := range relation.Rules {
				if rule.Source != written || rule.Body == nil {
					continue
				}
				key := Rule{source.Path(written.Name), rule.Line, rule.Column, strings.Trim(lines[rule.Line-1], " \t\r\ufeff")}
				if _, known := r.fired[key]; !known {
					r.fired[key] = false
				}
				watched = append(watched, watchedRule{Rule: key, body: rule.Body})
			}
		}
	}
	return watched
}

// observe marks the rules whose bodies are true at a check.
func (r *Runner) observe(ctx context.Context, view monitor.Evaluation, watched []watchedRule) (err error) {
	for i := range watched {
		rule := &watched[i]
		if r.fired[rule.Rule] {
			continue
		}
		if rule.query == nil {
			if rule.query, err = view.Policy.Prepare(datalog.Goal{Cond: rule.body, Columns: []string{}}); err != nil {
				return err
			}
		}
		err = view.State.Query(ctx, rule.query, view.Facts, nil, func(_ []value.Value, doubt *datalog.Doubt) bool {
			r.fired[rule.Rule] = doubt == nil
			return false
		})
		if err != nil && !errors.Is(err, datalog.ErrBudget) {
			return err
		}
	}
	return nil
}
