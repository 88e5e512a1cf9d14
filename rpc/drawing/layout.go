package drawing

import (
	"slices"

	"github.com/d2lang/dagro"
)

// A Point is in CSS pixels from the drawing's top left corner.
type Point = dagro.Point

// A Box is a node's top left corner and size.
type Box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

const nodeWidth, nodeHeight, conditionHeight = 264, 54, 22

// Tangled reports whether a layout would be slow, and no use to look at. Its work grows with the number of
// layers that each edge crosses, and it cannot be cancelled.
func (d *Drawing) Tangled() bool {
	const mostCrossed = 2500
	edges := slices.SortedFunc(slices.Values(d.Edges), func(a, b Edge) int { return a.To - b.To })
	layers, crossed := make([]int, len(d.Nodes)), 0
	for _, edge := range edges {
		layers[edge.To] = max(layers[edge.To], layers[edge.From]+1)
	}
	for _, edge := range edges {
		crossed += layers[edge.To] - layers[edge.From]
	}
	return crossed > mostCrossed
}

// Layout places the nodes and routes the edges, in layers from the top down.
func (d *Drawing) Layout() error {
	if len(d.Nodes) == 0 {
		return nil
	}
	in := dagro.DefaultLayoutInput()
	in.RankSep, in.NodeSep, in.EdgeSep, in.MarginX, in.MarginY = 34, 28, 16, 24, 24
	for i, node := range d.Nodes {
		height := float64(nodeHeight)
		if node.Condition != "" {
			height += conditionHeight
		}
		in.Nodes = append(in.Nodes, dagro.LayoutNode{ID: name(i), Parent: -1, Width: nodeWidth, Height: height})
	}
	for _, edge := range d.Edges {
		laid := dagro.NewLayoutEdge(edge.From, edge.To)
		if edge.Skipped > 0 { // Leave room for its label.
			laid.Minlen, laid.Width, laid.Height, laid.LabelPos = 2, 150, 20, "c"
		}
		in.Edges = append(in.Edges, laid)
	}
	var out dagro.LayoutOutput
	if err := dagro.LayoutTyped(&in, &out); err != nil {
		return err
	}
	d.Width, d.Height = out.Width, out.Height
	for i, at := range out.Nodes {
		d.Nodes[i].Box = Box{at.X - at.Width/2, at.Y - at.Height/2, at.Width, at.Height}
	}
	for i, edge := range out.Edges {
		d.Edges[i].Route = edge.Points
	}
	return nil
}
