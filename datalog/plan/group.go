package plan

import (
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
)

// A group is the pending literals that speak of one entry, and so can run when it is appended.
type group struct {
	*builder
	entry   *ir.Var
	scope   schema.Scope
	members ir.Body
	local   map[*ir.Var]bool
}

func (b *builder) gather(entry *ir.Var, log schema.Log) *group {
	g := &group{builder: b, entry: entry, scope: schema.ScopeCount, local: map[*ir.Var]bool{}}
	for _, literal := range b.pending {
		if b.anchorOf(literal) == entry && b.anchors[literal.Relation].scope.Log() == log && !b.readsStored(literal) {
			g.scope = min(g.scope, b.anchors[literal.Relation].scope)
			g.add(literal)
		}
	}
	for size := 0; size < len(g.members); {
		size = len(g.members)
		for _, literal := range b.pending {
			if !slices.Contains(g.members, literal) && (g.decides(literal) || g.benefitsFrom(literal)) {
				g.add(literal)
			}
		}
	}
	return g
}

func (g *group) add(literal *ir.Literal) {
	g.members = append(g.members, literal)
	for _, v := range literal.Binds() {
		g.local[v] = true
	}
}

// decides reports whether the entry and the group's variables are enough to run a literal.
func (g *group) decides(literal *ir.Literal) bool {
	if literal.Kind == ir.Atom {
		return g.static(literal) && overlaps(literal.Args, g.local) || g.isParent(literal)
	}
	look := lookback{Catalog: g.Catalog, node: g.entry, scope: g.scope}
	return len(literal.Needs) > 0 && within(literal.Needs, g.local) && look.literal(literal, nil) && !g.looksAtItself(literal)
}

// isParent reports whether an atom speaks of a node that the group's edges lead to. If the entry is
// known, its edges are followed on demand instead.
func (g *group) isParent(atom *ir.Literal) bool {
	node := g.anchorOf(atom)
	if node == nil || g.bound[node] || g.bound[g.entry] {
		return false
	}
	look := lookback{Catalog: g.Catalog, node: g.entry, scope: g.scope}
	earlier, ok := look.body(g.members, nil)
	return ok && earlier[node] && look.literal(atom, earlier) && !g.looksAtItself(atom)
}

// looksAtItself reports whether a literal might read the view that is being planned. That view reads the
// group's, so it is filled later and would not have the entry's rows yet.
func (g *group) looksAtItself(literal *ir.Literal) bool {
	for nested := range (ir.Body{literal}).All() {
		if found := g.anchors[nested.Relation]; g.here != nil && found != nil && found.carried {
			return true
		}
	}
	return false
}

func (g *group) static(literal *ir.Literal) bool {
	look := lookback{Catalog: g.Catalog}
	return (ir.Body{literal}).Reads().Fixed() && look.literal(literal, nil)
}

// benefitsFrom reports whether a loop over constants would let the group decide more, as the first
// literal does in `field in ["to", "cc"], args[field] = "x"`.
func (g *group) benefitsFrom(loop *ir.Literal) bool {
	if len(loop.Binds()) == 0 || len(loop.Needs) > 0 || !g.static(loop) {
		return false
	}
	constants := map[*ir.Var]bool{}
	for _, v := range loop.Binds() {
		constants[v] = !g.bound[v]
	}
	for size := 0; size < len(constants); {
		size = len(constants)
		for _, literal := range g.pending {
			if literal.Var != nil && len(literal.Needs) > 0 && within(literal.Needs, constants) && g.static(literal) {
				constants[literal.Var] = true
			}
		}
	}
	both := maps.Clone(constants)
	maps.Copy(both, g.local)
	joins := func(vars []*ir.Var) bool {
		return within(vars, both) && overlaps(vars, constants) && overlaps(vars, g.local)
	}
	return slices.ContainsFunc(g.pending, func(l *ir.Literal) bool {
		return joins(l.Needs) || joins(ir.VarsOf(l.Left)) || joins(ir.VarsOf(l.Right))
	})
}

// isLocal reports whether the group can work out an expression that the body cannot yet.
func (g *group) isLocal(expr *ir.Expr) bool {
	vars := ir.VarsOf(expr)
	return within(vars, g.local) && !g.allBound(vars)
}

// keys finds the group's values that must equal ones which are already known.
func (g *group) keys() (keys []Key, settled ir.Body) {
	for _, member := range g.members {
		for _, v := range member.Args {
			if g.bound[v] && v != g.entry && !slices.ContainsFunc(keys, func(k Key) bool { return k.Of.Var == v }) {
				keys = append(keys, Key{Pos: member.Pos, Of: v.Expr(), Value: v.Expr()})
			}
		}
	}
	for _, l := range g.pending {
		if l.Kind != ir.Equal || slices.Contains(g.members, l) {
			continue
		}
		for _, key := range []Key{{Of: l.Left, Value: l.Right, Equality: l.Equality}, {Of: l.Right, Value: l.Left, Equality: l.Equality.Swapped()}} {
			if key.Pos = l.Pos; g.isLocal(key.Of) && g.allBound(ir.VarsOf(key.Value)) {
				keys, settled = append(keys, key), append(settled, l)
			}
		}
	}
	return keys, settled
}

// outputs finds what the rest of the body reads from the group: the largest expressions that the group
// can work out, so that `limit.amount` is stored and `limit` is not.
func (g *group) outputs(rest ir.Body, wanted []*ir.Expr) []*ir.Expr {
	var outputs []*ir.Expr
	collect := func(expr *ir.Expr) bool {
		local := g.isLocal(expr)
		if local {
			outputs = append(outputs, expr)
		}
		return !local
	}
	for literal := range rest.All() {
		for _, arg := range literal.Args {
			collect(arg.Expr())
		}
		for _, expr := range literal.Exprs() {
			expr.Walk(collect)
		}
	}
	for _, expr := range wanted {
		expr.Walk(collect)
	}
	return outputs
}

// bulky finds a member whose large column would have to be stored whole.
func (g *group) bulky(columns []*ir.Expr) *ir.Literal {
	for _, member := range g.members {
		for i, arg := range member.Args {
			stored := slices.ContainsFunc(columns, func(e *ir.Expr) bool { return e.Var == arg })
			if g.anchorOf(member) == g.entry && (stored && member.Relation.Columns[i].Spread == ir.Bulky || member.Relation.Is(schema.Edges)) {
				return member
			}
		}
	}
	return nil
}
