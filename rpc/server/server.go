// Package server serves a monitor over Connect, gRPC and gRPC-Web.
//
// A request passes the gate (gate.go), which keeps browsers out, authenticates the caller, checks its
// role and applies the limits. It then passes the interceptor (interceptor.go), which times it and turns
// errors into codes, and reaches package service. A path that routes.go does not list is not served.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect/v2/connecthttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/egress"
	"github.com/forebear-dev/forebear/rpc/folder"
	"github.com/forebear-dev/forebear/rpc/service"
)

// Options are the settings of a Server. The zero value is safe.
type Options struct {
	// Folder keeps the key that seals credentials. Without one they last only as long as the Server.
	Folder folder.Folder
	OIDC   *auth.OIDC
	Limits Limits
	Egress egress.Options

	Log     *slog.Logger         // Nil logs nothing.
	Tracing trace.TracerProvider // Nil makes no spans.
}

// A Server is the http.Handler of one monitor.
type Server struct {
	Service *service.Service

	log           *slog.Logger
	limits        Limits
	authenticator auth.Authenticator
	allowances    *allowances
	telemetry     *telemetry

	procedures  map[string]route // By exact path.
	pages       *http.ServeMux   // Any other path.
	errorWriter *connecthttp.ErrorWriter
}

// New makes a server. If the monitor has no policy, it gets the one that the store's last server had.
func New(m *monitor.Monitor, options Options) (*Server, error) {
	keys, err := auth.OpenKeys(m)
	if err != nil {
		return nil, err
	}
	credentials, err := openCredentials(m, options.Folder)
	if err != nil {
		return nil, err
	}
	s := &Server{
		log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), limits: options.Limits.withDefaults(),
		authenticator: auth.Authenticator{Keys: keys, OIDC: options.OIDC},
		procedures:    map[string]route{}, pages: http.NewServeMux(), errorWriter: connecthttp.NewErrorWriter(),
	}
	s.allowances = newAllowances(s.limits)
	s.telemetry = newTelemetry(m, s.log, options.Tracing)
	s.Service = service.New(service.Options{
		Monitor: m, Keys: keys, Credentials: credentials, Sender: egress.NewSender(options.Egress), Observe: s.telemetry.decided,
	})
	if err := errors.Join(s.Service.Restore(service.Enforced), s.Service.Restore(service.Shadow)); err != nil {
		return nil, err
	}
	s.mountServices()
	s.mountHealth()
	s.mountOperations()
	s.mountSASY()
	s.mountPage()
	return s, nil
}

func openCredentials(m *monitor.Monitor, data folder.Folder) (_ *egress.Credentials, err error) {
	var key [32]byte
	if data == "" {
		rand.Read(key[:])
	} else if key, err = data.SealingKey(); err != nil {
		return nil, err
	}
	return egress.NewCredentials(m, key)
}

// IssueTokens writes admin.token and agent.token, each unless the folder has one that this store issued.
// So a revoked token stays revoked until its file is deleted.
func (s *Server) IssueTokens(data folder.Folder) error {
	for _, role := range []string{auth.Admin, auth.Agent} {
		token, err := data.Token(role)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if s.Service.Keys.Issued(token) {
			continue
		}
		if _, token, err = s.Service.Keys.Create(*auth.BuiltIn(role), time.Time{}); err != nil {
			return err
		}
		if err := data.SetToken(role, token); err != nil {
			return err
		}
	}
	return nil
}

// Retain deletes each session once it has been idle for a time, until ctx ends.
func (s *Server) Retain(ctx context.Context, idle time.Duration) {
	interval := min(max(idle/10, 100*time.Millisecond), time.Hour)
	for ok := true; ok; ok = sleep(ctx, interval) {
		count, err := s.Service.Monitor.Prune(ctx, time.Now().Add(-idle))
		if count > 0 {
			s.log.Info("deleted idle sessions", "count", count)
		}
		if err != nil && ctx.Err() == nil {
			s.log.Error("cannot delete idle sessions", "error", err)
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
