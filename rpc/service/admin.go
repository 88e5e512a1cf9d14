package service

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// GetIdentity says who the caller is.
func (s *Service) GetIdentity(ctx context.Context, _ *pb.GetIdentityRequest) (*pb.GetIdentityResponse, error) {
	return &pb.GetIdentityResponse{Identity: encodeIdentity(auth.Caller(ctx))}, nil
}

// governs reports whether the caller may make, see and revoke keys for an identity. No admin can so gain
// or take away a power that it lacks.
func governs(caller *auth.Identity, subject auth.Identity) bool {
	return caller.Can(auth.Operate) || subject.Tenant == caller.Tenant && !slices.ContainsFunc(subject.Roles, auth.ServerWide)
}

// CreateKey makes a key.
func (s *Service) CreateKey(ctx context.Context, request *pb.CreateKeyRequest) (*pb.CreateKeyResponse, error) {
	caller, wanted := auth.Caller(ctx), request.Identity
	identity := auth.Identity{Principal: wanted.GetPrincipal(), Tenant: cmp.Or(wanted.GetTenant(), caller.Tenant), Roles: wanted.GetRoles()}
	if !governs(caller, identity) {
		return nil, fmt.Errorf("%w: only an operator can make a key for another tenant, or with a server-wide role", auth.ErrDenied)
	}
	if identity.Tenant != monitor.DefaultTenant && slices.ContainsFunc(identity.Roles, auth.ServerWide) {
		return nil, invalid("the roles %s and %s exist only in the tenant %q", auth.Operator, auth.Metrics, monitor.DefaultTenant)
	}
	if !identity.Can(auth.AnyRole) {
		return nil, invalid("a key needs at least one of the roles %q", auth.AnyRole)
	}
	var expires time.Time
	if request.Expires != nil {
		if expires = request.Expires.AsTime(); !request.Expires.IsValid() || expires.Before(time.Now()) {
			return nil, invalid("a key must expire in the future")
		}
	}
	key, token, err := s.Keys.Create(identity, expires)
	return &pb.CreateKeyResponse{Key: encodeKey(key), Token: token}, err
}

func (s *Service) governedKeys(ctx context.Context) []auth.Key {
	return slices.DeleteFunc(s.Keys.All(), func(key auth.Key) bool { return !governs(auth.Caller(ctx), key.Identity) })
}

// ListKeys lists the keys that the caller governs.
func (s *Service) ListKeys(ctx context.Context, _ *pb.ListKeysRequest) (*pb.ListKeysResponse, error) {
	return &pb.ListKeysResponse{Keys: wire.Each(s.governedKeys(ctx), encodeKey)}, nil
}

// RevokeKey revokes a key that the caller governs.
func (s *Service) RevokeKey(ctx context.Context, request *pb.RevokeKeyRequest) (*pb.RevokeKeyResponse, error) {
	for _, key := range s.governedKeys(ctx) {
		if key.ID == request.Id {
			return &pb.RevokeKeyResponse{}, s.Keys.Revoke(key)
		}
	}
	return nil, notFound("key", request.Id)
}

func encodeIdentity(identity *auth.Identity) *pb.Identity {
	return &pb.Identity{Principal: identity.Principal, Tenant: identity.Tenant, Roles: identity.Roles}
}

func encodeKey(key auth.Key) *pb.Key {
	return &pb.Key{
		Id: key.ID, Identity: encodeIdentity(&key.Identity), Revoked: key.Revoked,
		Created: wire.EncodeTime(key.Created), Expires: wire.EncodeTime(key.Expires),
	}
}

// Backup streams a copy of the store.
func (s *Service) Backup(ctx context.Context, _ *pb.BackupRequest, stream forebearv1connect.AdminServiceBackupServerStream) error {
	pieces := bufio.NewWriterSize(pieceWriter(func(piece []byte) error { return stream.Send(&pb.BackupResponse{Data: piece}) }), pieceBytes)
	if err := s.Monitor.Backup(ctx, pieces); err != nil {
		return err
	}
	return pieces.Flush()
}

const pieceBytes = 256 << 10

// A pieceWriter sends what is written to it as messages of at most pieceBytes.
type pieceWriter func(piece []byte) error

func (send pieceWriter) Write(data []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(data, pieceBytes) {
		if err := send(piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}
