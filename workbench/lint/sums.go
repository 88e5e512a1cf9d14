package lint

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// mergedSums finds a sum whose amounts pass through a relation that drops the entry they came from. A
// relation is a set, so two equal amounts then count once.
func (l *linter) mergedSums() {
	for _, rule := range l.rules {
		if !l.written(rule.Pos) {
			continue
		}
		syntax.Walk(rule.Body, func(node syntax.Node) bool {
			sum, ok := node.(*syntax.Aggregate)
			if !ok || sum.Op != "sum" {
				return true
			}
			root := &frame{rule: rule}
			for _, w := range l.extend(&way{root: root}, sum.Body, root) {
				for _, amount := range w.terms(sum.Of, root) {
					if merging := w.dropsEntry(amount.row); merging != nil {
						l.report("merged-sum", sum.Pos, "give "+merging.Head.Name+" a column for the "+amount.row.source.Columns[0].Name+
							" of "+amount.row.source.Name, "equal amounts count only once here, because %s merges them", merging.Head.Name)
					}
				}
			}
			return true
		})
	}
}

// dropsEntry finds the rule, between a row and the way's own, whose head lacks the id of the row's entry.
func (w *way) dropsEntry(r *row) *syntax.Rule {
	if r == nil || !r.source.Scope.Logged() {
		return nil
	}
	id := w.resolve(ref{r.atom.Args[0], r.frame})
	for at := r.frame; at != w.root; at = at.parent {
		if !slices.ContainsFunc(at.rule.Head.Args, func(arg syntax.Expr) bool { return w.resolve(ref{arg, at}).name == id.name }) {
			return at.rule
		}
	}
	return nil
}
