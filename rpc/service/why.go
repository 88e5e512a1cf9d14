package service

import (
	"context"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/workbench/why"
)

const maxHops = 1000

// Why explains a stored decision or a supposed action.
func (s *Service) Why(ctx context.Context, request *pb.WhyRequest) (*pb.WhyResponse, error) {
	session, err := s.Readable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	from := monitor.Viewpoint{Decision: request.DecisionId}
	if from.Policy, err = s.Compile(ctx, request.Policy, request.PolicyConfigJson); err != nil {
		return nil, err
	}
	if request.Action != nil || request.Inputs != nil || request.Agent != "" || request.ContextJson != "" {
		if from.Decision != 0 {
			return nil, invalid("give a decision or an action to suppose, not both")
		}
		check := &pb.CheckRequest{
			Action: &pb.CheckRequest_Call{Call: request.GetCall()}, Inputs: request.Inputs, Agent: request.Agent, ContextJson: request.ContextJson,
		}
		if http := request.GetHttp(); http != nil {
			check.Action = &pb.CheckRequest_Http{Http: http}
		}
		supposed, err := wire.DecodeCheck(check)
		if err != nil {
			return nil, err
		}
		Stamp(ctx, &supposed)
		from.Request = &supposed
	}
	explanation, err := why.Explain(ctx, session, from, why.Options{MaxHops: int(min(request.MaxHops, maxHops))})
	if err != nil {
		return nil, err
	}
	return &pb.WhyResponse{Explanation: wire.EncodeExplanation(explanation)}, nil
}
