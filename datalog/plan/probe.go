package plan

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
)

// group answers an atom, and every other literal about its entry, with one probe of a view.
func (b *builder) group(atom *ir.Literal, entry *ir.Var) option {
	g := b.gather(entry, b.anchors[atom.Relation].scope.Log())
	keys, settled := g.keys()
	probe := &Probe{Scope: g.scope, Bag: b.bag}
	settled = b.position(probe, entry, append(settled, g.members...))
	rest := without(b.pending, settled)

	view := &View{Log: g.scope.Log(), Bag: b.bag}
	wanted := b.wanted
	if len(rest) == 0 && probe.At == nil && g.folds() {
		view.Op, wanted = b.op, nil
		if b.op != ir.Count && b.op != ir.Latest {
			view.Amount = b.wanted[0]
		}
	}
	outputs := slices.DeleteFunc(g.outputs(rest, wanted), func(output *ir.Expr) bool {
		if output.Var == entry {
			probe.Entry = entry
		}
		return output.Var == entry
	})
	if probe.At != nil {
		stored := slices.Clone(outputs)
		for _, key := range keys {
			stored = append(stored, key.Of)
		}
		if member := g.bulky(stored); member != nil {
			return b.direct(member, entry)
		}
		if !fewValues(outputs...) {
			keys = append(keys, Key{Pos: atom.Pos, Of: entry.Expr(), Value: entry.Expr()})
		}
	} else if len(g.members) == 1 && atom.Relation.Is(schema.Members) && probe.Before == nil && view.Op == ir.Any {
		return b.sweep(atom, entry, g.scope, atom)
	}
	return b.probeOption(atom, probe, keys, outputs, view.Op != ir.Any, func() {
		probe.View = g.share(view, probe, keys, outputs)
		if view.Op != ir.Any {
			b.emit(Fold{probe}, settled...)
		} else {
			b.emit(probe, settled...)
		}
	})
}

// folds reports whether the enclosing aggregate's target can be reduced inside the view.
func (g *group) folds() bool {
	if g.op == ir.Latest {
		return g.wanted[0].Var == g.entry && g.scope.Log() == schema.NodeLog
	}
	vars := ir.VarsOf(g.wanted...)
	return g.op != ir.Any && within(vars, g.local) && !overlaps(vars, g.bound)
}

// position limits a probe to a known entry, or to those on one side of a known node.
func (b *builder) position(probe *Probe, entry *ir.Var, settled ir.Body) ir.Body {
	if b.bound[entry] {
		probe.At = entry
		return settled
	}
	if probe.Scope.Log() != schema.NodeLog {
		return settled
	}
	probe.After = b.after(entry)
	// Scopes are closed under dependence, so what precedes a node in a narrower scope is in this one.
	if before := b.ordering(entry, 0); before != nil && before.Relation.Source.Scope <= probe.Scope {
		probe.Before, probe.Scope = before.Args[1], before.Relation.Source.Scope
		return append(settled, before)
	}
	return settled
}

func (b *builder) probeOption(atom *ir.Literal, probe *Probe, keys []Key, outputs []*ir.Expr, folds bool, take func()) option {
	eachEntry := !folds && (b.bag || probe.Entry != nil)
	next := option{cost: costProbe, keys: len(keys), loops: eachEntry || len(outputs) > 0, take: take}
	narrow := probe.At != nil || probe.After != nil || slices.ContainsFunc(keys, func(key Key) bool { return !fewValues(key.Of) })
	switch {
	case !next.loops:
	case narrow || !eachEntry && fewValues(outputs...):
		next.cost = costKeyed
	default:
		next.cost = costScan
		next.take = func() {
			b.noteScan(atom, "it visits each match in the history, since no = ties the match to the request")
			take()
		}
	}
	return next
}

func fewValues(exprs ...*ir.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e *ir.Expr) bool { return e.Type.Spread != ir.Few })
}

// share lays out the view's columns, and returns the planner's one view of that content.
func (g *group) share(view *View, probe *Probe, keys []Key, outputs []*ir.Expr) *View {
	names := newNamer(g.entry)
	description := names.body(g.members)
	var columns []*ir.Expr
	var texts []string
	for i, key := range keys {
		key.Column, view.Keyed = i, view.Keyed|1<<i
		probe.Keys, columns, texts = append(probe.Keys, key), append(columns, key.Of), append(texts, names.expr(key.Of))
	}
	for _, output := range outputs {
		text := names.expr(output)
		if !slices.Contains(texts, text) {
			columns, texts = append(columns, output), append(texts, text)
		}
		probe.Binds = append(probe.Binds, Bind{Column: slices.Index(texts, text), Expr: output})
	}
	view.Key = names.view(view, description, texts)
	if shared := g.views[view.Key]; shared != nil {
		return shared
	}
	g.fill(view, &ir.Rule{Written: g.written, Head: columns, Body: g.members}, g.entry)
	return view
}

// fill plans the rule that indexes one entry.
func (b *builder) fill(view *View, rule *ir.Rule, entry *ir.Var) {
	b.views[view.Key] = view
	view.Ambient = b.ambient(rule, view.Amount)
	inner := b.builder(rule, b.scans)
	inner.bag, inner.wanted = view.Bag, []*ir.Expr{view.Amount}
	inner.startAt(entry, view.Log)
	if view.Carried {
		inner.wanted = slices.Clip(rule.Head)
		inner.call(rule.Body[0], true).take()
	}
	view.Rule = inner.rule(nil, rule.Head)
}

// ambient is every ambient value of the prelude if a view depends on any.
func (c *Catalog) ambient(rule *ir.Rule, amount *ir.Expr) (names []string) {
	computed := &ir.Literal{Left: amount, Targets: rule.Head}
	if append(slices.Clip(rule.Body), computed).Reads()&ir.ReadsAmbient == 0 {
		return nil
	}
	for _, function := range c.program.Prelude.Functions {
		names = append(names, function.Ambient...)
	}
	slices.Sort(names)
	return append(slices.Compact(names), schema.PastAmbient)
}

// readsStored reports whether an atom goes straight to the view that carries its relation.
func (b *builder) readsStored(atom *ir.Literal) bool {
	return b.anchors[atom.Relation].carried && (b.here != nil || b.bound[b.anchorOf(atom)])
}

// stored probes the view that holds all of a recursive relation. Its columns are the relation's, or none
// if the anchor is the only one.
func (b *builder) stored(atom *ir.Literal, entry *ir.Var) option {
	found := b.anchors[atom.Relation]
	match, settled := b.match(atom, found.column)
	probe := &Probe{Match: match, Scope: found.scope, Bag: b.bag}
	settled = b.position(probe, entry, settled)
	if probe.At == nil && b.needed(entry, settled) {
		probe.Entry = entry
	}
	if probe.At != nil && len(atom.Args) > 1 {
		probe.Keys = append(probe.Keys, Key{Pos: atom.Pos, Column: found.column, Of: entry.Expr(), Value: entry.Expr()})
	}
	var outputs []*ir.Expr
	for _, bind := range match.Binds {
		outputs = append(outputs, bind.Expr)
	}
	return b.probeOption(atom, probe, match.Keys, outputs, false, func() {
		key := "carried " + atom.Relation.Name
		if b.views[key] == nil {
			rule := ir.CopyRule(b.written, atom.Relation, nil)
			anchor := rule.Head[found.column].Var
			if len(rule.Head) == 1 {
				rule.Head = nil
			}
			b.fill(&View{Key: key, Carried: true}, rule, anchor)
		}
		probe.View = b.views[key]
		b.emit(probe, settled...)
	})
}
