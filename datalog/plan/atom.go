package plan

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
)

// atom chooses how to get at a relation's rows.
func (b *builder) atom(atom *ir.Literal) option {
	relation, entry := atom.Relation, b.anchorOf(atom)
	switch {
	case relation.Is(schema.Precedes):
		return b.precedes(atom)
	case entry != nil:
		return b.anchored(atom, entry)
	case relation.Reads == 0 || relation.Source != nil || relation.Recursive():
		return b.read(atom)
	}
	return b.call(atom, false)
}

func (b *builder) anchored(atom *ir.Literal, entry *ir.Var) option {
	if next := b.locate(entry, b.anchors[atom.Relation].scope); next.cost != costUnready {
		return next
	}
	switch {
	case b.readsStored(atom):
		return b.stored(atom, entry)
	case entry == b.here || b.bound[entry] && (b.adHoc && b.here == nil || atom.Relation.Is(schema.Members)):
		return b.direct(atom, entry)
	}
	return b.group(atom, entry)
}

// keyFor finds a pending equality that gives v a value.
func (b *builder) keyFor(v *ir.Var, column int) (Key, *ir.Literal) {
	for _, literal := range b.pending {
		if literal.Kind != ir.Equal {
			continue
		}
		if other, equality := otherSide(literal, v); other != nil && b.allBound(ir.VarsOf(other)) {
			return Key{Pos: literal.Pos, Column: column, Of: v.Expr(), Value: other, Equality: equality}, literal
		}
	}
	return Key{}, nil
}

// match uses every column whose value is known as a key, apart from the one to skip.
func (b *builder) match(atom *ir.Literal, skip int) (match Match, settled ir.Body) {
	settled = ir.Body{atom}
	for i, arg := range atom.Args {
		if i == skip {
			continue
		}
		if b.bound[arg] {
			match.Keys = append(match.Keys, Key{Pos: atom.Pos, Column: i, Of: arg.Expr(), Value: arg.Expr()})
		} else if key, equal := b.keyFor(arg, i); equal != nil {
			match.Keys, settled = append(match.Keys, key), append(settled, equal)
		}
	}
	for i, arg := range atom.Args {
		if i != skip && !b.bound[arg] && b.needed(arg, settled) {
			match.Binds = append(match.Binds, Bind{Column: i, Expr: arg.Expr()})
		}
	}
	return match, settled
}

// lookupCost ranks a lookup in rows that do not grow with history.
func lookupCost(match Match, relation *ir.Relation) cost {
	switch {
	case len(match.Binds) == 0:
		return costFunction
	case !relation.Reads.Fixed() || slices.ContainsFunc(match.Keys, func(k Key) bool { return len(ir.VarsOf(k.Value)) > 0 }):
		return costList
	}
	return costConstant
}

func (b *builder) read(atom *ir.Literal) option {
	relation := atom.Relation
	match, settled := b.match(atom, -1)
	step := Read{Match: match, Relation: relation, Delta: atom == b.delta, Once: len(match.Binds) == 0 && !b.bag}
	next := option{cost: lookupCost(match, relation), keys: len(match.Keys), loops: !step.Once}
	own := relation.Stratum != nil && relation.Stratum == b.growing
	sweeps := !own && relation.Reads&ir.ReadsHistory != 0
	switch {
	case step.Delta:
		next.cost = costDelta
	case own && len(match.Keys) == 0, sweeps:
		next.cost = costScan
	case relation.Source != nil && relation.Reads != 0 && !relation.Is(schema.Inputs):
		next.cost, next.loops = costRow, false
	}
	next.take = func() {
		if own || relation.Source == nil && relation.Reads != 0 {
			step.Fixpoint = b.fixpoint(relation.Stratum)
		}
		if sweeps {
			b.noteScan(atom, "the recursion in "+relation.Name+" is derived afresh for each check")
		}
		b.emit(step, settled...)
	}
	return next
}

// call runs a derived relation's rules on demand.
func (b *builder) call(atom *ir.Literal, here bool) option {
	relation, skip := atom.Relation, -1
	if here {
		skip = b.anchors[relation].column
	}
	match, settled := b.match(atom, skip)
	next := option{cost: lookupCost(match, relation), keys: len(match.Keys), loops: len(match.Binds) > 0}
	step := Call{Binds: match.Binds}
	var wanted schema.Columns
	for _, key := range match.Keys {
		if !b.idleKeys[relation].Has(key.Column) {
			step.Args = append(step.Args, key)
		} else {
			step.Keys, wanted = append(step.Keys, key), wanted|1<<key.Column
		}
	}
	for _, bind := range match.Binds {
		wanted |= 1 << bind.Column
	}
	if b.bag {
		wanted = 1<<len(atom.Args) - 1
	}
	if !here && relation.Reads&ir.ReadsHistory != 0 {
		switch {
		case len(b.procedure(relation, step.Args, wanted, here).Scans) > 0:
			next.cost = costScan
		case wanted == 0:
			next.cost = costProbe
		default:
			next.cost = costKeyed
		}
	}
	next.take = func() {
		step.Procedure, step.Width = b.procedure(relation, step.Args, wanted, here), wanted.Len()
		place := func(column *int) { *column = (wanted & (1<<*column - 1)).Len() }
		for i := range step.Keys {
			place(&step.Keys[i].Column)
		}
		for i := range step.Binds {
			place(&step.Binds[i].Column)
		}
		addScans(b.scans, step.Procedure.Scans...)
		b.emit(step, settled...)
	}
	return next
}

// direct reads the rows of an entry that is already known, without an index.
func (b *builder) direct(atom *ir.Literal, entry *ir.Var) option {
	relation, here := atom.Relation, entry == b.here
	switch {
	case relation.Source == nil:
		return b.call(atom, here)
	case relation.Is(schema.Members) && here:
		return option{cost: costTrivial, take: func() { b.remove(atom) }}
	case relation.Is(schema.Members):
		return option{cost: costTrivial, take: func() { b.emit(Locate{Entry: entry, Scope: relation.Source.Scope, Bound: true}, atom) }}
	}
	match, settled := b.match(atom, 0)
	step := ReadEntry{Match: match, Source: relation}
	next := option{cost: costRow, keys: len(match.Keys), loops: relation.Is(schema.Edges)}
	if !here {
		step.Entry, next.cost = entry, costKeyed
	} else if next.loops {
		next.cost = costProbe
	}
	next.take = func() { b.emit(step, settled...) }
	return next
}

// locate binds an entry that a pending equality names.
func (b *builder) locate(entry *ir.Var, scope schema.Scope) option {
	key, equal := b.keyFor(entry, 0)
	if b.bound[entry] || equal == nil {
		return unready
	}
	return option{cost: costFunction, take: func() {
		b.emit(Locate{Entry: entry, Scope: scope, Key: &key}, equal)
		b.bind(entry)
	}}
}

// sweep binds an entry to each one in a scope.
func (b *builder) sweep(atom *ir.Literal, entry *ir.Var, scope schema.Scope, settled ...*ir.Literal) option {
	return option{cost: costSweep, loops: true, take: func() {
		if b.bag || b.needed(entry, ir.Body{atom}) {
			b.noteScan(atom, "it visits every node in turn")
		}
		b.emit(Locate{Entry: entry, Scope: scope, After: b.after(entry)}, settled...)
		b.bind(entry)
	}}
}

func (b *builder) precedes(atom *ir.Literal) option {
	earlier, later, scope := atom.Args[0], atom.Args[1], atom.Relation.Source.Scope
	for _, node := range atom.Args {
		if next := b.locate(node, scope); next.cost != costUnready {
			return next
		}
	}
	if !b.bound[later] {
		return b.sweep(atom, later, scope)
	}
	step := Precede{Earlier: earlier, Later: later, Scope: scope, Bound: b.bound[earlier]}
	if step.Bound {
		return option{cost: costTrivial, take: func() { b.emit(step, atom) }}
	}
	return option{cost: costSweep, keys: 1, loops: true, take: func() {
		if b.bag || b.needed(earlier, ir.Body{atom}) {
			b.noteScan(atom, "it visits every earlier node in turn")
		}
		b.emit(step, atom)
	}}
}

// ordering finds a pending `precedes` with node on one side and a bound variable on the other.
func (b *builder) ordering(node *ir.Var, side int) *ir.Literal {
	for _, literal := range b.pending {
		if literal.Kind == ir.Atom && literal.Relation.Is(schema.Precedes) && literal.Args[side] == node && b.bound[literal.Args[1-side]] {
			return literal
		}
	}
	return nil
}

// after is a bound node that node must depend on, or nil.
func (b *builder) after(node *ir.Var) *ir.Var {
	if literal := b.ordering(node, 1); literal != nil {
		return literal.Args[0]
	}
	return nil
}
