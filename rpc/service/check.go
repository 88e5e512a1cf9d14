package service

import (
	"context"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// Record stores events.
func (s *Service) Record(ctx context.Context, request *pb.RecordRequest) (*pb.RecordResponse, error) {
	session, err := s.Writable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	return &pb.RecordResponse{}, s.Store(ctx, session, wire.Each(request.Events, wire.DecodeEvent)...)
}

// Store records events as the caller.
func (s *Service) Store(ctx context.Context, session *monitor.Session, events ...monitor.Event) error {
	stampEvents(auth.Caller(ctx), events)
	return session.Record(ctx, events...)
}

// Check decides a call.
func (s *Service) Check(ctx context.Context, check *pb.CheckRequest) (*pb.CheckResponse, error) {
	// An overseer may try a call in any session, as long as that leaves no trace.
	reachesAll := auth.Oversee
	if !check.DryRun || len(check.Events) > 0 {
		if err := auth.Caller(ctx).Require(auth.Act); err != nil {
			return nil, err
		}
		reachesAll = auth.Manage
	}
	session, err := s.find(ctx, check.Session, reachesAll)
	if err != nil {
		return nil, err
	}
	request, err := wire.DecodeCheck(check)
	if err != nil {
		return nil, err
	}
	if request.Tool == "" && request.HTTP == nil {
		return nil, invalid("a check needs a call with a tool, or an HTTP request")
	}
	var decision monitor.Decision
	switch {
	case check.DryRun:
		decision.Outcome, err = s.try(ctx, session, request, check)
	case check.Policy != nil:
		err = invalid("only a dry run can bring a policy")
	default:
		decision, err = s.Decide(ctx, session, request)
	}
	if err != nil {
		return nil, err
	}
	return &pb.CheckResponse{Decision: wire.EncodeDecision(decision)}, nil
}

// Decide checks a request as the caller.
func (s *Service) Decide(ctx context.Context, session *monitor.Session, request monitor.Request) (monitor.Decision, error) {
	Stamp(ctx, &request)
	decision, err := session.Check(ctx, request)
	if err == nil {
		s.Observe(ctx, session.ID(), decision)
	}
	return decision, err
}

// try is what the policies would say. It stays out of the decision log, where it would read as a call that ran.
func (s *Service) try(ctx context.Context, session *monitor.Session, request monitor.Request, check *pb.CheckRequest) (monitor.Outcome, error) {
	policy, err := s.Compile(ctx, check.Policy, check.PolicyConfigJson)
	if err == nil && len(request.Events) > 0 {
		err = s.Store(ctx, session, request.Events...)
	}
	if err != nil {
		return monitor.Outcome{}, err
	}
	request.Events = nil
	Stamp(ctx, &request)
	return session.Derive(ctx, monitor.Viewpoint{Request: &request, Policy: policy})
}

// Stamp marks a request and its events as the caller's.
func Stamp(ctx context.Context, request *monitor.Request) {
	caller := auth.Caller(ctx)
	request.Caller, request.Roles = caller.Principal, caller.Roles
	stampEvents(caller, request.Events)
}

func stampEvents(caller *auth.Identity, events []monitor.Event) {
	for i := range events {
		events[i].Writer = caller.Principal
	}
}
