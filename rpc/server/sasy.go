package server

import (
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/sasy"
	"github.com/forebear-dev/forebear/rpc/sasy/sasypb/sasypbconnect"
)

func init() {
	extend(func(s *Server) {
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
	})
}
