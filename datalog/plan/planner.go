package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
)

// A planner makes the plans of one entry point, sharing procedures and views among them.
type planner struct {
	*Catalog
	procedures map[signature]*Procedure
	views      map[string]*View
	fixpoints  map[*ir.Stratum]*Fixpoint

	// An ad hoc query runs once, so it reads an entry that it can name rather than index them all.
	adHoc bool
}

func (c *Catalog) planner() *planner {
	return &planner{Catalog: c, procedures: map[signature]*Procedure{}, views: map[string]*View{}, fixpoints: map[*ir.Stratum]*Fixpoint{}}
}

// Outputs plans every rule of the prelude's outputs, in order.
func (c *Catalog) Outputs() *Procedure {
	p, root := c.planner(), &Procedure{}
	for _, output := range c.program.Outputs {
		rules := c.rules[output]
		if output.Recursive() {
			rules = []*ir.Rule{ir.CopyRule(output.Written[0], output, nil)}
		}
		for _, rule := range rules {
			root.Rules = append(root.Rules, p.builder(rule, &root.Scans).rule(output, rule.Head))
		}
	}
	return root
}

// Goal plans a query.
func (c *Catalog) Goal(goal *ir.Goal) *Procedure {
	p, root := c.planner(), &Procedure{Params: goal.Params}
	p.adHoc = true
	for _, rule := range goal.Rules {
		b := p.builder(&ir.Rule{Written: rule.Written, Body: c.rewrite(rule.Body, append(ir.VarsOf(rule.Head...), goal.Params...))}, &root.Scans)
		b.bind(goal.Params...)
		root.Rules = append(root.Rules, b.rule(nil, rule.Head))
	}
	return root
}

// Static plans the strata whose rows are known at compile time, each after those that it reads.
func (c *Catalog) Static() []*Fixpoint {
	var fixpoints []*Fixpoint
	p := c.planner()
	for _, stratum := range c.program.Strata {
		if stratum.Relations[0].Reads == 0 {
			fixpoints = append(fixpoints, p.fixpoint(stratum))
		}
	}
	return fixpoints
}

func (p *planner) fixpoint(stratum *ir.Stratum) *Fixpoint {
	if planned := p.fixpoints[stratum]; planned != nil {
		return planned
	}
	fixpoint := &Fixpoint{Stratum: stratum}
	p.fixpoints[stratum] = fixpoint
	for _, relation := range stratum.Relations {
		for _, rule := range p.rules[relation] {
			variant := func(delta *ir.Literal) *Rule {
				b := p.builder(rule, &fixpoint.Scans)
				b.growing, b.delta = stratum, delta
				return b.rule(relation, rule.Head)
			}
			before := len(fixpoint.Rounds)
			for _, literal := range rule.Body {
				if literal.Kind == ir.Atom && literal.Relation.Stratum == stratum {
					fixpoint.Rounds = append(fixpoint.Rounds, variant(literal))
				}
			}
			if len(fixpoint.Rounds) == before {
				fixpoint.Seeds = append(fixpoint.Seeds, variant(nil))
			}
		}
	}
	return fixpoint
}

// A signature is one way of calling a relation.
type signature struct {
	relation      *ir.Relation
	keyed, wanted schema.Columns
	here          bool   // For the entry being indexed.
	clashes       string // How keys compare with constants, and what to call them if they clash.
}

// procedure pushes each key into the relation's rules, as an equality with that column of the head.
func (p *planner) procedure(relation *ir.Relation, keys []Key, wanted schema.Columns, here bool) *Procedure {
	sig := signature{relation: relation, wanted: wanted, here: here}
	var clashes strings.Builder
	for _, key := range keys {
		if sig.keyed |= 1 << key.Column; !key.Equality.Plain() {
			fmt.Fprintf(&clashes, "%d %#v %q", key.Column, key.Equality, key.Value.Label())
		}
	}
	sig.clashes = clashes.String()
	if planned := p.procedures[sig]; planned != nil {
		return planned
	}
	procedure := &Procedure{}
	p.procedures[sig] = procedure
	for _, key := range keys {
		param := &ir.Var{Name: "the value sought in " + relation.ColumnLabel(key.Column), Type: key.Value.Type}
		if !key.Equality.Plain() {
			param.Name = key.Value.Label()
		}
		procedure.Params = append(procedure.Params, param)
	}
	for _, rule := range p.rules[relation] {
		b := p.builder(rule, &procedure.Scans)
		b.bind(procedure.Params...)
		for i, key := range keys {
			b.pending = append(b.pending, ir.NewEqual(rule.Written.Pos, rule.Head[key.Column], procedure.Params[i].Expr(), key.Equality))
		}
		if found := p.anchors[relation]; here {
			b.startAt(rule.Head[found.column].Var, found.scope.Log())
		}
		var head []*ir.Expr
		for i, column := range rule.Head {
			if wanted.Has(i) {
				head = append(head, column)
			}
		}
		procedure.Rules = append(procedure.Rules, b.rule(relation, head))
	}
	return procedure
}

func addScans(to *[]Scan, scans ...Scan) {
	for _, scan := range scans {
		if !slices.Contains(*to, scan) {
			*to = append(*to, scan)
		}
	}
}
