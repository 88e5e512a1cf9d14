package lint

import (
	"github.com/forebear-dev/forebear/datalog/syntax"
)

// A use is what more rows of a relation or a condition can do to a verdict.
type use uint8

const (
	stops   use = 1 << iota // They lead towards deny or ask.
	permits                 // They lead towards allow.
	informs                 // They feed a warning or a number, which may go either way.
)

func (u use) negated() use { return u&informs | u&stops<<1 | u&permits>>1 }

// findUses works out the use of every relation that an output depends on.
func (l *linter) findUses() map[string]use {
	uses := map[string]use{}
	var queue []string
	mark := func(name string, u use) {
		if l.relations[name] != nil && uses[name]|u != uses[name] {
			uses[name], queue = uses[name]|u, append(queue, name)
		}
	}
	for _, output := range l.Prelude.Outputs {
		switch output.Name {
		case "deny", "ask":
			mark(output.Name, stops)
		case "allow", "credential":
			mark(output.Name, permits)
		default:
			mark(output.Name, informs)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, rule := range l.relations[queue[0]].Rules {
			visit := func(atom *syntax.Atom, u use, _ bool) { mark(atom.Name, u) }
			eachAtom(rule.Body, uses[queue[0]], false, visit)
			for _, arg := range rule.Head.Args {
				eachAtom(arg, informs, false, visit)
			}
		}
	}
	return uses
}

// eachAtom visits the atoms of a node whose use is u, each with its own use and whether `latest` picks from it.
func eachAtom(node syntax.Node, u use, inLatest bool, visit func(atom *syntax.Atom, u use, inLatest bool)) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Atom:
			visit(node, u, inLatest)
		case *syntax.Not:
			eachAtom(node.Cond, u.negated(), inLatest, visit)
			return false
		case *syntax.Aggregate:
			if node.Op == "latest" {
				eachAtom(node.Body, u, true, visit)
			} else {
				eachAtom(node.Body, informs, inLatest, visit)
			}
			return false
		}
		return true
	})
}

// namesIn lists each mention of a named variable in a node.
func namesIn(node syntax.Node) (mentions []*syntax.Var) {
	syntax.Walk(node, func(node syntax.Node) bool {
		if variable, ok := node.(*syntax.Var); ok && variable.Name != "_" {
			mentions = append(mentions, variable)
		}
		return true
	})
	return mentions
}
