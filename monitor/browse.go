package monitor

import (
	"cmp"

	"github.com/forebear-dev/forebear/graph"
)

// browse runs work on the session's graph, under its lock.
func browse[T any](s *Session, work func(*graph.Graph) (T, error)) (result T, err error) {
	err = s.locked(func(l *live) error {
		if err := l.loadGraph(); err != nil {
			return err
		}
		result, err = work(l.graph)
		return err
	})
	return result, err
}

// Node finds a node by its id.
func (s *Session) Node(id string) (Node, error) {
	return browse(s, func(g *graph.Graph) (Node, error) { return findNode(g, id) })
}

func findNode(g *graph.Graph, id string) (Node, error) {
	position, err := g.Find(id)
	if err != nil {
		return Node{}, err
	}
	return g.Node(position)
}

// Known is those of the ids that are recorded.
func (s *Session) Known(ids ...string) ([]string, error) {
	return browse(s, func(g *graph.Graph) (known []string, _ error) {
		for _, id := range ids {
			if _, found := g.Position(id); found {
				known = append(known, id)
			}
		}
		return known, nil
	})
}

// Inputs is the ordered list of a node's inputs, or the last limit of them if limit is positive.
func (s *Session) Inputs(id string, limit int) ([]string, error) {
	return browse(s, func(g *graph.Graph) ([]string, error) {
		position, err := g.Find(id)
		if err != nil {
			return nil, err
		}
		list := g.Inputs(position)
		return idsOf(g, g.Last(nil, list, cmp.Or(max(limit, 0), list.Len()))), nil
	})
}

// Path is the ids along a shortest chain of direct dependencies, from a node to one of the later ones,
// with both ends. It is empty if none of them depends on from.
func (s *Session) Path(from string, to ...string) ([]string, error) {
	return browse(s, func(g *graph.Graph) ([]string, error) { return findPath(g, from, to) })
}

func findPath(g *graph.Graph, from string, to []string) (_ []string, err error) {
	ends := make([]int, 1+len(to))
	for i, id := range append([]string{from}, to...) {
		if ends[i], err = g.Find(id); err != nil {
			return nil, err
		}
	}
	return idsOf(g, g.Path(ends[0], ends[1:])), nil
}

func idsOf[P int | int32](g *graph.Graph, positions []P) []string {
	ids := make([]string, len(positions))
	for i, position := range positions {
		ids[i] = g.ID(int(position))
	}
	return ids
}

// A Page selects part of a list of nodes.
type Page struct {
	After string // The id of the last node of the page before. Empty starts the list.
	Limit int    // Zero means 100. A shorter page is the last.
}

// Nodes lists the session's nodes, oldest first.
func (s *Session) Nodes(page Page) ([]Node, error) {
	return browse(s, func(g *graph.Graph) ([]Node, error) { return page.read(g, 0, 1, g.All().Has) })
}

// Ancestors lists the given nodes and all that they depend on, newest first. With no ids it lists the
// whole session, newest first.
func (s *Session) Ancestors(page Page, ids ...string) ([]Node, error) {
	return browse(s, func(g *graph.Graph) ([]Node, error) {
		set := g.All()
		if len(ids) > 0 {
			list, err := g.Resolve(Prefix{}, ids, graph.List{})
			if err != nil {
				return nil, refuse(ErrNotFound, "%v", err)
			}
			set = g.Reach(list)
		}
		return page.read(g, set.Max(), -1, set.Has)
	})
}

// Descendants lists all that depends on a node, oldest first.
func (s *Session) Descendants(page Page, id string) ([]Node, error) {
	return browse(s, func(g *graph.Graph) ([]Node, error) {
		from, err := g.Find(id)
		if err != nil {
			return nil, err
		}
		return page.read(g, from+1, 1, func(at int) bool { return at != from && g.Ancestors(at).Has(from) })
	})
}

// read steps through positions from a start, or from After, and reads the nodes that are listed.
func (p Page) read(g *graph.Graph, start, step int, listed func(position int) bool) (nodes []Node, _ error) {
	if p.Limit < 0 {
		return nil, refuse(ErrInvalid, "a page's limit cannot be negative")
	}
	if p.After != "" {
		after, err := g.Find(p.After)
		if err != nil {
			return nil, err
		}
		start = after + step
	}
	for at := start; 0 <= at && at < g.Len() && len(nodes) < cmp.Or(p.Limit, 100); at += step {
		if listed(at) {
			node, err := g.Node(at)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}
