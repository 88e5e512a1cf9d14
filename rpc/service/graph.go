package service

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// GetNodes fetches nodes by id.
func (s *Service) GetNodes(ctx context.Context, request *pb.GetNodesRequest) (*pb.GetNodesResponse, error) {
	session, err := s.Readable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	known, err := session.Known(request.Ids...)
	if err != nil {
		return nil, err
	}
	if request.IdsOnly {
		return &pb.GetNodesResponse{Nodes: wire.Each(known, func(id string) *pb.Node { return &pb.Node{Event: &pb.Event{Id: id}} })}, nil
	}
	response, bytes := new(pb.GetNodesResponse), 0
	for _, id := range known {
		node, err := session.Node(id)
		if err == nil && request.ParentLimit > 0 {
			node.Shared = monitor.Prefix{}
			node.Inputs, err = session.Inputs(id, int(request.ParentLimit))
		}
		if err != nil {
			return nil, err
		}
		encoded := wire.EncodeNode(node)
		if bytes += proto.Size(encoded); bytes > answerBytes {
			return nil, invalid("those nodes hold more than %d MiB; ask for fewer at a time", answerBytes>>20)
		}
		response.Nodes = append(response.Nodes, encoded)
	}
	return response, nil
}

// ListNodes lists a session's nodes.
func (s *Service) ListNodes(ctx context.Context, request *pb.ListNodesRequest) (*pb.ListNodesResponse, error) {
	nodes, next, err := s.listNodes(ctx, request, func(session *monitor.Session, page monitor.Page) ([]monitor.Node, error) {
		if request.NewestFirst {
			return session.Ancestors(page)
		}
		return session.Nodes(page)
	})
	return &pb.ListNodesResponse{Nodes: nodes, NextPageToken: next}, err
}

// ListAncestors lists nodes and what they depend on.
func (s *Service) ListAncestors(ctx context.Context, request *pb.ListAncestorsRequest) (*pb.ListAncestorsResponse, error) {
	nodes, next, err := s.listNodes(ctx, request, func(session *monitor.Session, page monitor.Page) ([]monitor.Node, error) {
		if len(request.Nodes) == 0 {
			return nil, nil
		}
		return session.Ancestors(page, request.Nodes...)
	})
	return &pb.ListAncestorsResponse{Nodes: nodes, NextPageToken: next}, err
}

// ListDescendants lists what depends on a node.
func (s *Service) ListDescendants(ctx context.Context, request *pb.ListDescendantsRequest) (*pb.ListDescendantsResponse, error) {
	nodes, next, err := s.listNodes(ctx, request, func(session *monitor.Session, page monitor.Page) ([]monitor.Node, error) {
		return session.Descendants(page, request.Node)
	})
	return &pb.ListDescendantsResponse{Nodes: nodes, NextPageToken: next}, err
}

type pageRequest interface {
	GetSession() string
	GetPageSize() uint32
	GetPageToken() string
}

// nodesPerRead bounds how much text is read beyond what a page has room for.
const nodesPerRead = 128

func (s *Service) listNodes(ctx context.Context, request pageRequest,
	read func(*monitor.Session, monitor.Page) ([]monitor.Node, error),
) ([]*pb.Node, string, error) {
	session, err := s.Readable(ctx, request.GetSession())
	if err != nil {
		return nil, "", err
	}
	all := func(yield func(monitor.Node, error) bool) {
		next := monitor.Page{After: request.GetPageToken(), Limit: min(pageSize(request.GetPageSize())+1, nodesPerRead)}
		for {
			nodes, err := read(session, next)
			if err != nil {
				yield(monitor.Node{}, err)
				return
			}
			for _, node := range nodes {
				if next.After = node.ID; !yield(node, nil) {
					return
				}
			}
			if len(nodes) < next.Limit {
				return
			}
		}
	}
	return page(all, request.GetPageSize(), wire.EncodeNode, func(node *pb.Node) string { return node.Event.Id })
}

// FindPath finds a chain of dependencies.
func (s *Service) FindPath(ctx context.Context, request *pb.FindPathRequest) (*pb.FindPathResponse, error) {
	session, err := s.Readable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	ids, err := session.Path(request.Earlier, request.Later...)
	return &pb.FindPathResponse{Ids: ids}, err
}
