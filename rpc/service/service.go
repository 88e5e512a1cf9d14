// Package service implements the forebear.v1 services on a monitor.
//
// Package server has authenticated the caller and checked its role before any method here runs. These
// methods confine it to its tenant and its sessions, and stamp what it writes. They return the monitor's
// own errors, which package server turns into RPC codes.
package service

import (
	"context"
	"errors"
	"fmt"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/egress"
)

// Options are the parts that a Service works with.
type Options struct {
	Monitor     *monitor.Monitor
	Keys        *auth.Keys
	Credentials *egress.Credentials
	Sender      *egress.Sender
	// Observe is told of each decision.
	Observe func(ctx context.Context, session string, decision monitor.Decision)
}

// A Service is the handler of every forebear.v1 service. It is safe for concurrent use.
type Service struct {
	Options

	// compiled spares the many sessions that bring one policy a compilation and a copy each.
	compiled *lru.Cache[upload, *monitor.Policy]
	settled  signal
	draining context.Context
	drain    context.CancelFunc

	changingPolicy sync.Mutex
	pinned         map[Slot]bool // Guarded by changingPolicy.
}

const compiledPolicies = 64

// New makes a service.
func New(options Options) *Service {
	s := &Service{Options: options, pinned: map[Slot]bool{}}
	s.compiled, _ = lru.New[upload, *monitor.Policy](compiledPolicies) // Its one error is a size below 1.
	s.draining, s.drain = context.WithCancel(context.Background())
	return s
}

// Drain ends every wait for an approval, so that a shutdown need not sit them out.
func (s *Service) Drain() { s.drain() }

// Tenant is the caller's part of the store.
func (s *Service) Tenant(ctx context.Context) monitor.Tenant {
	return s.Monitor.Tenant(auth.Caller(ctx).Tenant)
}

// Readable finds a session that the caller may read.
func (s *Service) Readable(ctx context.Context, id string) (*monitor.Session, error) {
	return s.find(ctx, id, auth.Oversee)
}

// Writable finds a session in which the caller may record and check.
func (s *Service) Writable(ctx context.Context, id string) (*monitor.Session, error) {
	return s.find(ctx, id, auth.Manage)
}

// find gives one answer for a session that does not exist and for one out of the caller's reach.
func (s *Service) find(ctx context.Context, id string, reachesAll auth.Permission) (*monitor.Session, error) {
	if id == "" {
		return nil, invalid("the request names no session")
	}
	caller := auth.Caller(ctx)
	session, err := s.Monitor.Tenant(caller.Tenant).Find(id)
	if err == nil && (caller.Can(reachesAll) || session.Admits(caller.Principal)) {
		return session, nil
	}
	if err == nil || isNotFound(err) {
		return nil, notFound("session", id)
	}
	return nil, err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{monitor.ErrInvalid}, args...)...)
}

func notFound(kind, id string) error {
	return fmt.Errorf("%w: there is no %s %.200q", monitor.ErrNotFound, kind, id)
}

func isNotFound(err error) bool { return errors.Is(err, monitor.ErrNotFound) }
