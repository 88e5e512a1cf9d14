package wire

import (
	"errors"
	"fmt"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/stdlib"
)

// EncodePolicy bundles a policy with its imports, but for the std modules, which the server has. Nil stays nil.
func EncodePolicy(policy *stdlib.Policy) *pb.Policy {
	if policy == nil {
		return nil
	}
	if stdlib.IsModule(policy.Name()) {
		return &pb.Policy{Sources: []*pb.PolicySource{{Name: policy.Name()}}}
	}
	bundle := new(pb.Policy)
	for _, source := range policy.Sources() {
		if !stdlib.IsModule(source.Name) {
			bundle.Sources = append(bundle.Sources, &pb.PolicySource{Name: source.Name, Text: source.Text})
		}
	}
	return bundle
}

// DecodePolicy parses a bundle. It never reads the disk.
func DecodePolicy(bundle *pb.Policy) (*stdlib.Policy, error) {
	if len(bundle.GetSources()) == 0 {
		return nil, fmt.Errorf("%w: a policy needs at least one source", monitor.ErrInvalid)
	}
	texts := map[string]string{}
	for _, source := range bundle.Sources {
		if _, repeated := texts[source.Name]; repeated {
			return nil, fmt.Errorf("%w: two sources are named %q", monitor.ErrInvalid, source.Name)
		}
		if source.Text != "" || !stdlib.IsModule(source.Name) {
			texts[source.Name] = source.Text
		}
	}
	return stdlib.FromSources(bundle.Sources[0].Name, texts)
}

// EncodeFault describes why a policy or query was refused.
func EncodeFault(err error) *pb.PolicyFault {
	fault, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return &pb.PolicyFault{Message: err.Error(), Text: err.Error()}
	}
	return &pb.PolicyFault{
		Position: &pb.Position{File: fault.File(), Line: uint32(fault.Line), Column: uint32(fault.Column)},
		Message:  fault.Message, Hint: fault.Hint, Text: fault.Error(),
	}
}
