package server

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/sasy"
	"github.com/forebear-dev/forebear/rpc/sasy/sasypb/sasypbconnect"
)

// A route is a procedure, and who may call it.
type route struct {
	permission auth.Permission
	handler    http.Handler
}

// permissions says who may call each method of a service, by the method's name.
type permissions map[string]auth.Permission

// mount serves the listed methods of a service, given the two results of its generated constructor.
func (s *Server) mount(methods permissions) func(path string, handler http.Handler) {
	return func(path string, handler http.Handler) {
		for method, permission := range methods {
			s.procedures[path+method] = route{permission, handler}
		}
	}
}

// handle serves a ServeMux pattern to callers with a permission. To serve one to anybody, use s.pages.
func (s *Server) handle(pattern string, permission auth.Permission, handler http.Handler) {
	s.pages.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.admit(w, r, route{permission, handler}) })
}

func (s *Server) mountServices() {
	s.mount(permissions{
		"OpenSession":      auth.Act,
		"AddSessionMember": auth.Act,
		"EndSession":       auth.Act,
		"Record":           auth.Act,
		"Check":            auth.Read, // Anything but a bare dry run needs auth.Act too.
		"Query":            auth.Read,
		"GetSession":       auth.Read,
		"ListSessions":     auth.Read,
		"GetNodes":         auth.Read,
		"ListNodes":        auth.Read,
		"ListAncestors":    auth.Read,
		"ListDescendants":  auth.Read,
		"FindPath":         auth.Read,
		"GetDecision":      auth.Read,
		"ListDecisions":    auth.Read,
		"FormatToolCall":   auth.Read,
		"DeleteSession":    auth.Manage,
	})(forebearv1connect.NewMonitorServiceHandler(s.Service, s.handlerOptions...))
	s.mount(permissions{
		"ValidatePolicy":  auth.Read,
		"GetPolicy":       auth.Read,
		"SetServerPolicy": auth.Operate,
	})(forebearv1connect.NewPolicyServiceHandler(s.Service, s.handlerOptions...))
	s.mount(permissions{
		"ListApprovals":  auth.Read,
		"GetApproval":    auth.Read,
		"SettleApproval": auth.Approve,
	})(forebearv1connect.NewApprovalServiceHandler(s.Service, s.handlerOptions...))
	s.mount(permissions{"Why": auth.Read})(forebearv1connect.NewWhyServiceHandler(s.Service, s.handlerOptions...))
	s.mount(permissions{"Diff": auth.Read})(forebearv1connect.NewDiffServiceHandler(s.Service, s.handlerOptions...))
	s.mount(permissions{"Send": auth.Act})(forebearv1connect.NewEgressServiceHandler(s.Service, s.handlerOptions...))
	s.mount(permissions{
		"GetIdentity":      auth.AnyRole,
		"VerifyAudit":      auth.Oversee,
		"CreateKey":        auth.Manage,
		"ListKeys":         auth.Manage,
		"RevokeKey":        auth.Manage,
		"PutCredential":    auth.Manage,
		"ListCredentials":  auth.Manage,
		"DeleteCredential": auth.Manage,
		"Backup":           auth.Operate,
	})(forebearv1connect.NewAdminServiceHandler(s.Service, s.handlerOptions...))
}

func (s *Server) mountSASY() {
	handler := sasy.New(s.Service)
	s.mount(permissions{
		"ResolveSnapshots":               auth.Act,
		"ResolveEvents":                  auth.Act,
		"RegisterEvents":                 auth.Act,
		"RegisterEventsWithDependencies": auth.Act,
		"RegisterDependencies":           auth.Act,
		"BackwardSlice":                  auth.Read,
		"ForwardSlice":                   auth.Read,
	})(sasypbconnect.NewObservabilityHandler(handler, s.handlerOptions...))
	s.mount(permissions{
		"SetPolicy":            auth.Act, // A tenant's default needs auth.Manage too.
		"UpdatePolicyMetadata": auth.Act,
		"EndSession":           auth.Act,
		"ValidatePolicy":       auth.Read,
		"GetEvaluatorStatus":   auth.Read,
	})(sasypbconnect.NewPolicyEngineHandler(handler, s.handlerOptions...))
	s.mount(permissions{"CheckToolCall": auth.Act, "ProxyHTTP": auth.Act})(sasypbconnect.NewRMProxyHandler(handler, s.handlerOptions...))
}

// mountOperations serves health to anybody, and reflection and metrics to those with a key.
func (s *Server) mountOperations() {
	encoding := encodingOptions(1 << 10)
	s.pages.Handle(grpchealth.NewHandler(health{s}, encoding...))
	s.pages.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.healthy() {
			http.Error(w, "the store has failed", http.StatusServiceUnavailable)
		}
	})
	reflector := grpcreflect.NewReflector(grpcreflect.NamerFunc(s.serviceNames))
	s.mount(permissions{"ServerReflectionInfo": auth.AnyRole})(grpcreflect.NewHandlerV1(reflector, encoding...))
	s.mount(permissions{"ServerReflectionInfo": auth.AnyRole})(grpcreflect.NewHandlerV1Alpha(reflector, encoding...))
	s.handle("GET /metrics", auth.Scrape, s.telemetry.handler())
}

func (s *Server) serviceNames() []string {
	names := map[string]bool{grpchealth.HealthV1ServiceName: true}
	for procedure := range s.procedures {
		names[strings.Split(procedure, "/")[1]] = true
	}
	return slices.Sorted(maps.Keys(names))
}

func (s *Server) healthy() bool { return s.Service.Monitor.Err() == nil }

type health struct{ *Server }

func (h health) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if request.Service != "" && !slices.Contains(h.serviceNames(), request.Service) {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("there is no such service"))
	}
	if !h.healthy() {
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
}
