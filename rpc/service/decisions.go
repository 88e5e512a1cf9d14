package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// GetDecision reads a stored decision.
func (s *Service) GetDecision(ctx context.Context, request *pb.GetDecisionRequest) (*pb.GetDecisionResponse, error) {
	session, err := s.Readable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	entry, err := session.Decision(request.Id)
	return &pb.GetDecisionResponse{Decision: wire.EncodeEntry(request.Session, entry)}, err
}

// ListDecisions lists stored decisions.
func (s *Service) ListDecisions(ctx context.Context, request *pb.ListDecisionsRequest) (*pb.ListDecisionsResponse, error) {
	session, err := s.Readable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	from, err := strconv.ParseUint(cmp.Or(request.PageToken, "0"), 10, 64)
	if err != nil {
		return nil, invalid("the page token is not from this list")
	}
	list := session.Decisions
	if request.NewestFirst {
		list = session.LatestDecisions
	}
	entries := only(list(from), func(entry monitor.Entry) bool {
		return len(request.Verdicts) == 0 || slices.Contains(request.Verdicts, wire.EncodeVerdict(entry.Verdict))
	})
	decisions, next, err := page(entries, request.PageSize,
		func(entry monitor.Entry) *pb.StoredDecision { return wire.EncodeEntry(request.Session, entry) },
		func(stored *pb.StoredDecision) string { return strconv.FormatUint(stored.Decision.Id, 10) })
	return &pb.ListDecisionsResponse{Decisions: decisions, NextPageToken: next}, err
}

// VerifyAudit checks a session's hash chain.
func (s *Service) VerifyAudit(ctx context.Context, request *pb.VerifyAuditRequest) (*pb.VerifyAuditResponse, error) {
	var audit monitor.Audit
	session, err := s.Readable(ctx, request.Session)
	if err == nil {
		audit, err = session.Verify(ctx)
	}
	if errors.Is(err, monitor.ErrCorrupt) {
		return &pb.VerifyAuditResponse{Fault: err.Error()}, nil
	}
	return &pb.VerifyAuditResponse{DecisionCount: audit.Entries, Head: audit.Head}, err
}
