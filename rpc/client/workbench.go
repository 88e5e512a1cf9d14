package client

import (
	"context"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/workbench/diff"
	"github.com/forebear-dev/forebear/workbench/why"
)

// Why explains a stored decision or a supposed request, as why.Explain does.
func (s *Session) Why(ctx context.Context, from monitor.Viewpoint, options why.Options) (*why.Explanation, error) {
	request := &pb.WhyRequest{Session: s.id, DecisionId: from.Decision, MaxHops: uint32(max(options.MaxHops, 0))}
	request.Policy, request.PolicyConfigJson = bundle(from.Policy)
	if from.Request != nil {
		check := wire.EncodeCheck(s.id, *from.Request)
		request.Inputs, request.Agent, request.ContextJson = check.Inputs, check.Agent, check.ContextJson
		if request.Action = (&pb.WhyRequest_Call{Call: check.GetCall()}); check.GetHttp() != nil {
			request.Action = &pb.WhyRequest_Http{Http: check.GetHttp()}
		}
	}
	response, err := forebearv1connect.NewWhyServiceClient(s.client.Connect()).Why(ctx, request)
	if err != nil {
		return nil, err
	}
	return wire.DecodeExplanation(response.Explanation), nil
}

// Diff gives visit each stored decision on which two policies differ, and returns how many it compared.
func (s *Session) Diff(ctx context.Context, policies diff.Policies, visit func(diff.Comparison) error) (compared int, err error) {
	request := &pb.DiffRequest{Session: s.id}
	request.OldPolicy, request.OldConfigJson = bundle(policies.Old)
	request.NewPolicy, request.NewConfigJson = bundle(policies.New)
	service := forebearv1connect.NewDiffServiceClient(s.client.Connect())
	for {
		response, err := service.Diff(ctx, request)
		if err != nil {
			return compared, err
		}
		compared += int(response.Compared)
		for _, change := range response.Changes {
			c := diff.Comparison{
				Session: s.id, Decision: change.DecisionId,
				Request: monitor.Request{CallID: change.Call.GetId(), Tool: change.Call.GetTool(), Args: change.Call.GetArgsJson()},
				Old:     wire.DecodeDecision(change.Old).Outcome, New: wire.DecodeDecision(change.New).Outcome,
			}
			if change.Http != nil {
				c.Request.HTTP = &monitor.HTTP{Method: change.Http.Method, URL: change.Http.Url}
			}
			if err := visit(c); err != nil {
				return compared, err
			}
		}
		if request.After = response.NextAfter; request.After == 0 {
			return compared, nil
		}
	}
}

func bundle(policy *monitor.Policy) (*pb.Policy, string) {
	if policy == nil {
		return nil, ""
	}
	return wire.EncodePolicy(policy.Source()), wire.EncodeObject(policy.Config())
}
