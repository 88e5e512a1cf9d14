package drawing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/workbench/why"
)

// MaxLimit bounds a Focus's Limit.
const MaxLimit = 10_000

// A Focus says what to draw. With neither Node nor Decision it is the session's newest nodes.
type Focus struct {
	Session  string
	Node     string     // Draw this node and what it depends on.
	Decision uint64     // Draw this decision's action and what it depends on.
	Paths    []why.Path // Draw these however old they are, and highlight them.
	Limit    int        // The most nodes, apart from those on Paths. The newest are kept.
	Asides   bool       // If the whole session is within the limit, draw its other branches too.
}

// A Reader is a client, or the service behind one.
type Reader interface {
	GetSession(context.Context, *pb.GetSessionRequest) (*pb.GetSessionResponse, error)
	GetDecision(context.Context, *pb.GetDecisionRequest) (*pb.GetDecisionResponse, error)
	GetNodes(context.Context, *pb.GetNodesRequest) (*pb.GetNodesResponse, error)
	ListNodes(context.Context, *pb.ListNodesRequest) (*pb.ListNodesResponse, error)
	ListAncestors(context.Context, *pb.ListAncestorsRequest) (*pb.ListAncestorsResponse, error)
}

type fetcher struct {
	Focus
	client Reader
	nodes  map[string]*pb.Node
	aside  map[string]bool
}

// Fetch reads a drawing. Its cost depends on the limit, not on the size of the session.
func Fetch(ctx context.Context, c Reader, focus Focus) (*Drawing, error) {
	if focus.Limit < 1 || focus.Limit > MaxLimit {
		return nil, fmt.Errorf("%w: the limit must be from 1 to %d", monitor.ErrInvalid, MaxLimit)
	}
	session, err := c.GetSession(ctx, &pb.GetSessionRequest{Session: focus.Session})
	if err != nil {
		return nil, err
	}
	f := &fetcher{Focus: focus, client: c, nodes: map[string]*pb.Node{}, aside: map[string]bool{}}
	total := int(session.GetSession().GetNodeCount())
	decision, inputs, err := f.roots(ctx)
	if err != nil {
		return nil, err
	}
	if err := f.gather(ctx, inputs, total); err != nil {
		return nil, err
	}
	parents, err := f.parents(ctx)
	if err != nil {
		return nil, err
	}
	b := &builder{Shown: len(f.nodes), Total: total, index: map[string]int{}, edges: map[[2]int]int{}}
	for _, node := range slices.SortedFunc(maps.Values(f.nodes), func(a, b *pb.Node) int { return cmp.Compare(a.Sequence, b.Sequence) }) {
		event := node.GetEvent()
		drawn := Node{ID: event.GetId(), Role: event.GetRole(), Agent: term.Clip(event.GetAgent(), 40), Failed: event.GetError()}
		drawn.Tool, drawn.Text = Describe(event, textLimit)
		drawn.Aside = f.aside[drawn.ID]
		b.add(drawn, parents[drawn.ID])
	}
	if decision != nil {
		tool, args := Action(decision)
		b.add(Node{
			Role: wire.DecodeVerdict(decision.GetDecision().GetVerdict()).String(), OnPath: len(f.Paths) > 0,
			Agent: term.Clip(decision.GetAgent(), 40), Tool: term.Clip(tool, textLimit), Text: term.Gist(args, textLimit),
		}, inputs)
	}
	for _, path := range f.Paths {
		b.highlight(path)
	}
	return &b.Drawing, nil
}

// roots finds the nodes whose ancestry is the focus.
func (f *fetcher) roots(ctx context.Context) (*pb.StoredDecision, []string, error) {
	if f.Node != "" {
		return nil, []string{f.Node}, nil
	}
	if f.Decision == 0 {
		return nil, nil, nil
	}
	response, err := f.client.GetDecision(ctx, &pb.GetDecisionRequest{Session: f.Session, Id: f.Decision})
	if err != nil {
		return nil, nil, err
	}
	roots, err := Roots(ctx, f.client, f.Session, response.GetDecision().GetInputs())
	return response.GetDecision(), roots, err
}

// Roots lists recorded nodes that have the same ancestry as some inputs.
func Roots(ctx context.Context, c Reader, session string, inputs *pb.Inputs) ([]string, error) {
	ids := inputs.GetIds()
	if !spelledOut(inputs) {
		owner, err := c.GetNodes(ctx, &pb.GetNodesRequest{Session: session, Ids: []string{inputs.GetPrefixOf()}, ParentLimit: math.MaxInt32})
		if err != nil {
			return nil, err
		}
		for _, node := range owner.GetNodes() {
			all := node.GetEvent().GetInputs().GetIds()
			ids = slices.Concat(all[:min(len(all), int(inputs.GetPrefixCount()))], ids)
		}
	}
	// A decision may have been denied for naming an input that was never recorded.
	known, err := c.GetNodes(ctx, &pb.GetNodesRequest{Session: session, Ids: ids, IdsOnly: true})
	return wire.Each(known.GetNodes(), func(node *pb.Node) string { return node.GetEvent().GetId() }), err
}

// spelledOut is true if a drawing needs no more than the ids: a prefix of an input's own inputs is implied.
func spelledOut(inputs *pb.Inputs) bool {
	return inputs.GetPrefixCount() == 0 || slices.Contains(inputs.GetIds(), inputs.GetPrefixOf())
}

func (f *fetcher) get(ctx context.Context, request *pb.GetNodesRequest) ([]*pb.Node, error) {
	request.Session = f.Session
	response, err := f.client.GetNodes(ctx, request)
	return response.GetNodes(), err
}

func (f *fetcher) gather(ctx context.Context, roots []string, total int) error {
	size := uint32(f.Limit)
	focused := f.Node != "" || f.Decision != 0
	if len(roots) > 0 {
		if err := f.list(false, func(token string) ([]*pb.Node, string, error) {
			page, err := f.client.ListAncestors(ctx, &pb.ListAncestorsRequest{Session: f.Session, Nodes: roots, PageSize: size, PageToken: token})
			return page.GetNodes(), page.GetNextPageToken(), err
		}); err != nil {
			return err
		}
	}
	if !focused || f.Asides && total <= f.Limit {
		return f.list(focused, func(token string) ([]*pb.Node, string, error) {
			page, err := f.client.ListNodes(ctx, &pb.ListNodesRequest{Session: f.Session, NewestFirst: true, PageSize: size, PageToken: token})
			return page.GetNodes(), page.GetNextPageToken(), err
		})
	}
	var missing []string
	for _, path := range f.Paths {
		for _, hop := range path.Hops {
			if f.nodes[hop.Node] == nil {
				missing = append(missing, hop.Node)
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	nodes, err := f.get(ctx, &pb.GetNodesRequest{Ids: missing})
	for _, node := range nodes {
		f.nodes[node.GetEvent().GetId()] = node
	}
	return err
}

func (f *fetcher) list(aside bool, fetch func(token string) ([]*pb.Node, string, error)) error {
	for node, err := range client.All(fetch) {
		if err != nil {
			return err
		}
		if id := node.GetEvent().GetId(); f.nodes[id] == nil {
			f.nodes[id], f.aside[id] = node, aside
		}
		if len(f.nodes) >= f.Limit {
			break
		}
	}
	return nil
}

// parents gives, for each node, inputs that imply all of its edges to the other drawn nodes.
func (f *fetcher) parents(ctx context.Context) (map[string][]string, error) {
	parents := map[string][]string{}
	var shared []string
	for id, node := range f.nodes {
		if inputs := node.GetEvent().GetInputs(); spelledOut(inputs) {
			parents[id] = inputs.GetIds()
		} else {
			shared = append(shared, id)
		}
	}
	const nodesPerRequest = 100
	for ids := range slices.Chunk(shared, nodesPerRequest) {
		nodes, err := f.get(ctx, &pb.GetNodesRequest{Ids: ids, ParentLimit: uint32(max(f.Limit, 1000))})
		if err != nil {
			return nil, err
		}
		for _, node := range nodes {
			parents[node.GetEvent().GetId()] = node.GetEvent().GetInputs().GetIds()
		}
	}
	return parents, nil
}

// highlight marks a path, and its last step to the action if there is one. A step that longer routes imply
// was left out of the drawing, and is put back.
func (b *builder) highlight(path why.Path) {
	previous := -1
	for _, hop := range path.Hops {
		at, found := b.index[hop.Node]
		if !found {
			return
		}
		node := &b.Nodes[at]
		node.OnPath, node.Condition = true, cmp.Or(node.Condition, caption(hop))
		if previous >= 0 {
			edge := b.edge(previous, at)
			edge.OnPath, edge.Skipped = true, hop.Skipped
		}
		previous = at
	}
	if action, found := b.index[""]; found && previous >= 0 {
		b.edge(previous, action).OnPath = true
	}
}

// caption leads with the rule's head where that is a short name, such as "secret".
func caption(hop why.Hop) string {
	if hop.Rule != "" && len(hop.Rule) <= 16 {
		return term.Clip(hop.Rule+" :- "+hop.Condition, textLimit)
	}
	return term.Clip(hop.Condition, textLimit)
}

// Deciding is the paths behind the causes that gave an explanation its verdict.
func Deciding(explanation *why.Explanation) (paths []why.Path) {
	for _, cause := range explanation.Causes {
		if cause.Effect == explanation.Verdict {
			paths = append(paths, cause.Paths...)
		}
	}
	return paths
}
