package proof

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// maxClauses bounds the ways through one rule's disjunctions.
const maxClauses = 256

// A clause is one way to derive a row of a recursive relation: a conjunction in which every recursive
// condition is a plain atom.
type clause struct {
	rule     *syntax.Rule
	parts    []part
	params   []string       // The variable that takes each column of the row.
	query    *datalog.Query // From a row to the columns of its premises.
	premises []premise
}

// A premise is a recursive atom, as positions in the answers of its clause's query.
type premise struct {
	relation string
	columns  []int
}

func (c *clause) matches(row []value.Value) bool {
	for i, arg := range c.rule.Head.Args {
		if constant, ok := arg.(*syntax.Const); ok && !value.Equal(constant.Value, row[i]) {
			return false
		}
	}
	return true
}

func (p *Prover) clausesOf(relation *datalog.Relation) []*clause {
	clauses := []*clause{}
	for _, rule := range relation.Rules {
		for _, parts := range p.alternatives(rule, p.split(rule.Body)) {
			if c := p.plan(rule, parts); c != nil {
				clauses = append(clauses, c)
			}
		}
	}
	return clauses
}

// alternatives multiplies out the disjunctions that hide a recursive atom.
func (p *Prover) alternatives(rule *syntax.Rule, parts []part) (all [][]part) {
	for i, part := range parts {
		if or, ok := part.asked.(*syntax.Or); ok && p.recurses(rule, or) {
			for _, branch := range or.Conds {
				if len(all) < maxClauses {
					all = append(all, p.alternatives(rule, slices.Concat(parts[:i], p.split(branch), parts[i+1:]))...)
				}
			}
			return all
		}
	}
	return [][]part{parts}
}

func (p *Prover) plan(rule *syntax.Rule, parts []part) *clause {
	c := &clause{rule: rule}
	var plain, recursive, implied []part
	name := func(arg syntax.Expr, taken []string) *syntax.Var {
		if variable, ok := arg.(*syntax.Var); ok && !isWildcard(arg) && !slices.Contains(taken, variable.Name) {
			return variable
		}
		variable := p.fresh(arg.Position())
		if !isWildcard(arg) {
			implied = append(implied, part{written: equal(variable, arg), asked: equal(variable, arg), implied: true})
		}
		return variable
	}
	for _, arg := range rule.Head.Args {
		c.params = append(c.params, name(arg, c.params).Name)
	}
	columns := []string{}
	for _, each := range parts {
		if atom, ok := each.asked.(*syntax.Atom); ok && p.recurses(rule, atom) {
			next := premise{relation: atom.Name}
			for i, arg := range atom.Args {
				variable := name(arg, nil)
				if !slices.Contains(columns, variable.Name) {
					columns = append(columns, variable.Name)
				}
				atom, next.columns = withArg(atom, i, variable), append(next.columns, slices.Index(columns, variable.Name))
			}
			each.asked = atom
			recursive, c.premises = append(recursive, each), append(c.premises, next)
		} else {
			plain = append(plain, each)
		}
		c.parts = append(c.parts, each)
	}
	c.parts = append(c.parts, implied...)

	// Where the other conditions name the premises, the search settles those by itself, and no step of it
	// has the evaluator work out the recursion again.
	for _, asked := range [][]part{slices.Concat(plain, implied), slices.Concat(plain, implied, recursive)} {
		var err error
		if c.query, err = p.program.Prepare(datalog.Goal{Cond: conjunction(asked), Params: c.params, Columns: columns}); err == nil {
			return c
		}
	}
	return nil
}
