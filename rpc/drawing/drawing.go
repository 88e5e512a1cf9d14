// Package drawing picks a part of a session's graph that is small enough to look at, and writes it as
// DOT, as Mermaid, or with the coordinates that the web page needs.
package drawing

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// A Drawing is some nodes, oldest first, and the edges among them. Its text is cut short, and has
// nothing invisible in it.
type Drawing struct {
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
	Shown int    `json:"shown"` // The session's nodes that are drawn.
	Total int    `json:"total"` // All of the session's nodes.

	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// A Node is a message, or the action that a decision was about.
type Node struct {
	ID     string `json:"id"`   // Exact. Empty for the action.
	Role   string `json:"role"` // For the action, its verdict.
	Agent  string `json:"agent,omitempty"`
	Tool   string `json:"tool,omitempty"` // The tools that it calls or answers.
	Text   string `json:"text,omitempty"`
	Failed bool   `json:"failed,omitzero"`

	OnPath    bool   `json:"onPath,omitzero"`
	Condition string `json:"condition,omitempty"` // What it satisfies in the verdict's proof.
	Aside     bool   `json:"aside,omitzero"`      // The focus does not depend on it.
	Cut       bool   `json:"cut,omitzero"`        // Some of its inputs are not drawn.

	Box Box `json:"box"`
}

// An Edge runs from an input to the node computed from it. Both are indexes into Nodes.
type Edge struct {
	From    int  `json:"from"`
	To      int  `json:"to"`
	OnPath  bool `json:"onPath,omitzero"`
	Skipped int  `json:"skipped,omitzero"` // The messages between the two, on a path too long to draw.

	Route []Point `json:"route"`
}

const textLimit = 90

// Describe gives the tool that an event calls or answers, and the start of its text or arguments, each
// as one line that is safe to print.
func Describe(event *pb.Event, limit int) (tool, text string) {
	tool, text = event.GetTool(), event.GetText()
	if calls := event.GetCalls(); len(calls) > 0 {
		var tools []string
		for _, call := range calls[:min(len(calls), 10)] {
			tools = append(tools, call.GetTool())
		}
		tool, text = strings.Join(tools, ", "), calls[0].GetArgsJson()
	}
	return term.Clip(tool, limit), term.Gist(cmp.Or(text, event.GetOrigin()), limit)
}

// Action gives the tool and arguments, or the method and URL, of a decision.
func Action(decision *pb.StoredDecision) (tool, args string) {
	if http := decision.GetHttp(); http != nil {
		return http.GetMethod(), http.GetUrl()
	}
	return decision.GetCall().GetTool(), decision.GetCall().GetArgsJson()
}

// A builder adds nodes in the order of recording, so that every input is in place before its consumer.
type builder struct {
	Drawing
	index     map[string]int
	ancestors []*big.Int // Of each node, among those drawn.
	edges     map[[2]int]int
}

// add leaves out an edge that a longer route implies: a chat of n messages is a chain, not n²/2 edges.
func (b *builder) add(node Node, inputs []string) {
	at, reached := len(b.Nodes), new(big.Int)
	var drawn []int
	for _, input := range inputs {
		if from, found := b.index[input]; found {
			drawn = append(drawn, from)
		} else {
			node.Cut = true
		}
	}
	slices.Sort(drawn)
	for _, from := range slices.Backward(drawn) {
		if reached.Bit(from) == 0 {
			reached.Or(reached, b.ancestors[from]).SetBit(reached, from, 1)
			b.edge(from, at)
		}
	}
	b.index[node.ID] = at
	b.Nodes, b.ancestors = append(b.Nodes, node), append(b.ancestors, reached)
}

func (b *builder) edge(from, to int) *Edge {
	at, found := b.edges[[2]int{from, to}]
	if !found {
		at = len(b.Edges)
		b.edges[[2]int{from, to}] = at
		b.Edges = append(b.Edges, Edge{From: from, To: to})
	}
	return &b.Edges[at]
}
