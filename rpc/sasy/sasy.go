// Package sasy answers the gRPC calls of SASY's Python client. It only translates: package service
// confines each caller to its tenant and sessions, and the monitor records and decides.
package sasy

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/service"
)

// A Service is the handler of SASY's three services. It is safe for concurrent use.
type Service struct {
	core *service.Service

	// A change to a session's policy starts from the one that it has.
	rebinding [64]sync.Mutex
	seed      maphash.Seed
}

// New makes a service.
func New(core *service.Service) *Service { return &Service{core: core, seed: maphash.MakeSeed()} }

// sessionID gives each principal a session of its own for the calls that name none.
func sessionID(ctx context.Context, id string) string {
	if id == "" {
		return "sasy-global:" + auth.Caller(ctx).Principal
	}
	return id
}

// session opens a session on its first use, since SASY has no call for that.
func (s *Service) session(ctx context.Context, id string) (*monitor.Session, error) {
	session, err := s.core.Writable(ctx, sessionID(ctx, id))
	if errors.Is(err, monitor.ErrNotFound) {
		session, _, err = s.core.Open(ctx, sessionID(ctx, id), nil)
	}
	return session, err
}

func (s *Service) lock(id string) (unlock func()) {
	mutex := &s.rebinding[maphash.String(s.seed, id)%uint64(len(s.rebinding))]
	mutex.Lock()
	return mutex.Unlock
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{monitor.ErrInvalid}, args...)...)
}

// present is nil for "", as an optional field that was left out.
func present(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
