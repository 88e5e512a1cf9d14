package service

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/egress"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// Send checks an HTTP request, sends it and streams the reply.
func (s *Service) Send(ctx context.Context, send *pb.SendRequest, stream forebearv1connect.EgressServiceSendServerStream) error {
	session, err := s.Writable(ctx, send.Session)
	if err != nil {
		return err
	}
	request, err := wire.DecodeCheck(&pb.CheckRequest{
		Action: &pb.CheckRequest_Http{Http: send.Http}, Events: send.Events, Inputs: send.Inputs, Agent: send.Agent, ContextJson: send.ContextJson,
	})
	if err != nil {
		return err
	}
	reply, err := s.Forward(ctx, session, request, send.FollowRedirects, func(decision monitor.Decision) error {
		return stream.Send(&pb.SendResponse{Part: &pb.SendResponse_Decision{Decision: wire.EncodeDecision(decision)}})
	})
	if reply == nil {
		return err
	}
	defer reply.Body.Close()
	head := &pb.HttpResponseHead{Status: uint32(reply.Status), Url: reply.URL}
	for _, name := range slices.Sorted(maps.Keys(reply.Header)) {
		for _, value := range reply.Header[name] {
			head.Headers = append(head.Headers, &pb.HttpHeader{Name: name, Value: value})
		}
	}
	if err := stream.Send(&pb.SendResponse{Part: &pb.SendResponse_Head{Head: head}}); err != nil {
		return err
	}
	_, err = io.Copy(pieceWriter(func(piece []byte) error {
		return stream.Send(&pb.SendResponse{Part: &pb.SendResponse_Body{Body: piece}})
	}), reply.Body)
	return err
}

// Forward checks an HTTP request as the caller and sends it if it is allowed. It tells decided of each
// decision, one for each redirect too. The reply is nil unless all of them allow.
func (s *Service) Forward(ctx context.Context, session *monitor.Session, request monitor.Request, followRedirects bool,
	decided func(monitor.Decision) error,
) (*egress.Reply, error) {
	if request.HTTP == nil {
		return nil, invalid("there is no HTTP request to send")
	}
	var last uint64
	return s.Sender.Send(ctx, *request.HTTP, followRedirects, func(hop monitor.HTTP) ([]egress.Credential, bool, error) {
		if last != 0 && request.Inputs == nil {
			// A redirect has the ancestry of the request that led to it, whatever was recorded meanwhile.
			entry, err := session.Decision(last)
			if err != nil {
				return nil, false, err
			}
			request.Shared, request.Inputs = entry.Request.Shared, entry.Request.Inputs
		}
		request.HTTP = &hop
		decision, err := s.Decide(ctx, session, request)
		if err == nil {
			err = decided(decision)
		}
		if err != nil || !decision.Allowed() {
			return nil, false, err
		}
		last, request.Events = decision.Seq, nil
		credentials, err := s.Credentials.Find(auth.Caller(ctx).Tenant, decision.Credentials)
		return credentials, err == nil, err
	})
}

// PutCredential stores a credential for the caller's tenant.
func (s *Service) PutCredential(ctx context.Context, request *pb.PutCredentialRequest) (*pb.PutCredentialResponse, error) {
	given := request.Credential
	return &pb.PutCredentialResponse{}, s.Credentials.Put(auth.Caller(ctx).Tenant, egress.Credential{
		Name: given.GetName(), Origins: given.GetHosts(), Header: given.GetHeader(), Prefix: given.GetPrefix(),
	}, request.Secret)
}

// ListCredentials lists credentials, without their secrets.
func (s *Service) ListCredentials(ctx context.Context, _ *pb.ListCredentialsRequest) (*pb.ListCredentialsResponse, error) {
	credentials, err := s.Credentials.List(auth.Caller(ctx).Tenant)
	return &pb.ListCredentialsResponse{Credentials: wire.Each(credentials, func(credential egress.Credential) *pb.Credential {
		return &pb.Credential{Name: credential.Name, Hosts: credential.Origins, Header: credential.Header, Prefix: credential.Prefix}
	})}, err
}

// DeleteCredential removes a credential.
func (s *Service) DeleteCredential(ctx context.Context, request *pb.DeleteCredentialRequest) (*pb.DeleteCredentialResponse, error) {
	return &pb.DeleteCredentialResponse{}, s.Credentials.Delete(auth.Caller(ctx).Tenant, request.Name)
}
