package service

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/workbench/diff"
)

// maxCompared keeps one call well within the server's time limit.
const maxCompared = 5000

var errPageFull = errors.New("the page is full")

// Diff compares two policies on a page of a session's decisions.
func (s *Service) Diff(ctx context.Context, request *pb.DiffRequest) (*pb.DiffResponse, error) {
	session, err := s.Readable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	if request.OldPolicy == nil || request.NewPolicy == nil {
		return nil, invalid("the request needs an old and a new policy")
	}
	var policies diff.Policies
	if policies.Old, err = s.Compile(ctx, request.OldPolicy, request.OldConfigJson); err != nil {
		return nil, err
	}
	if policies.New, err = s.Compile(ctx, request.NewPolicy, request.NewConfigJson); err != nil {
		return nil, err
	}
	response, bytes := new(pb.DiffResponse), 0
	err = policies.Stored(ctx, session, request.After, func(c diff.Comparison) error {
		if c.Changed() {
			check := wire.EncodeCheck("", c.Request)
			change := &pb.VerdictChange{
				DecisionId: c.Decision, Call: check.GetCall(), Http: check.GetHttp(),
				Old: wire.EncodeDecision(monitor.Decision{Outcome: c.Old}), New: wire.EncodeDecision(monitor.Decision{Outcome: c.New}),
			}
			if bytes += proto.Size(change); bytes > pageBytes && len(response.Changes) > 0 {
				return errPageFull
			}
			response.Changes = append(response.Changes, change)
		}
		response.NextAfter = c.Decision
		if response.Compared++; response.Compared == maxCompared {
			return errPageFull
		}
		return nil
	})
	if errors.Is(err, errPageFull) {
		return response, nil
	}
	response.NextAfter = 0
	return response, err
}
