package syntax

// A Node is any condition or expression.
type Node interface{ Position() Pos }

// Walk calls visit on node and, if that returns true, walks each of its children in source order.
func Walk(node Node, visit func(Node) bool) {
	if node == nil || !visit(node) {
		return
	}
	switch node := node.(type) {
	case *And:
		walkEach(node.Conds, visit)
	case *Or:
		walkEach(node.Conds, visit)
	case *Not:
		Walk(node.Cond, visit)
	case *Atom:
		walkEach(node.Args, visit)
	case *Compare:
		Walk(node.Left, visit)
		Walk(node.Right, visit)
	case *Array:
		walkEach(node.Elements, visit)
	case *Object:
		walkEach(node.Values, visit)
	case *Index:
		Walk(node.Of, visit)
		Walk(node.Key, visit)
	case *Call:
		walkEach(node.Args, visit)
	case *Unary:
		Walk(node.Of, visit)
	case *Binary:
		Walk(node.Left, visit)
		Walk(node.Right, visit)
	case *Aggregate:
		Walk(node.Of, visit)
		Walk(node.Body, visit)
	}
}

func walkEach[N Node](nodes []N, visit func(Node) bool) {
	for _, node := range nodes {
		Walk(node, visit)
	}
}
