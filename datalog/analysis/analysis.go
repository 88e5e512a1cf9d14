// Package analysis checks a parsed policy and puts it in normal form. Every fault that it finds is a
// *syntax.Error.
//
// It declares the relations, orders them into strata, and then, stratum by stratum, normalises each
// rule and infers the types of the columns that it fills.
package analysis

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// An Analysis is a checked policy, against which goals can be checked in turn.
type Analysis struct {
	*ir.Program
	functions  map[string][]*schema.Function
	derived    []*ir.Relation // In order of first mention.
	declared   map[*ir.Relation][]value.Kinds
	factTables map[*ir.Relation]*ir.Relation // See separateFacts.
	allowance  int                           // How many more conditions of the policy may be normalised.
}

// Check analyses a policy, given as all of its files.
func Check(files []*syntax.File, prelude *schema.Prelude) (checked *Analysis, err error) {
	defer syntax.Catch(&err)
	a := &Analysis{
		Program:    &ir.Program{Prelude: prelude, Relations: map[string]*ir.Relation{}},
		functions:  map[string][]*schema.Function{},
		declared:   map[*ir.Relation][]value.Kinds{},
		factTables: map[*ir.Relation]*ir.Relation{},
	}
	a.declare(files)
	a.allowance = allowanceFor(files)
	for _, stratum := range a.stratify() {
		a.normalise(stratum)
		a.recogniseReachability(stratum)
		classify(stratum)
		a.separateFacts(stratum)
		a.Strata = append(a.Strata, stratum)
	}
	return a, nil
}

// A fault unwinds to the package's entry points as a panic, since no caller in between can mend it.
func fail(fault *syntax.Error) { panic(fault) }

// normalise repeats until the stratum's column types stop growing. A type fault counts only in the last
// round, since earlier ones see too few kinds.
func (a *Analysis) normalise(stratum *ir.Stratum) {
	for {
		n := &normaliser{Analysis: a, stratum: stratum}
		grew := false
		// Backwards, a relation mostly comes after those that it uses, so a type travels far in one round.
		for _, relation := range slices.Backward(stratum.Relations) {
			relation.Rules = nil
			for _, written := range relation.Written {
				relation.Rules = append(relation.Rules, n.rules(written, relation)...)
			}
			before := slices.Clone(relation.Columns)
			for _, rule := range relation.Rules {
				for i, column := range rule.Head {
					relation.Columns[i] = ir.Join(relation.Columns[i], column.Type)
					relation.Columns[i].Kinds &^= value.Absents
				}
			}
			grew = grew || !slices.Equal(before, relation.Columns)
		}
		if !grew || !stratum.Recursive {
			n.reportMismatch()
			return
		}
	}
}

func classify(stratum *ir.Stratum) {
	var reads ir.Reads
	for _, relation := range stratum.Relations {
		for _, rule := range relation.Rules {
			reads |= rule.Body.Reads()
		}
	}
	for _, relation := range stratum.Relations {
		relation.Reads = reads
	}
}

// separateFacts moves the facts of a relation that also has rules over the request or the history into
// a static relation of their own, so that they are looked up rather than tried one by one.
func (a *Analysis) separateFacts(stratum *ir.Stratum) {
	const worthATable = 4
	for _, relation := range stratum.Relations {
		facts := slices.DeleteFunc(slices.Clone(relation.Rules), func(r *ir.Rule) bool { return !r.IsFact() })
		if relation.Reads == 0 || len(facts) < worthATable || slices.Contains(a.Outputs, relation) {
			continue
		}
		table := &ir.Relation{Name: relation.Name + " (facts)", Columns: relation.Columns, Rules: facts}
		table.Stratum = &ir.Stratum{Relations: []*ir.Relation{table}}
		a.Strata, a.factTables[relation] = append(a.Strata, table.Stratum), table
		relation.Rules = append(slices.DeleteFunc(relation.Rules, (*ir.Rule).IsFact), ir.CopyRule(facts[0].Written, table, nil))
	}
}

// Goal checks a query. If columns is nil, it reports every variable that each alternative binds.
func (a *Analysis) Goal(cond syntax.Cond, params, past, columns []string) (goal *ir.Goal, err error) {
	defer syntax.Catch(&err)
	a.references(cond, false, func(*ir.Relation, *syntax.Atom, bool) {})
	n := &normaliser{Analysis: a}
	goal = &ir.Goal{Columns: columns}
	outer := &scope{normaliser: n, names: map[string]*ir.Expr{}}
	for _, name := range params {
		param := &ir.Var{Name: name, Type: ir.Type{Kinds: value.JSON | value.Absents | value.Unknowns, Traced: true, Spread: ir.Many}}
		param.Type.Past = slices.Contains(past, name)
		goal.Params, outer.names[name] = append(goal.Params, param), param.Expr()
	}
	wanted := columns
	if columns == nil {
		wanted = slices.DeleteFunc(mentions(cond), func(name string) bool { return name[0] == '_' })
	}
	var scopes []*scope
	for _, conds := range n.alternatives(cond, outer, wanted) {
		scopes = append(scopes, outer.conjunction(conds, nil))
	}
	if columns == nil {
		goal.Columns = slices.DeleteFunc(wanted, func(name string) bool {
			return slices.ContainsFunc(scopes, func(s *scope) bool { return s.names[name] == nil })
		})
	}
	checkWidth(cond.Position(), len(goal.Columns))
	for _, s := range scopes {
		rule := &ir.Rule{Written: &syntax.Rule{Pos: cond.Position(), Body: cond}}
		for i, name := range goal.Columns {
			if rule.Head = append(rule.Head, s.expr(&syntax.Var{Pos: cond.Position(), Name: name})); rule.Head[i].Type.Past {
				goal.Past |= 1 << i
			}
		}
		rule.Body = s.body
		goal.Rules = append(goal.Rules, rule)
	}
	n.reportMismatch()
	return goal, nil
}
