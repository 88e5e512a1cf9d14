package syntax

// Rebuild is a copy of node whose children are what change makes of them, in source order. A condition
// must stay a condition and an expression an expression. A Var or a Const is returned as it is.
func Rebuild[N Node](node N, change func(Node) Node) N {
	var built Node = node
	switch node := built.(type) {
	case *And:
		built = &And{node.Pos, changeEach(node.Conds, change)}
	case *Or:
		built = &Or{node.Pos, changeEach(node.Conds, change)}
	case *Not:
		built = &Not{node.Pos, change(node.Cond).(Cond)}
	case *Atom:
		built = &Atom{node.Pos, node.Name, changeEach(node.Args, change)}
	case *Compare:
		built = &Compare{node.Pos, node.Op, change(node.Left).(Expr), change(node.Right).(Expr)}
	case *Array:
		built = &Array{node.Pos, changeEach(node.Elements, change)}
	case *Object:
		built = &Object{node.Pos, node.Keys, changeEach(node.Values, change)}
	case *Index:
		built = &Index{node.Pos, change(node.Of).(Expr), change(node.Key).(Expr)}
	case *Call:
		built = &Call{node.Pos, node.Name, changeEach(node.Args, change)}
	case *Unary:
		built = &Unary{node.Pos, node.Op, change(node.Of).(Expr)}
	case *Binary:
		built = &Binary{node.Pos, node.Op, change(node.Left).(Expr), change(node.Right).(Expr)}
	case *Aggregate:
		var of Expr
		if node.Of != nil {
			of = change(node.Of).(Expr)
		}
		built = &Aggregate{node.Pos, node.Op, of, change(node.Body).(Cond)}
	}
	return built.(N)
}

func changeEach[N Node](nodes []N, change func(Node) Node) []N {
	var changed []N
	for _, node := range nodes {
		changed = append(changed, change(node).(N))
	}
	return changed
}
