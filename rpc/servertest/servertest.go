// Package servertest runs a real server, on a real store and a loopback socket, for tests and benchmarks.
package servertest

import (
	"context"
	"crypto/tls"
	"sync"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/folder"
	"github.com/forebear-dev/forebear/rpc/server"
)

// Options are the settings of a test server.
type Options struct {
	Policy  string // The text of the server's policy. Empty means none.
	Data    string // Empty means a new temporary folder.
	Monitor monitor.Options
	Server  server.Options

	TLS       server.TLSFiles
	ClientTLS *tls.Config // What the server's clients trust.
}

// A Server runs until Stop or the end of its test.
type Server struct {
	*server.Server
	Monitor *monitor.Monitor
	URL     string
	Data    folder.Folder

	Admin, Agent           *client.Client
	AdminToken, AgentToken string

	// Stop shuts the server down and closes its store. It may be called more than once.
	Stop func()

	t         testing.TB
	clientTLS *tls.Config
}

// Start starts a server.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, Data: folder.Folder(options.Data), clientTLS: options.ClientTLS}
	if s.Data == "" {
		s.Data = folder.Folder(t.TempDir())
	}
	var err error
	if options.Policy != "" {
		options.Monitor.Policy, err = monitor.ParsePolicy("policy.dl", options.Policy)
		s.check(err)
	}
	s.Monitor, err = monitor.Open(string(s.Data), options.Monitor)
	s.check(err)
	options.Server.Folder = s.Data
	s.Server, err = server.New(s.Monitor, options.Server)
	s.check(err)
	s.check(s.IssueTokens(s.Data))
	listener, url, err := server.Listen("127.0.0.1:0", options.TLS)
	s.check(err)
	s.URL = url

	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.Serve(ctx, listener) }()
	s.Stop = sync.OnceFunc(func() {
		cancel()
		if serving, closing := <-served, s.Monitor.Close(); serving != nil || closing != nil {
			t.Errorf("serving: %v; closing: %v", serving, closing)
		}
	})
	t.Cleanup(s.Stop)

	s.AdminToken, err = s.Data.Token(auth.Admin)
	s.check(err)
	s.AgentToken, err = s.Data.Token(auth.Agent)
	s.check(err)
	s.Admin, s.Agent = s.Client(s.AdminToken), s.Client(s.AgentToken)
	return s
}

// Client is a client that sends a token.
func (s *Server) Client(token string) *client.Client {
	s.t.Helper()
	c, err := client.New(s.URL, client.Options{Token: token, TLS: s.clientTLS})
	s.check(err)
	s.t.Cleanup(c.Close)
	return c
}

// Token makes a key.
func (s *Server) Token(tenant, principal string, roles ...string) string {
	s.t.Helper()
	_, token, err := s.Service.Keys.Create(auth.Identity{Principal: principal, Tenant: tenant, Roles: roles}, time.Time{})
	s.check(err)
	return token
}

// As is a client with a new key.
func (s *Server) As(tenant, principal string, roles ...string) *client.Client {
	s.t.Helper()
	return s.Client(s.Token(tenant, principal, roles...))
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
