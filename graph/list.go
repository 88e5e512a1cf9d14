package graph

import (
	"slices"

	"github.com/forebear-dev/forebear/internal/posset"
)

// A list shorter than this is not worth comparing with others to find a shared start.
const longList = 8

// A List is ordered inputs: the first `shared` inputs of the node at base, and then its own. A model
// call depends on every earlier message, so without the shared part n messages would take n²/2 edges.
//
// The base always supplies at least one input of its own, so expanding a list takes linear time.
type List struct {
	base, shared int32
	own          []int32
}

// Len is the number of inputs.
func (l List) Len() int { return int(l.shared) + len(l.own) }

// Inputs is the inputs of the node at a position.
func (g *Graph) Inputs(position int) List {
	node, start := &g.nodes[position], int32(0)
	if position > 0 {
		start = g.nodes[position-1].end
	}
	return List{base: node.base, shared: node.shared, own: g.inputs[start:node.end:node.end]}
}

// Resolve finds inputs by id. Nil ids with no prefix are the default inputs of a new message. It may
// use the storage of reuse. An id that was never recorded is ErrInvalid.
func (g *Graph) Resolve(prefix Prefix, ids []string, reuse List) (List, error) {
	list := List{own: reuse.own[:0]}
	if ids == nil && prefix == (Prefix{}) {
		if end := int32(g.Len()); end > 0 {
			for at := end - max(g.nodes[end-1].run, 1); at < end; at++ {
				list.own = append(list.own, at)
			}
		}
		return list, nil
	}
	if prefix != (Prefix{}) {
		base, found := g.positions[prefix.Node]
		if !found {
			return list, unrecorded(prefix.Node)
		}
		if have := g.Inputs(int(base)).Len(); prefix.Count < 0 || prefix.Count > have {
			return list, Refuse(ErrInvalid, "node %q has %d inputs, so %d cannot be shared", prefix.Node, have, prefix.Count)
		}
		list.base, list.shared = g.shortest(base, int32(prefix.Count))
	}
	for _, id := range ids {
		at, found := g.positions[id]
		if !found {
			return list, unrecorded(id)
		}
		list.own = append(list.own, at)
	}
	return list, nil
}

// CheckRecorded is the error that Resolve gave for a missing input when the graph had only length nodes.
func (g *Graph) CheckRecorded(prefix Prefix, ids []string, length int) error {
	if prefix != (Prefix{}) {
		ids = append([]string{prefix.Node}, ids...)
	}
	for _, id := range ids {
		if at, found := g.Position(id); !found || at >= length {
			return unrecorded(id)
		}
	}
	return nil
}

func unrecorded(id string) error { return Refuse(ErrInvalid, "the input %.80q was never recorded", id) }

// shortest names the same prefix by the earliest node that has all of it.
func (g *Graph) shortest(base, count int32) (int32, int32) {
	if count == 0 {
		return 0, 0
	}
	for count <= g.nodes[base].shared {
		base = g.nodes[base].base
	}
	return base, count
}

// sharedPart is the list that a list's shared inputs form.
func (g *Graph) sharedPart(list List) List {
	part := g.Inputs(int(list.base))
	part.own = part.own[:list.shared-part.shared]
	return part
}

// Last appends the positions of the last n inputs of a list, in order.
func (g *Graph) Last(dst []int32, list List, n int) []int32 {
	start, missing := len(dst), min(n, list.Len())
	dst = slices.Grow(dst, missing)[:start+missing]
	for {
		taken := min(missing, len(list.own))
		missing -= taken
		copy(dst[start+missing:], list.own[len(list.own)-taken:])
		if missing == 0 {
			return dst
		}
		list = g.sharedPart(list)
	}
}

// Expand appends the position of every input of a list, in order.
func (g *Graph) Expand(dst []int32, list List) []int32 { return g.Last(dst, list, list.Len()) }

// Distinct is the position of each input of a list once, in rising order. It uses the storage of reuse.
func (g *Graph) Distinct(reuse []int32, list List) []int32 {
	positions := g.Expand(reuse[:0], list)
	slices.Sort(positions)
	return slices.Compact(positions)
}

// Name is the inverse of Resolve. It appends the ids to dst.
func (g *Graph) Name(dst []string, list List) (Prefix, []string) {
	for _, at := range list.own {
		dst = append(dst, g.nodes[at].id)
	}
	if list.shared == 0 {
		return Prefix{}, dst
	}
	return Prefix{Node: g.nodes[list.base].id, Count: int(list.shared)}, dst
}

// Reach is the inputs of a list and all that they depend on.
func (g *Graph) Reach(list List) posset.Set {
	var set posset.Set
	if list.shared > 0 {
		set = g.prefixAncestors(list.base, list.shared)
	}
	return g.withAncestors(set, list.own)
}

// Before is all that the inputs of a list depend on. It has an input only if another depends on that one.
func (g *Graph) Before(list List) posset.Set {
	var set posset.Set
	for _, at := range slices.Backward(g.Expand(nil, list)) {
		if !set.Has(int(at)) {
			set = posset.Union(set, g.nodes[at].ancestors.Without(int(at)))
		}
	}
	return set
}

// withAncestors goes from last to first, since a later input usually covers the earlier ones.
func (g *Graph) withAncestors(set posset.Set, positions []int32) posset.Set {
	for _, at := range slices.Backward(positions) {
		if set.Empty() {
			set = g.nodes[at].ancestors
		} else if !set.Has(int(at)) {
			set = posset.Union(set, g.nodes[at].ancestors)
		}
	}
	return set
}

// A prefixMemo is the last prefix that was asked about: a check and then its event name the same one.
type prefixMemo struct {
	base, count int32
	ancestors   posset.Set
}

func (g *Graph) prefixAncestors(base, count int32) posset.Set {
	if memo := &g.lastPrefix; memo.base != base || memo.count != count {
		own := g.sharedPart(List{base: base, shared: count}).own
		*memo = prefixMemo{base, count, g.withAncestors(g.sharedSet[base], own)}
	}
	return g.lastPrefix.ancestors
}

// compress shares the start of a long list that was written out in full. The previous turn of the same
// conversation is nearly always the last input that has a long list, or else the newest node that has one.
func (g *Graph) compress(list List) List {
	if list.shared > 0 || len(list.own) <= longList {
		return list
	}
	previous := int32(-1)
	for _, at := range slices.Backward(list.own) {
		if g.Inputs(int(at)).Len() >= longList {
			previous = at
			break
		}
	}
	best := list
	for _, base := range [...]int32{previous, g.lastLong} {
		if base < 0 {
			continue
		}
		other, same := g.Expand(nil, g.Inputs(int(base))), 0
		for same < min(len(other), len(list.own)) && other[same] == list.own[same] {
			same++
		}
		if same > int(best.shared) {
			best.base, best.shared = g.shortest(base, int32(same))
			best.own = list.own[same:]
		}
		if same == len(other) {
			break
		}
	}
	return best
}
