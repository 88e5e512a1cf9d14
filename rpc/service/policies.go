package service

import (
	"context"
	"crypto/sha256"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/stdlib"
)

// An upload identifies a policy and config as they were sent. It has the tenant so that the time which an
// upload takes says nothing of another tenant's policies.
type upload struct {
	tenant string
	digest [sha256.Size]byte
}

// A refusal is any reason not to accept what was sent. It is ErrInvalid, in the words of its cause.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, monitor.ErrInvalid} }

// Compile compiles an uploaded policy with its config. No policy gives nil.
func (s *Service) Compile(ctx context.Context, bundle *pb.Policy, configJSON string) (*monitor.Policy, error) {
	config, err := wire.DecodeObject("the config", configJSON)
	if err != nil || bundle == nil && len(config) == 0 {
		return nil, err
	}
	if bundle == nil {
		return nil, invalid("a config needs a policy beside it: it never reaches the server's policy")
	}
	encoded, err := proto.Marshal(&pb.ValidatePolicyRequest{Policy: bundle, ConfigJson: configJSON})
	if err != nil {
		return nil, refusal{err}
	}
	key := upload{auth.Caller(ctx).Tenant, sha256.Sum256(encoded)}
	if policy, found := s.compiled.Get(key); found {
		return policy, nil
	}
	source, err := wire.DecodePolicy(bundle)
	if err != nil {
		return nil, refusal{err}
	}
	policy, err := monitor.Compile(source, stdlib.Options{Config: config})
	if err != nil {
		return nil, refusal{err}
	}
	s.compiled.Add(key, policy)
	return policy, nil
}

// ValidatePolicy compiles a policy without using it.
func (s *Service) ValidatePolicy(ctx context.Context, request *pb.ValidatePolicyRequest) (*pb.ValidatePolicyResponse, error) {
	if request.Policy == nil {
		return nil, invalid("the request has no policy")
	}
	policy, err := s.Compile(ctx, request.Policy, request.ConfigJson)
	if _, refused := errors.AsType[refusal](err); refused {
		return &pb.ValidatePolicyResponse{Fault: wire.EncodeFault(err)}, nil
	}
	return &pb.ValidatePolicyResponse{Hash: policy.Hash()}, err
}

// GetPolicy reads the server's policy, or one that a session has used.
func (s *Service) GetPolicy(ctx context.Context, request *pb.GetPolicyRequest) (*pb.GetPolicyResponse, error) {
	policy, err := s.findPolicy(ctx, request.Session, request.Hash)
	if err != nil {
		return nil, err
	}
	return &pb.GetPolicyResponse{Hash: policy.Hash(), Policy: wire.EncodePolicy(policy.Source()), ConfigJson: wire.EncodeObject(policy.Config())}, nil
}

// findPolicy asks for a session that used the policy, since tenants share the store of policies.
func (s *Service) findPolicy(ctx context.Context, sessionID, hash string) (*monitor.Policy, error) {
	if current := s.Monitor.Policy(); current != nil && (hash == "" || hash == current.Hash()) {
		return current, nil
	}
	if sessionID == "" || hash == "" {
		return nil, notFound("server policy", hash)
	}
	session, err := s.Readable(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	if own, err := session.PolicyHash(); err == nil && own == hash {
		return s.Monitor.StoredPolicy(hash)
	}
	for entry, err := range session.LatestDecisions(0) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if hash == entry.Policy || hash == entry.SessionPolicy || hash == entry.ShadowPolicy {
			return s.Monitor.StoredPolicy(hash)
		}
	}
	return nil, notFound("policy", hash)
}
