package lint

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// taintAndEvidence checks the choice between result and output. A failed call's text still reaches the
// model, so taint needs output; and a failed call proves nothing, so evidence needs result.
func (l *linter) taintAndEvidence() {
	for _, rule := range l.rules {
		if !l.written(rule.Pos) {
			continue
		}
		eachAtom(rule.Body, l.uses[rule.Head.Name], false, func(atom *syntax.Atom, u use, inLatest bool) {
			switch u &^= informs; {
			case inLatest:
			case atom.Name == "result" && u == stops && l.onlyMarks(atom, rule):
				l.report("result-as-taint", atom.Pos, "use output: an error page can carry an injection too",
					"result leaves out failed calls, so their text does not stop this call")
			case atom.Name == "output" && u == permits:
				l.report("output-as-evidence", atom.Pos, "use result, which holds only for a call that succeeded",
					"output includes failed calls, so a failure would let this call through")
			}
		})
	}
}

// onlyMarks reports whether a rule asks no more of a result than that it exists. One that compares it with
// other values, or passes its content on, reads it as a record of what was done.
func (l *linter) onlyMarks(result *syntax.Atom, rule *syntax.Rule) bool {
	mentions := func(node syntax.Node, of ...syntax.Expr) (some, others bool) {
		own := namesIn(&syntax.Array{Elements: of})
		for _, variable := range namesIn(node) {
			if slices.ContainsFunc(own, func(v *syntax.Var) bool { return v.Name == variable.Name }) {
				some = true
			} else {
				others = true
			}
		}
		return some, others
	}
	passesContent, _ := mentions(rule.Head, result.Args[2:]...)
	marks := !passesContent
	syntax.Walk(rule.Body, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Atom:
			// "It has run already" is about the call's own tool.
			sameTool := node.Name == "call" && syntax.Print(node.Args[0]) == syntax.Print(result.Args[1]) && !isWildcard(node.Args[0])
			joined, others := mentions(node, result.Args[2:]...)
			marks = marks && !sameTool && (node == result || !joined || !others && node.Name != "call")
		case *syntax.Compare:
			joined, others := mentions(node, result.Args...)
			marks = marks && (!joined || !others)
		case *syntax.Not:
			// "An edit that was never scanned" is an obligation, which a failed edit does not bring.
			obliged, _ := mentions(node, result.Args[0])
			marks = marks && !obliged
		}
		return marks
	})
	return marks
}

func isWildcard(expr syntax.Expr) bool {
	variable, ok := expr.(*syntax.Var)
	return ok && variable.Name == "_"
}
