package service

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// OpenSession opens or resumes a session.
func (s *Service) OpenSession(ctx context.Context, request *pb.OpenSessionRequest) (*pb.OpenSessionResponse, error) {
	policy, err := s.Compile(ctx, request.Policy, request.ConfigJson)
	if err != nil {
		return nil, err
	}
	var session *monitor.Session
	resumed := request.MustExist
	switch {
	case request.MustExist && request.MustBeNew:
		err = invalid("a session cannot both exist and be new")
	case request.MustExist:
		session, err = s.resume(ctx, request.Session, policy)
	case request.MustBeNew:
		session, err = s.create(ctx, request.Session, policy)
	default:
		session, resumed, err = s.Open(ctx, request.Session, policy)
	}
	if err != nil {
		return nil, err
	}
	info, err := session.Info()
	return &pb.OpenSessionResponse{Session: wire.EncodeSession(info), Resumed: resumed, ServerPolicyHash: s.Monitor.Policy().Hash()}, err
}

// Open opens a session for the caller, or resumes it. A policy that is not nil becomes the session's own.
func (s *Service) Open(ctx context.Context, id string, policy *monitor.Policy) (session *monitor.Session, resumed bool, err error) {
	session, err = s.create(ctx, id, policy)
	if !errors.Is(err, monitor.ErrConflict) {
		return session, false, err
	}
	if session, err = s.resume(ctx, id, policy); isNotFound(err) {
		err = fmt.Errorf("%w: the session id %q is in use by another principal", auth.ErrDenied, id)
	}
	return session, true, err
}

func (s *Service) create(ctx context.Context, id string, policy *monitor.Policy) (*monitor.Session, error) {
	return s.Tenant(ctx).Create(id, monitor.SessionOptions{Opener: auth.Caller(ctx).Principal, Policy: policy})
}

func (s *Service) resume(ctx context.Context, id string, policy *monitor.Policy) (*monitor.Session, error) {
	session, err := s.Writable(ctx, id)
	if err != nil {
		return nil, err
	}
	info, err := session.Info()
	switch {
	case err != nil:
		return nil, err
	case !info.Ended.IsZero():
		return nil, monitor.ErrEnded
	case policy == nil || policy.Hash() == info.Policy:
		return session, nil
	}
	if err := requireOwner(ctx, info, "change its policy"); err != nil {
		return nil, err
	}
	return session, session.SetPolicy(policy)
}

// requireOwner keeps a member from loosening the terms on which it was added.
func requireOwner(ctx context.Context, info monitor.SessionInfo, action string) error {
	if caller := auth.Caller(ctx); caller.Principal != info.Opener && !caller.Can(auth.Manage) {
		return fmt.Errorf("%w: only a session's owner or an admin can %s", auth.ErrDenied, action)
	}
	return nil
}

func (s *Service) owned(ctx context.Context, id, action string) (*monitor.Session, error) {
	session, err := s.Writable(ctx, id)
	if err != nil {
		return nil, err
	}
	info, err := session.Info()
	if err != nil {
		return nil, err
	}
	return session, requireOwner(ctx, info, action)
}

// GetSession describes a session.
func (s *Service) GetSession(ctx context.Context, request *pb.GetSessionRequest) (*pb.GetSessionResponse, error) {
	session, err := s.Readable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	info, err := session.Info()
	return &pb.GetSessionResponse{Session: wire.EncodeSession(info)}, err
}

// AddSessionMember admits another principal.
func (s *Service) AddSessionMember(ctx context.Context, request *pb.AddSessionMemberRequest) (*pb.AddSessionMemberResponse, error) {
	session, err := s.owned(ctx, request.Session, "add a member")
	if err != nil {
		return nil, err
	}
	if err := auth.ValidateName(request.Principal); err != nil {
		return nil, invalid("%w", err)
	}
	return &pb.AddSessionMemberResponse{}, session.AddMembers(request.Principal)
}

// EndSession ends a session.
func (s *Service) EndSession(ctx context.Context, request *pb.EndSessionRequest) (*pb.EndSessionResponse, error) {
	session, err := s.owned(ctx, request.Session, "end it")
	if err != nil {
		return nil, err
	}
	return &pb.EndSessionResponse{}, session.End()
}

// DeleteSession erases a session.
func (s *Service) DeleteSession(ctx context.Context, request *pb.DeleteSessionRequest) (*pb.DeleteSessionResponse, error) {
	session, err := s.Writable(ctx, request.Session)
	if err != nil {
		return nil, err
	}
	defer s.settled.raise() // Its approvals are gone.
	return &pb.DeleteSessionResponse{}, session.Delete()
}

// ListSessions lists the sessions that the caller may read, by id.
func (s *Service) ListSessions(ctx context.Context, request *pb.ListSessionsRequest) (*pb.ListSessionsResponse, error) {
	sessions, next, err := page(s.sessions(ctx, request.PageToken), request.PageSize, wire.EncodeSession, (*pb.Session).GetId)
	return &pb.ListSessionsResponse{Sessions: sessions, NextPageToken: next}, err
}

func (s *Service) sessions(ctx context.Context, after string) iter.Seq2[monitor.SessionInfo, error] {
	caller := auth.Caller(ctx)
	return only(s.Tenant(ctx).Sessions(after), func(info monitor.SessionInfo) bool {
		return caller.Can(auth.Oversee) || info.Opener == caller.Principal || slices.Contains(info.Members, caller.Principal)
	})
}
