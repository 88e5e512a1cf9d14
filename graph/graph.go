// Package graph keeps one session's immutable nodes, and knows which depend on which.
//
// Nodes are numbered in order of arrival, and a node's inputs come before it. Memory holds only the
// skeleton: ids, inputs, and each node's ancestors as a set that shares nearly all its storage with an
// input's. Everything else stays on disk under the node's position, so a rebuild is one pass in order.
package graph

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/posset"
	"github.com/forebear-dev/forebear/internal/wire"
)

// A Graph is the nodes of one session. It is not safe for concurrent use.
type Graph struct {
	nodes     []vertex
	inputs    []int32 // The own inputs of each node, end to end.
	positions map[string]int32
	callers   map[string]int32     // The newest node to make a call with that id.
	sharedSet map[int32]posset.Set // The ancestors of the shared inputs, for each node that has any.
	all       posset.Set
	bytes     int // Of strings and set storage.

	lastPrefix prefixMemo
	lastLong   int32 // The newest node with a long list of inputs, or -1.
	bodies     bodies
}

// A vertex is what memory holds of a node.
type vertex struct {
	id        string
	ancestors posset.Set // With the node itself.
	base      int32      // Its first inputs are the first `shared` of this node's.
	shared    int32
	end       int32 // Where its own inputs end in Graph.inputs.
	run       int32 // The length of the run of tool events that it ends.
	answers   bool  // Its role is one that a tool's result can have.
}

// Load reads the graph that is stored under a prefix of keys.
func Load(db *kv.DB, prefix []byte) (*Graph, error) {
	length, _, err := Summarize(db, prefix)
	if err != nil {
		return nil, err
	}
	length = min(max(length, 0), 1<<20) // It is only a hint, and is not yet known to be sound.
	g := &Graph{
		nodes: make([]vertex, 0, length+length/8), positions: make(map[string]int32, length),
		callers: map[string]int32{}, sharedSet: map[int32]posset.Set{},
		lastLong: -1, bodies: bodies{db: db, prefix: prefix},
	}
	var body Body
	err = db.Scan(prefix, nil, func(key, record []byte) (bool, error) {
		r := wire.NewReader(record)
		body.decodeSkeleton(r)
		if r.Err() != nil || position(key) != g.Len() || !g.holds(&body) {
			return false, fmt.Errorf("%w: node %d", wire.ErrCorrupt, g.Len())
		}
		g.add(&body)
		return true, nil
	})
	return g, err
}

// Summarize gives the length of a stored graph and when its newest node arrived, without loading it.
func Summarize(db *kv.DB, prefix []byte) (length int, newest time.Time, err error) {
	cursor, err := db.NewCursor(prefix)
	if err != nil {
		return 0, newest, err
	}
	if cursor.Last() {
		length, newest = position(cursor.Key())+1, wire.NewReader(cursor.Value()).Time()
	}
	return length, newest, cursor.Close()
}

func appendPosition(key []byte, position int) []byte {
	return binary.BigEndian.AppendUint32(key, uint32(position))
}

func position(key []byte) int {
	if len(key) != 4 {
		return -1
	}
	return int(binary.BigEndian.Uint32(key))
}

// holds reports whether all that a stored node refers to is in the graph.
func (g *Graph) holds(body *Body) bool {
	known := func(position int32) bool { return 0 <= position && int(position) < g.Len() }
	for _, input := range body.inputs.own {
		if !known(input) {
			return false
		}
	}
	base, shared := body.inputs.base, body.inputs.shared
	return body.Caller < g.Len() &&
		(shared == 0 || known(base) && g.nodes[base].shared < shared && int(shared) <= g.Inputs(int(base)).Len())
}

func (g *Graph) add(body *Body) {
	at, list := int32(g.Len()), body.inputs
	if list.shared > 0 {
		g.sharedSet[at] = g.prefixAncestors(list.base, list.shared)
	}
	ancestors := g.Reach(list).With(int(at))
	g.inputs = append(g.inputs, list.own...)
	node := vertex{id: body.ID, ancestors: ancestors, base: list.base, shared: list.shared, end: int32(len(g.inputs))}
	node.answers = body.Role == RoleTool || body.Role == RoleExternal
	if body.Role == RoleTool {
		node.run = 1
		if at > 0 && !body.closesRun {
			node.run += g.nodes[at-1].run
		}
	}
	g.nodes = append(g.nodes, node)
	g.positions[body.ID] = at
	g.all = g.all.With(int(at))
	g.bytes += len(body.ID) + g.setBytes(ancestors, list)
	for _, call := range body.Calls {
		g.callers[call.ID] = at
		g.bytes += len(call.ID)
	}
	if list.Len() >= longList {
		g.lastLong = at
	}
}

// setBytes estimates the storage that a new set does not share with its inputs' sets: nothing if it has
// the tree of one of them, and otherwise one path of the tree.
func (g *Graph) setBytes(ancestors posset.Set, list List) int {
	tree, _, _ := ancestors.Parts()
	for _, input := range list.own {
		if other, _, _ := g.nodes[input].ancestors.Parts(); other == tree {
			return 0
		}
	}
	size := 0
	for span := posset.WordSize; span < g.Len(); span *= posset.Fanout {
		size += posset.TreeSize
	}
	return size
}

// Len is the number of nodes.
func (g *Graph) Len() int { return len(g.nodes) }

// ID is the id of the node at a position.
func (g *Graph) ID(position int) string { return g.nodes[position].id }

// Position finds a node by its id.
func (g *Graph) Position(id string) (position int, found bool) {
	at, found := g.positions[id]
	return int(at), found
}

// Find is Position with ErrNotFound.
func (g *Graph) Find(id string) (int, error) {
	position, found := g.Position(id)
	if !found {
		return 0, Refuse(ErrNotFound, "the session has no node %.80q", id)
	}
	return position, nil
}

// Ancestors is the node at a position and every node that it depends on.
func (g *Graph) Ancestors(position int) posset.Set { return g.nodes[position].ancestors }

// MayBeResult is false if a node's role rules out its having a Tool, which spares reading its Body.
func (g *Graph) MayBeResult(position int) bool { return g.nodes[position].answers }

// All is the set of every node.
func (g *Graph) All() posset.Set { return g.all }

// Size estimates the bytes of memory that g holds.
func (g *Graph) Size() int {
	const empty, perVertex, perMapEntry, perSharedSet = 800, 64, 48, 64
	return empty + g.bytes + perVertex*cap(g.nodes) + 4*cap(g.inputs) +
		perMapEntry*(len(g.positions)+len(g.callers)) + perSharedSet*len(g.sharedSet) + g.bodies.size()
}
