package server

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect/v2"

	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/sasy"
	"github.com/forebear-dev/forebear/rpc/sasy/sasypb/sasypbconnect"
)

// smallRequest is the most bytes in a request for health or reflection.
const smallRequest = 1 << 10

// A route is a procedure, and who may call it.
type route struct {
	permission auth.Permission
	handler    http.Handler
}

// permissions says who may call each method of a service, by the method's name.
type permissions map[string]auth.Permission

// mount serves the listed methods of the service that register adds.
func (s *Server) mount(methods permissions, register func(*connect.Server)) {
	rpc := connect.NewServer(s.intercept)
	register(rpc)
	connecthttp.Mount(listed{methods, s.procedures}, rpc, encodingOptions(s.limits.RequestBytes)...)
}

// listed takes a route for each method that has a permission, and drops any other.
type listed struct {
	methods permissions
	routes  map[string]route
}

func (l listed) Handle(procedure string, handler http.Handler) {
	if permission, found := l.methods[path.Base(procedure)]; found {
		l.routes[procedure] = route{permission, handler}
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
	}, func(rpc *connect.Server) { forebearv1connect.RegisterMonitorServiceHandler(rpc, s.Service) })
	s.mount(permissions{
		"ValidatePolicy":  auth.Read,
		"GetPolicy":       auth.Read,
		"SetServerPolicy": auth.Operate,
	}, func(rpc *connect.Server) { forebearv1connect.RegisterPolicyServiceHandler(rpc, s.Service) })
	s.mount(permissions{
		"ListApprovals":  auth.Read,
		"GetApproval":    auth.Read,
		"SettleApproval": auth.Approve,
	}, func(rpc *connect.Server) { forebearv1connect.RegisterApprovalServiceHandler(rpc, s.Service) })
	s.mount(permissions{"Why": auth.Read}, func(rpc *connect.Server) { forebearv1connect.RegisterWhyServiceHandler(rpc, s.Service) })
	s.mount(permissions{"Diff": auth.Read}, func(rpc *connect.Server) { forebearv1connect.RegisterDiffServiceHandler(rpc, s.Service) })
	s.mount(permissions{"Send": auth.Act}, func(rpc *connect.Server) { forebearv1connect.RegisterEgressServiceHandler(rpc, s.Service) })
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
	}, func(rpc *connect.Server) { forebearv1connect.RegisterAdminServiceHandler(rpc, s.Service) })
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
	}, func(rpc *connect.Server) { sasypbconnect.RegisterObservabilityHandler(rpc, handler) })
	s.mount(permissions{
		"SetPolicy":            auth.Act, // A tenant's default needs auth.Manage too.
		"UpdatePolicyMetadata": auth.Act,
		"EndSession":           auth.Act,
		"ValidatePolicy":       auth.Read,
		"GetEvaluatorStatus":   auth.Read,
	}, func(rpc *connect.Server) { sasypbconnect.RegisterPolicyEngineHandler(rpc, handler) })
	s.mount(permissions{"CheckToolCall": auth.Act, "ProxyHTTP": auth.Act}, func(rpc *connect.Server) { sasypbconnect.RegisterRMProxyHandler(rpc, handler) })
}

// mountOperations serves reflection and metrics to those with a key.
func (s *Server) mountOperations() {
	reflection := connect.NewServer()
	grpcreflect.Register(reflection, grpcreflect.WithNamer(grpcreflect.NamerFunc(s.serviceNames)))
	connecthttp.Mount(listed{permissions{"ServerReflectionInfo": auth.AnyRole}, s.procedures}, reflection, encodingOptions(smallRequest)...)
	s.handle("GET /metrics", auth.Scrape, s.telemetry.handler())
}

func (s *Server) serviceNames() []string {
	names := map[string]bool{grpchealth.HealthV1ServiceName: true}
	for procedure := range s.procedures {
		names[strings.Split(procedure, "/")[1]] = true
	}
	return slices.Sorted(maps.Keys(names))
}
