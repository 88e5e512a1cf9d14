package proof

import (
	"slices"
	"strconv"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A part is one condition of a conjunction.
type part struct {
	written syntax.Cond
	asked   syntax.Cond // The same, with a name for each wildcard whose value is needed.
	implied bool        // It comes from the rule's head, and is worth showing only if it fails.
}

// A body is a conjunction within a rule, with the values that its surroundings settle.
type body struct {
	rule  *syntax.Rule
	parts []part
	known scope
}

// open matches a rule's head with a pattern, in which Absent matches anything.
func (p *Prover) open(rule *syntax.Rule, pattern []Binding) (body, bool) {
	known := scope{}
	var implied []part
	for i, arg := range rule.Head.Args {
		if i >= len(pattern) || !isJSON(pattern[i].Value) {
			continue
		}
		switch arg := arg.(type) {
		case *syntax.Const:
			if !value.Equal(arg.Value, pattern[i].Value) {
				return body{}, false
			}
		case *syntax.Var:
			if earlier, repeated := known[arg.Name]; repeated && !value.Equal(earlier.Value, pattern[i].Value) {
				return body{}, false
			}
			known[arg.Name] = pattern[i]
		default:
			wanted := p.fresh(arg.Position())
			known[wanted.Name] = pattern[i]
			written := equal(arg, &syntax.Const{Pos: wanted.Pos, Value: pattern[i].Value})
			implied = append(implied, part{written: written, asked: equal(arg, wanted), implied: true})
		}
	}
	return body{rule, append(p.split(rule.Body), implied...), known}, true
}

// split lists the conditions of a conjunction, and names the entry that each logged source reads.
func (p *Prover) split(cond syntax.Cond) []part {
	if cond == nil {
		return nil
	}
	if and, ok := cond.(*syntax.And); ok {
		var parts []part
		for _, each := range and.Conds {
			parts = append(parts, p.split(each)...)
		}
		return parts
	}
	if atom, source := p.sourceOf(cond); source != nil && source.Scope.Logged() && isWildcard(atom.Args[0]) {
		return []part{{written: cond, asked: withArg(atom, 0, p.fresh(atom.Pos))}}
	}
	return []part{{written: cond, asked: cond}}
}

// fresh makes a variable whose name no policy can spell.
func (p *Prover) fresh(pos syntax.Pos) *syntax.Var {
	p.names++
	return &syntax.Var{Pos: pos, Name: "proof#" + strconv.Itoa(p.names)}
}

func conjunction(parts []part) syntax.Cond {
	and := &syntax.And{}
	for _, part := range parts {
		and.Pos, and.Conds = parts[0].asked.Position(), append(and.Conds, part.asked)
	}
	return and
}

func equal(left, right syntax.Expr) syntax.Cond {
	return &syntax.Compare{Pos: left.Position(), Op: "=", Left: left, Right: right}
}

func withArg(atom *syntax.Atom, column int, arg syntax.Expr) *syntax.Atom {
	changed := *atom
	changed.Args = slices.Clone(atom.Args)
	changed.Args[column] = arg
	return &changed
}

func isWildcard(expr syntax.Expr) bool {
	variable, ok := expr.(*syntax.Var)
	return ok && variable.Name == "_"
}

// variables lists every named variable in a node, in order of appearance.
func variables(node syntax.Node) []string { return collect(node, true) }

// outerVariables leaves out those that appear only within negations and aggregates.
func outerVariables(node syntax.Node) []string { return collect(node, false) }

// boundByAtoms lists the variables in the atoms of a conjunction, all of which it binds.
func boundByAtoms(cond syntax.Cond) []string {
	and, ok := cond.(*syntax.And)
	if !ok {
		return nil
	}
	return outerVariables(&syntax.And{Conds: slices.DeleteFunc(slices.Clone(and.Conds), func(each syntax.Cond) bool {
		_, atom := each.(*syntax.Atom)
		return !atom
	})})
}

func collect(node syntax.Node, nested bool) (names []string) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Var:
			if node.Name != "_" && !slices.Contains(names, node.Name) {
				names = append(names, node.Name)
			}
		case *syntax.Not, *syntax.Aggregate:
			return nested
		}
		return true
	})
	return names
}
