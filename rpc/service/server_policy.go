package service

import (
	"context"
	"fmt"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// A Slot is a place for a policy that applies to every session. Its name is a key in the store.
type Slot string

// The slots.
const (
	Enforced Slot = "enforced"
	Shadow   Slot = "shadow"
)

// slots holds the hash of the policy in each slot.
func (s *Service) slots() monitor.Bucket { return s.Monitor.Bucket("server-policy/v1") }

func (s *Service) slot(slot Slot) (current *monitor.Policy, set func(*monitor.Policy) error) {
	if slot == Shadow {
		return s.Monitor.Shadow(), s.Monitor.SetShadow
	}
	return s.Monitor.Policy(), s.Monitor.SetPolicy
}

// Restore fills an empty slot with the policy that it last had. Otherwise a server restarted without its
// policy would leave sessions to their own.
func (s *Service) Restore(slot Slot) error {
	current, set := s.slot(slot)
	hash, err := s.slots().Get(string(slot))
	if current != nil || isNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	policy, err := s.Monitor.StoredPolicy(string(hash))
	if err != nil {
		return fmt.Errorf("cannot load the server's stored policy: %w", err)
	}
	return set(policy)
}

// Pin puts a policy from a file in a slot. From then on only Pin changes the slot, since the next edit of
// the file would silently undo any other change.
func (s *Service) Pin(slot Slot, policy *monitor.Policy) error {
	s.changingPolicy.Lock()
	defer s.changingPolicy.Unlock()
	s.pinned[slot] = true
	return s.install(slot, policy)
}

func (s *Service) install(slot Slot, policy *monitor.Policy) error {
	_, set := s.slot(slot)
	if err := set(policy); err != nil {
		return err
	}
	if policy == nil || slot == Shadow && s.pinned[slot] { // To drop the flag is to end the trial.
		return s.slots().Delete(string(slot))
	}
	return s.slots().Put(string(slot), []byte(policy.Hash()))
}

// SetServerPolicy replaces or removes the server's policy or its shadow.
func (s *Service) SetServerPolicy(ctx context.Context, request *pb.SetServerPolicyRequest) (*pb.SetServerPolicyResponse, error) {
	policy, err := s.Compile(ctx, request.Policy, request.ConfigJson)
	if err != nil {
		return nil, err
	}
	slot := Enforced
	if request.Shadow {
		slot = Shadow
	}
	s.changingPolicy.Lock()
	defer s.changingPolicy.Unlock()
	if s.pinned[slot] {
		return nil, connect.NewError(connect.CodeFailedPrecondition, "the server reads that policy from a file: edit the file")
	}
	return &pb.SetServerPolicyResponse{Hash: policy.Hash()}, s.install(slot, policy)
}
