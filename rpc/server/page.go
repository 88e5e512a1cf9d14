package server

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/page"
)

func (s *Server) mountPage() {
	page.Mount(s.pages)
	s.handle("POST "+page.ViewPath, auth.Read, http.HandlerFunc(s.serveView))
}

// serveView has the time limit, the telemetry and the errors of an RPC.
func (s *Server) serveView(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), s.limits.Timeout)
	defer cancel()
	var reply []byte
	err := s.run(ctx, page.ViewPath, r.Header, func(ctx context.Context) error {
		var request page.ViewRequest
		if json.UnmarshalRead(r.Body, &request) != nil {
			return fmt.Errorf("%w: the request does not name a session and a node or decision", monitor.ErrInvalid)
		}
		view, err := page.Look(ctx, s.Service, request)
		if err == nil {
			reply, err = json.Marshal(view, jsontext.AllowInvalidUTF8(true))
		}
		return err
	})
	// Either write fails only if the browser has gone.
	if err != nil {
		_ = s.errorWriter.Write(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(reply)
}
