package plan

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
)

// rewrite gives a body in which duplicates do not count a form that more of it can be indexed in. The
// variables in shared are read or given by whatever is around the body.
func (c *Catalog) rewrite(body ir.Body, shared []*ir.Var) ir.Body {
	body = slices.Clone(body)
	for i, literal := range body {
		if literal.Kind != ir.Atom {
			continue
		}
		if relation, args := literal.Underlying(); relation.Source != nil {
			body[i] = &ir.Literal{Kind: ir.Atom, Pos: literal.Pos, Relation: relation, Args: args}
		} else if twin := c.lifted[literal.Relation]; twin != nil {
			entry := &ir.Var{Name: "the node behind " + literal.Relation.Name, Type: twin.Columns[len(literal.Args)]}
			body[i] = &ir.Literal{Kind: ir.Atom, Pos: literal.Pos, Relation: twin, Args: append(slices.Clip(literal.Args), entry)}
		}
	}
	for _, literal := range slices.Clone(body) {
		if literal.Kind == ir.Atom && literal.Relation.Is(schema.Precedes) && slices.Contains(body, literal) {
			body = c.askOfLater(body, literal, shared)
		}
	}
	return body
}

// askOfLater turns
//
//	result(x, "fetch", _, _), precedes(x, y), result(y, "send", _, _)
//
// into a question about y alone, "does a fetch precede it?", if nothing else ties x to the rest.
func (c *Catalog) askOfLater(body ir.Body, precedes *ir.Literal, shared []*ir.Var) ir.Body {
	earlier, later := precedes.Args[0], precedes.Args[1]
	rest := without(body, ir.Body{precedes})
	part, reached := connected(rest, []*ir.Var{earlier}, nil)
	rest = without(rest, part)
	part = append(part, precedes)
	look := lookback{Catalog: c, node: later, scope: precedes.Relation.Source.Scope, nested: true}
	if _, looksBack := look.body(part, nil); !looksBack || reached[later] || overlaps(shared, reached) ||
		!slices.ContainsFunc(rest, func(l *ir.Literal) bool { return c.anchorOf(l) == later }) {
		return body
	}
	// The later node is in the scope of `precedes`, which may be narrower than that of its own atoms.
	if members := c.program.Source(schema.Members, look.scope); members != nil {
		rest = append(rest, &ir.Literal{Kind: ir.Atom, Pos: precedes.Pos, Relation: members, Args: []*ir.Var{later}})
	}
	return append(rest, &ir.Literal{Kind: ir.Exists, Pos: precedes.Pos, Bodies: []ir.Body{part}, Needs: []*ir.Var{later}})
}

// connected is the literals that some variables lead to through shared variables that are not yet bound,
// and all of those variables.
func connected(body ir.Body, from []*ir.Var, bound map[*ir.Var]bool) (part ir.Body, reached map[*ir.Var]bool) {
	reached = map[*ir.Var]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if v := queue[0]; !bound[v] && !reached[v] {
			reached[v] = true
			for _, literal := range body {
				if slices.Contains(literal.Vars(), v) && !slices.Contains(part, literal) {
					part, queue = append(part, literal), append(queue, literal.Vars()...)
				}
			}
		}
	}
	return part, reached
}
