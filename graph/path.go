package graph

// Path is the positions along a shortest chain of direct dependencies from one node to any of the
// others, with both ends. It is nil if none of them depends on the first.
func (g *Graph) Path(from int, to []int) []int {
	// The search runs backwards, breadth first, and only through what depends on from.
	next := map[int32]int32{}
	var queue []int32
	visit := func(at, consumer int32) {
		if _, seen := next[at]; !seen && g.nodes[at].ancestors.Has(from) {
			next[at] = consumer
			queue = append(queue, at)
		}
	}
	for _, at := range to {
		visit(int32(at), -1)
	}
	// How many of each base's inputs have been visited, so that a shared prefix is read once.
	visited := map[int32]int32{}
	for i := 0; i < len(queue); i++ {
		if _, arrived := next[int32(from)]; arrived {
			var path []int
			for at := int32(from); at >= 0; at = next[at] {
				path = append(path, int(at))
			}
			return path
		}
		for list := g.Inputs(int(queue[i])); ; list = g.sharedPart(list) {
			for _, input := range list.own {
				visit(input, queue[i])
			}
			if list.shared <= visited[list.base] {
				break
			}
			visited[list.base] = list.shared
		}
	}
	return nil
}
