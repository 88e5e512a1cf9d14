package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
)

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 2 {
		growStack(0)
	}
	if err := checkOrigin(r); err != nil {
		s.refuse(w, r, connect.CodePermissionDenied, err)
		return
	}
	if limit := int64(s.limits.RequestBytes); r.ContentLength > limit {
		s.refuse(w, r, connect.CodeResourceExhausted, fmt.Errorf("a request may have at most %d bytes", limit))
		return
	} else if r.ContentLength < 0 {
		r.Body = http.MaxBytesReader(w, r.Body, limit)
	}
	if route, found := s.procedures[r.URL.Path]; found {
		w.Header()["Date"] = nil // No cache needs it on the answer to a call, and a check would pay to write and read it.
		s.admit(w, r, route)
	} else {
		s.pages.ServeHTTP(w, r)
	}
}

// growStack has the runtime enlarge a goroutine's stack now, while there is little to copy. HTTP/2 starts
// a goroutine for each request, which would otherwise double its stack several times, deep within a check.
//
//go:noinline
func growStack(i int) byte {
	var room [12 << 10]byte
	return room[i]
}

var sameOrigin http.CrossOriginProtection

// checkOrigin keeps out other sites' pages. They have no token, but a browser would lend them its client
// certificate, and a site can point its own name at this machine to pass for the same origin.
func checkOrigin(r *http.Request) error {
	if r.TLS == nil && !client.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return errors.New("without TLS, the Host header must be localhost or a loopback address")
	}
	if sameOrigin.Check(r) != nil {
		return errors.New("a page from another origin cannot call this server")
	}
	return nil
}

// admit passes a request on if its caller is known, has the role, and is within its limits.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, route route) {
	caller := auth.Caller(r.Context()) // Set only for a client in this process.
	if caller == nil {
		var err error
		if caller, err = s.authenticator.Authenticate(r); err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			s.refuse(w, r, connect.CodeUnauthenticated, err)
			return
		}
		r = r.WithContext(auth.NewContext(r.Context(), caller))
	}
	if err := caller.Require(route.permission); err != nil {
		s.refuse(w, r, connect.CodePermissionDenied, err)
		return
	}
	allowance := s.allowances.of(caller)
	if err := allowance.enter(); err != nil {
		s.refuse(w, r, connect.CodeResourceExhausted, err)
		return
	}
	defer allowance.leave()
	route.handler.ServeHTTP(w, r)
}

// refuse answers in the caller's own protocol.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, code connect.Code, err error) {
	s.telemetry.refused(r, code)
	_ = s.errorWriter.Write(w, r, bareError(code, err)) // It fails only if the caller has gone.
}
