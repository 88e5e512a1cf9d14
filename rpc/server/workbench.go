package server

import (
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
)

func init() {
	extend(func(s *Server) {
		s.mount(permissions{"Why": auth.Read})(forebearv1connect.NewWhyServiceHandler(s.Service, s.handlerOptions...))
		s.mount(permissions{"Diff": auth.Read})(forebearv1connect.NewDiffServiceHandler(s.Service, s.handlerOptions...))
	})
}
