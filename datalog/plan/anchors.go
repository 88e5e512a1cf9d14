package plan

import (
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A relation is anchored if each row belongs to the entry named in one column: it is true or not given
// that entry and its ancestors alone. Such a row is settled when the entry is appended, and a request
// sees it exactly when the entry is in scope.
type anchor struct {
	column  int
	scope   schema.Scope
	earlier schema.Columns // Columns that name a node which the anchor depends on.
	carried bool           // The relation is recursive, always through earlier nodes.
}

// A Catalog is what is worked out once for a program, and shared by all of its plans.
type Catalog struct {
	program *ir.Program
	anchors map[*ir.Relation]*anchor
	rules   map[*ir.Relation][]*ir.Rule
	guards  map[*ir.Relation]*Guard

	// The columns that it spares a relation's rules no work to know. Without such keys, its callers share
	// one result.
	idleKeys map[*ir.Relation]schema.Columns

	// A relation such as
	//
	//	read(path) :- output(_, "read_file", f, _), path = f.path.
	//
	// would be anchored if it kept its node. Its lifted twin does, in one more column, and stands in for
	// it wherever duplicates do not count. Conditions on path then join the view.
	lifted map[*ir.Relation]*ir.Relation
}

// NewCatalog studies a program.
func NewCatalog(program *ir.Program) *Catalog {
	c := &Catalog{
		program:  program,
		anchors:  map[*ir.Relation]*anchor{},
		rules:    map[*ir.Relation][]*ir.Rule{},
		guards:   map[*ir.Relation]*Guard{},
		idleKeys: map[*ir.Relation]schema.Columns{},
		lifted:   map[*ir.Relation]*ir.Relation{},
	}
	for _, relation := range program.Relations {
		if source := relation.Source; source != nil && source.Scope.Logged() && source.Shape != schema.Precedes {
			c.anchors[relation] = &anchor{scope: source.Scope}
			if source.Shape == schema.Edges {
				c.anchors[relation].earlier = 1 << 1
			}
		}
	}
	for _, stratum := range program.Strata {
		c.study(stratum)
	}
	return c
}

func (c *Catalog) study(stratum *ir.Stratum) {
	for _, relation := range stratum.Relations {
		for _, rule := range relation.Rules {
			if !slices.ContainsFunc(rule.Body, func(l *ir.Literal) bool { return l.Kind == ir.Atom && c.isEmpty(l.Relation, stratum) }) {
				c.rules[relation] = append(c.rules[relation], &ir.Rule{Written: rule.Written, Head: rule.Head, Body: c.rewrite(rule.Body, ir.VarsOf(rule.Head...))})
			}
		}
	}
	first := stratum.Relations[0]
	if !slices.ContainsFunc(stratum.Relations, func(r *ir.Relation) bool { return len(c.rules[r]) > 0 }) {
		return
	}
	if first.Reads&^ir.ReadsAmbient == ir.ReadsHistory && !c.findAnchor(stratum) && !stratum.Recursive {
		c.findHiddenAnchor(first)
	}
	if !stratum.Recursive && first.Reads != 0 {
		c.guards[first] = c.relationGuard(first)
	}
	if !stratum.Recursive && first.Reads&^ir.ReadsAmbient == ir.ReadsRequest {
		for column := range first.Columns {
			if !slices.ContainsFunc(c.rules[first], func(rule *ir.Rule) bool { return c.narrows(rule, c.rules[first][0], column) }) {
				c.idleKeys[first] |= 1 << column
			}
		}
	}
}

// narrows reports whether knowing a column of its head lets a rule over the request be skipped in favour
// of another, or look up facts that it would otherwise loop over. The request's own rows are few.
func (c *Catalog) narrows(rule, another *ir.Rule, column int) bool {
	head := rule.Head[column]
	if head.Op == ir.OpConst {
		return !value.Equal(head.Value, another.Head[column].Value)
	}
	return slices.ContainsFunc(rule.Body, func(atom *ir.Literal) bool {
		at := slices.Index(atom.Args, head.Var)
		return at >= 0 && (atom.Relation.Source == nil || atom.Relation.Reads == 0) && !c.idleKeys[atom.Relation].Has(at)
	})
}

// isEmpty reports whether a relation of an earlier stratum has no rules left. A rule that needs one is
// dropped, so the parts of a module that a policy does not configure are never indexed.
func (c *Catalog) isEmpty(relation *ir.Relation, current *ir.Stratum) bool {
	return relation.Source == nil && relation.Stratum != current && len(c.rules[relation]) == 0
}

// findAnchor tries each column, the same one for every relation of the stratum.
func (c *Catalog) findAnchor(stratum *ir.Stratum) bool {
	narrowest := slices.MinFunc(stratum.Relations, func(a, b *ir.Relation) int { return len(a.Columns) - len(b.Columns) })
	for column := range narrowest.Columns {
		if found := c.anchorAt(stratum, column); found != nil {
			for _, relation := range stratum.Relations {
				c.anchors[relation] = found
			}
			return true
		}
	}
	return false
}

func (c *Catalog) anchorAt(stratum *ir.Stratum, column int) *anchor {
	found := &anchor{column: column, earlier: ^schema.Columns(0), carried: stratum.Recursive}
	for _, relation := range stratum.Relations {
		for _, rule := range c.rules[relation] {
			look := lookback{Catalog: c, node: rule.Head[column].Var, column: column}
			if stratum.Recursive {
				look.recursion = stratum
			}
			earlier, ok := look.rule(rule.Body)
			if !ok || found.scope != 0 && found.scope != look.scope {
				return nil
			}
			var columns schema.Columns
			for i, head := range rule.Head {
				if earlier[head.Var] {
					columns |= 1 << i
				}
			}
			if stratum.Recursive && columns != 0 {
				return nil // It would hold a row for every pair of nodes.
			}
			found.scope, found.earlier = look.scope, found.earlier&columns
		}
	}
	return found
}

func (c *Catalog) findHiddenAnchor(relation *ir.Relation) {
	width := len(relation.Columns)
	twin := &ir.Relation{Name: relation.Name + " (lifted)", Reads: relation.Reads, Columns: append(slices.Clip(relation.Columns), ir.Type{})}
	twin.Stratum = &ir.Stratum{Relations: []*ir.Relation{twin}}
	for _, rule := range c.rules[relation] {
		i := slices.IndexFunc(rule.Body, func(atom *ir.Literal) bool {
			look := lookback{Catalog: c, node: c.anchorOf(atom)}
			_, ok := look.rule(rule.Body)
			return ok
		})
		if i < 0 {
			return
		}
		entry := c.anchorOf(rule.Body[i])
		twin.Columns[width] = entry.Type
		twin.Rules = append(twin.Rules, &ir.Rule{Written: rule.Written, Head: append(slices.Clip(rule.Head), entry.Expr()), Body: rule.Body})
	}
	c.rules[twin] = twin.Rules
	if found := c.anchorAt(twin.Stratum, width); found != nil {
		c.anchors[twin], c.lifted[relation] = found, twin
		c.guards[twin] = c.relationGuard(twin)
	}
}

// anchorOf is the variable that names the entry of an anchored atom, and nil for any other literal.
func (c *Catalog) anchorOf(literal *ir.Literal) *ir.Var {
	if found := c.anchors[literal.Relation]; found != nil {
		return literal.Args[found.column]
	}
	return nil
}

// A lookback checks that some literals speak only of one node and of nodes that it depends on.
type lookback struct {
	*Catalog
	node   *ir.Var
	scope  schema.Scope
	nested bool

	recursion *ir.Stratum // The stratum being tried, whose atoms are taken to be anchored at column.
	column    int
}

// rule settles the scope, which is the narrowest among the node's own atoms, and checks a whole body.
func (l *lookback) rule(body ir.Body) (earlier map[*ir.Var]bool, ok bool) {
	l.scope = schema.ScopeCount
	for _, literal := range body {
		if found, entry := l.anchored(literal); entry == l.node && found != nil {
			l.scope = min(l.scope, found.scope)
		}
	}
	if l.scope == schema.ScopeCount {
		return nil, false
	}
	return l.body(body, nil)
}

// anchored is a literal's anchor. Only a recursion or a subquery may look back through `precedes`: a plain
// rule would index a row for every pair of nodes, which a check can test on demand instead.
func (l *lookback) anchored(literal *ir.Literal) (*anchor, *ir.Var) {
	if (l.recursion != nil || l.nested) && literal.Kind == ir.Atom && literal.Relation.Is(schema.Precedes) {
		return &anchor{column: 1, scope: literal.Relation.Source.Scope, earlier: 1 << 0}, literal.Args[1]
	}
	return l.anchors[literal.Relation], l.anchorOf(literal)
}

func (l *lookback) body(body ir.Body, outer map[*ir.Var]bool) (earlier map[*ir.Var]bool, ok bool) {
	earlier = map[*ir.Var]bool{}
	maps.Copy(earlier, outer)
	for known := -1; known < len(earlier); {
		known = len(earlier)
		for _, literal := range body {
			found, entry := l.anchored(literal)
			for i, arg := range literal.Args {
				if found != nil && found.earlier.Has(i) && (entry == l.node || earlier[entry]) {
					earlier[arg] = true
				}
			}
		}
	}
	for _, literal := range body {
		if !l.literal(literal, earlier) {
			return nil, false
		}
	}
	return earlier, !earlier[l.node]
}

func (l *lookback) literal(literal *ir.Literal, earlier map[*ir.Var]bool) bool {
	for _, nested := range literal.Bodies {
		inner := *l
		inner.nested = true
		if _, ok := inner.body(nested, earlier); !ok {
			return false
		}
	}
	switch {
	case literal.Op == ir.Latest:
		return false // It compares the nodes that its targets name, which may be any.
	case literal.Kind != ir.Atom || literal.Relation.Reads.Fixed():
		return true
	case l.recursion != nil && literal.Relation.Stratum == l.recursion:
		return earlier[literal.Args[l.column]]
	}
	found, entry := l.anchored(literal)
	return found != nil && (entry == l.node || earlier[entry]) && found.scope >= l.scope && found.scope.Log() == l.scope.Log()
}
