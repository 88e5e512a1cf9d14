package sasy

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/sasy/sasypb"
)

// In SASY these older calls can edit a recorded message and add to its dependencies. Here they may only
// add messages, or repeat what is recorded.

// RegisterEvents records messages that depend on nothing.
func (s *Service) RegisterEvents(ctx context.Context, request *pb.Events) (*pb.IDs, error) {
	return s.register(ctx, "RegisterEvents", request.SessionId, request.Events, nil)
}

// RegisterEventsWithDependencies records messages with all of their dependencies.
func (s *Service) RegisterEventsWithDependencies(ctx context.Context, request *pb.EventsWithDependencies) (*pb.IDs, error) {
	return s.register(ctx, "RegisterEventsWithDependencies", request.SessionId, request.Events, request.Edges)
}

// RegisterDependencies accepts only dependencies that are already recorded.
func (s *Service) RegisterDependencies(ctx context.Context, request *pb.Dependencies) (*pb.Response, error) {
	_, err := s.register(ctx, "RegisterDependencies", request.SessionId, nil, request.Edges)
	return new(pb.Response), err
}

func (s *Service) register(ctx context.Context, method, sessionID string, messages []*pb.Event, edges []*pb.Edge) (*pb.IDs, error) {
	session, err := s.session(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	byDestination := map[string][]*pb.Edge{}
	for _, edge := range edges {
		byDestination[edge.Destination] = append(byDestination[edge.Destination], edge)
	}
	ids, dependencies := make([]string, len(messages)), make([][]*pb.Edge, len(messages))
	for i, message := range messages {
		if ids[i] = message.GetId(); ids[i] == "" {
			ids[i] = rand.Text()
		}
		dependencies[i] = byDestination[ids[i]]
		delete(byDestination, ids[i])
	}
	for id, edges := range byDestination {
		inputs, err := session.Inputs(id, 0)
		if err != nil {
			return nil, err
		}
		slices.Sort(inputs)
		for _, edge := range edges {
			if _, recorded := slices.BinarySearch(inputs, edge.Source); !recorded {
				return nil, wouldChange(method, "add a dependency to a recorded node")
			}
		}
	}
	order, _, err := inOrder(ids, dependencies)
	if err != nil {
		return nil, err
	}
	events := make([]monitor.Event, len(order))
	for place, i := range order {
		if events[place], err = decodeEvent(ids[i], messages[i], dependencies[i]); err != nil {
			return nil, err
		}
	}
	if err = s.core.Store(ctx, session, events...); errors.Is(err, monitor.ErrConflict) {
		return nil, wouldChange(method, "change a recorded node")
	}
	return &pb.IDs{Ids: ids}, err
}

func wouldChange(method, change string) error {
	return connect.Errorf(connect.CodeFailedPrecondition, "%s would %s, and nodes are immutable; "+
		"record each message once with all of its dependencies, with sasy.record or resolve_events", method, change)
}
