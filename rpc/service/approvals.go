package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

const (
	maxWait      = time.Minute
	maxNoteBytes = 4096
)

// ListApprovals lists the approvals of the sessions that the caller may read, oldest first.
func (s *Service) ListApprovals(ctx context.Context, request *pb.ListApprovalsRequest) (*pb.ListApprovalsResponse, error) {
	if request.Session != "" {
		if _, err := s.Readable(ctx, request.Session); err != nil {
			return nil, err
		}
	}
	state := monitor.Pending
	if request.IncludeSettled {
		state = ""
	}
	reachable := only(s.Tenant(ctx).Approvals(state, request.PageToken), func(approval monitor.Approval) bool {
		return (request.Session == "" || request.Session == approval.Session) && s.reaches(ctx, approval)
	})
	approvals, next, err := page(reachable, request.PageSize, wire.EncodeApproval, (*pb.Approval).GetId)
	return &pb.ListApprovalsResponse{Approvals: approvals, NextPageToken: next}, err
}

func (s *Service) reaches(ctx context.Context, approval monitor.Approval) bool {
	if auth.Caller(ctx).Can(auth.Oversee) {
		return true
	}
	_, err := s.Readable(ctx, approval.Session)
	return err == nil
}

// GetApproval reads an approval, and may wait for it to be settled.
func (s *Service) GetApproval(ctx context.Context, request *pb.GetApprovalRequest) (*pb.GetApprovalResponse, error) {
	deadline := time.Now().Add(min(request.Wait.AsDuration(), maxWait))
	if limit, bounded := ctx.Deadline(); bounded && limit.Add(-time.Second).Before(deadline) {
		deadline = limit.Add(-min(time.Second, time.Until(limit)/2)) // Answer before the call itself times out.
	}
	for {
		settled := s.settled.next() // Before the read, so that no settlement falls between the two.
		approval, err := s.Tenant(ctx).Approval(request.Id)
		if isNotFound(err) || err == nil && !s.reaches(ctx, approval) {
			return nil, notFound("approval", request.Id)
		}
		if err != nil {
			return nil, err
		}
		if approval.State != monitor.Pending || !time.Now().Before(deadline) {
			return &pb.GetApprovalResponse{Approval: wire.EncodeApproval(approval)}, nil
		}
		select {
		case <-settled:
		case <-s.draining.Done():
			deadline = time.Now()
		case <-time.After(min(time.Until(deadline), max(time.Until(approval.Expires), 0)+time.Millisecond)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// SettleApproval approves or rejects, as the caller.
func (s *Service) SettleApproval(ctx context.Context, request *pb.SettleApprovalRequest) (*pb.SettleApprovalResponse, error) {
	if len(request.Note) > maxNoteBytes {
		return nil, invalid("a note may have at most %d bytes", maxNoteBytes)
	}
	settle := s.Tenant(ctx).Reject
	if request.Approve {
		settle = s.Tenant(ctx).Approve
	}
	approval, err := settle(request.Id, auth.Caller(ctx).Principal, request.Note)
	if errors.Is(err, monitor.ErrConflict) {
		return nil, connect.NewError(connect.CodeFailedPrecondition, err.Error())
	}
	if err != nil {
		return nil, err
	}
	s.settled.raise()
	return &pb.SettleApprovalResponse{Approval: wire.EncodeApproval(approval)}, nil
}

// A signal wakes all who wait on it. People settle approvals slowly enough for all waiters to share one.
type signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}
