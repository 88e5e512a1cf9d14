package sasy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	native "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	pb "github.com/forebear-dev/forebear/rpc/sasy/sasypb"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/stdlib"
	"github.com/forebear-dev/forebear/stdlib/sasy"
)

// Where a tenant's default policy is kept, as a SetPolicyRequest. The key has the format's version.
const (
	bucketName = "sasy"
	defaultKey = "default-policy/1"
)

// compile compiles an upload. A native policy is accepted too, so that the two halves of a move can be
// made in either order.
func (s *Service) compile(ctx context.Context, request *pb.SetPolicyRequest) (*monitor.Policy, error) {
	switch {
	case strings.TrimSpace(request.FunctorSource) != "":
		return nil, invalid("C++ functors (functor_source) are not supported; compute the values in the application and send them with the check")
	case request.BindContentHash != "" || request.BindProfileName != "":
		return nil, invalid("binding by bind_content_hash or bind_profile_name is not supported; send the policy's text")
	}
	text := request.PolicySource
	if !sasy.IsPolicy(text) && (strings.Contains(text, "Actions(") || strings.Contains(text, "Unauthorized(")) {
		text += "\n" + sasy.Include // It allows nothing, so it had no need to name IsAuthorized.
	}
	rows := map[string][]value.Value{}
	for _, fact := range request.PolicyMetadata {
		rows[fact.Rel] = append(rows[fact.Rel], value.Array(value.String(fact.A), value.String(fact.B)))
	}
	config := map[string]value.Value{}
	for name, pairs := range rows {
		config[name] = value.Array(pairs...)
	}
	return s.core.Compile(ctx, &native.Policy{Sources: []*native.PolicySource{{Name: "policy.dl", Text: text}}}, wire.EncodeObject(config))
}

// SetPolicy binds a policy to a session, or makes it the tenant's default. The server's own policy
// applies as well, and no client of this protocol can change that one.
func (s *Service) SetPolicy(ctx context.Context, request *pb.SetPolicyRequest) (*pb.SetPolicyResponse, error) {
	if request.Scope.GetTarget() == nil {
		return nil, invalid("the request has no scope")
	}
	target := request.Scope.GetSession()
	if err := auth.Caller(ctx).Require(auth.Manage); target == nil && err != nil {
		return nil, err
	}
	policy, err := s.compile(ctx, request)
	if errors.Is(err, monitor.ErrInvalid) {
		return &pb.SetPolicyResponse{Message: "the policy was refused", ErrorOutput: err.Error()}, nil
	}
	switch {
	case err != nil:
	case target != nil:
		err = s.rebind(ctx, target.SessionId, func(*monitor.Policy) *monitor.Policy { return policy }, nil)
	default:
		err = s.setDefault(ctx, request, policy)
	}
	return &pb.SetPolicyResponse{Accepted: true, Message: "the policy is in force", PolicyId: policy.Hash()}, err
}

func (s *Service) setDefault(ctx context.Context, request *pb.SetPolicyRequest, policy *monitor.Policy) error {
	encoded, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	if err := s.core.Tenant(ctx).Bucket(bucketName).Put(defaultKey, encoded); err != nil || request.Scope.GetForce() == nil {
		return err
	}
	for info, err := range s.core.Tenant(ctx).Sessions("") {
		if err == nil && info.Policy != "" && info.Ended.IsZero() {
			err = s.rebind(ctx, info.ID, func(current *monitor.Policy) *monitor.Policy {
				if current != nil && !current.Source().IsSASY() {
					return current // The session is a native client's.
				}
				return policy
			}, nil)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// defaultPolicy is nil if the tenant has none.
func (s *Service) defaultPolicy(ctx context.Context) (*monitor.Policy, error) {
	encoded, err := s.core.Tenant(ctx).Bucket(bucketName).Get(defaultKey)
	if errors.Is(err, monitor.ErrNotFound) {
		return nil, nil
	}
	request := new(pb.SetPolicyRequest)
	if err == nil {
		err = proto.Unmarshal(encoded, request)
	}
	if err != nil {
		return nil, err
	}
	return s.compile(ctx, request)
}

// governed opens a session for a check. If it has no policy, it takes the tenant's default, and keeps it.
func (s *Service) governed(ctx context.Context, id string) (*monitor.Session, error) {
	session, err := s.session(ctx, id)
	if err != nil {
		return nil, err
	}
	if hash, err := session.PolicyHash(); err != nil || hash != "" {
		return session, err
	}
	policy, err := s.defaultPolicy(ctx)
	if policy == nil {
		return session, err
	}
	defer s.lock(session.ID())()
	if hash, err := session.PolicyHash(); err != nil || hash != "" {
		return session, err
	}
	return session, session.SetPolicy(policy)
}

// rebind gives a session the policy that choose picks, given the one that it has or nil. The facts that were
// appended to the session carry over, with more.
func (s *Service) rebind(ctx context.Context, id string, choose func(current *monitor.Policy) *monitor.Policy, more []value.Value) error {
	session, err := s.session(ctx, id)
	if err != nil {
		return err
	}
	defer s.lock(session.ID())()
	var current *monitor.Policy
	hash, err := session.PolicyHash()
	if err == nil && hash != "" {
		current, err = s.core.Monitor.StoredPolicy(hash)
	}
	if err != nil {
		return err
	}
	policy := choose(current)
	if policy == nil {
		return connect.Errorf(connect.CodeFailedPrecondition, "the session has no policy of its own to add metadata to, and the server's takes none from clients")
	}
	if current != nil {
		more = slices.Concat(current.Config()[sasy.AppendedMetadata].Elements(), more)
	}
	if len(more) > 0 {
		slices.SortFunc(more, value.Compare)
		config := map[string]value.Value{}
		maps.Copy(config, policy.Config())
		config[sasy.AppendedMetadata] = value.Array(slices.CompactFunc(more, value.Equal)...)
		if policy, err = monitor.Compile(policy.Source(), stdlib.Options{Config: config}); err != nil {
			return invalid("%w", err)
		}
	}
	_, _, err = s.core.Open(ctx, session.ID(), policy)
	return err
}

// UpdatePolicyMetadata adds PolicyMetadata facts to a session's policy.
func (s *Service) UpdatePolicyMetadata(ctx context.Context, request *pb.UpdatePolicyMetadataRequest) (*pb.UpdatePolicyMetadataResponse, error) {
	if _, err := s.governed(ctx, request.SessionId); err != nil {
		return nil, err
	}
	facts := wire.Each(request.Facts, func(fact *pb.PolicyMetadataFact) value.Value { return value.Array(factRow(fact)...) })
	same := func(current *monitor.Policy) *monitor.Policy { return current }
	return &pb.UpdatePolicyMetadataResponse{Accepted: true}, s.rebind(ctx, request.SessionId, same, facts)
}

func factRow(fact *pb.PolicyMetadataFact) []value.Value {
	return []value.Value{value.String(fact.Rel), value.String(fact.A), value.String(fact.B)}
}

// ValidatePolicy compiles a policy, and shows the native rules that it becomes.
func (s *Service) ValidatePolicy(ctx context.Context, request *pb.ValidatePolicyRequest) (*pb.ValidatePolicyResponse, error) {
	if request.RunAnalyses {
		// An empty report would say that the analyses found nothing.
		return nil, connect.Errorf(connect.CodeUnimplemented, "run_analyses is not supported; run forebear lint on the policy")
	}
	policy, err := s.compile(ctx, &pb.SetPolicyRequest{PolicySource: request.PolicySource})
	if errors.Is(err, monitor.ErrInvalid) {
		return &pb.ValidatePolicyResponse{ErrorOutput: err.Error()}, nil
	} else if err != nil {
		return nil, err
	}
	var text strings.Builder
	for _, rule := range policy.Files[0].Rules {
		text.WriteString(syntax.Print(rule) + "\n")
	}
	return &pb.ValidatePolicyResponse{Valid: true, DesugaredSource: text.String()}, nil
}

// EndSession takes away a session's policy and metadata. As in SASY, its graph stays and its id may be used again.
func (s *Service) EndSession(ctx context.Context, request *pb.EndSessionRequest) (*pb.EndSessionResponse, error) {
	session, err := s.core.Writable(ctx, sessionID(ctx, request.SessionId))
	if errors.Is(err, monitor.ErrNotFound) {
		return new(pb.EndSessionResponse), nil
	} else if err != nil {
		return nil, err
	}
	defer s.lock(session.ID())()
	info, err := session.Info()
	if err != nil || info.Policy == "" {
		return new(pb.EndSessionResponse), err
	}
	if caller := auth.Caller(ctx); caller.Principal != info.Opener {
		if err := caller.Require(auth.Manage); err != nil {
			return nil, err
		}
	}
	return &pb.EndSessionResponse{WasActive: true}, session.SetPolicy(nil)
}

// GetEvaluatorStatus says whether checks can be answered.
func (s *Service) GetEvaluatorStatus(context.Context, *pb.EvaluatorStatusRequest) (*pb.EvaluatorStatusResponse, error) {
	return &pb.EvaluatorStatusResponse{Backend: "forebear", Alive: s.core.Monitor.Err() == nil}, nil
}
