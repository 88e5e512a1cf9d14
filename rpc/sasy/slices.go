package sasy

import (
	"context"
	"math"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/sasy/sasypb"
)

// maxSliceBytes bounds one slice, which is sent whole. A chat of n messages has n²/2 edges.
const maxSliceBytes = 64 << 20

// A slice is the part of a graph within some steps of one node.
type slice struct {
	session *monitor.Session
	limit   uint32
	steps   map[string]uint32 // How far each node found so far is from the first.
	graph   pb.Graph
	bytes   int
}

func (s *Service) startSlice(ctx context.Context, request *pb.SliceRequest) (*slice, error) {
	session, err := s.core.Readable(ctx, sessionID(ctx, request.SessionId))
	found := &slice{session: session, limit: math.MaxUint32, steps: map[string]uint32{request.EventId: 0}}
	if request.MaxDepth != nil {
		found.limit = *request.MaxDepth
	}
	return found, err
}

// add adds a node, and its dependencies on those that have been found.
func (s *slice) add(ctx context.Context, node monitor.Node, inputs []string) error {
	s.graph.Nodes = append(s.graph.Nodes, encodeEvent(node))
	for _, edge := range encodeEdges(node, inputs) {
		if _, found := s.steps[edge.Source]; found {
			s.graph.Edges = append(s.graph.Edges, edge)
			s.bytes += proto.Size(edge)
		}
	}
	if s.bytes += len(node.Text) + len(node.Metadata) + len(node.Args); s.bytes > maxSliceBytes {
		return connect.Errorf(connect.CodeResourceExhausted, "the slice is larger than %d MiB; give a max_depth", maxSliceBytes>>20)
	}
	return ctx.Err()
}

// BackwardSlice is a node and what it depends on.
func (s *Service) BackwardSlice(ctx context.Context, request *pb.SliceRequest) (*pb.Graph, error) {
	found, err := s.startSlice(ctx, request)
	for queue := []string{request.EventId}; err == nil && len(queue) > 0; queue = queue[1:] {
		var node monitor.Node
		var inputs []string
		if node, inputs, err = found.read(queue[0]); err != nil {
			break
		}
		for _, input := range inputs {
			if _, seen := found.steps[input]; !seen && found.steps[node.ID] < found.limit {
				found.steps[input], queue = found.steps[node.ID]+1, append(queue, input)
			}
		}
		err = found.add(ctx, node, inputs)
	}
	return &found.graph, err
}

func (s *slice) read(id string) (node monitor.Node, inputs []string, err error) {
	if node, err = s.session.Node(id); err == nil {
		inputs, err = s.session.Inputs(id, 0)
	}
	return node, inputs, err
}

// ForwardSlice is a node and what depends on it.
func (s *Service) ForwardSlice(ctx context.Context, request *pb.SliceRequest) (*pb.Graph, error) {
	found, err := s.startSlice(ctx, request)
	if err != nil {
		return nil, err
	}
	first, err := found.session.Node(request.EventId)
	if err != nil {
		return nil, err
	}
	page := monitor.Page{}
	for nodes := []monitor.Node{first}; err == nil && len(nodes) > 0; nodes, err = found.session.Descendants(page, first.ID) {
		for _, node := range nodes {
			if err := found.follow(ctx, node); err != nil {
				return nil, err
			}
			if node.ID != first.ID {
				page.After = node.ID
			}
		}
	}
	return &found.graph, err
}

// follow adds a node if it is near enough. Its inputs were offered before it.
func (s *slice) follow(ctx context.Context, node monitor.Node) error {
	inputs, err := s.session.Inputs(node.ID, 0)
	if err != nil {
		return err
	}
	for _, input := range inputs {
		steps, found := s.steps[input]
		if own, reached := s.steps[node.ID]; found && steps < s.limit && (!reached || steps+1 < own) {
			s.steps[node.ID] = steps + 1
		}
	}
	if _, reached := s.steps[node.ID]; !reached {
		return ctx.Err()
	}
	return s.add(ctx, node, inputs)
}
