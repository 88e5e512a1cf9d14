package mcpproxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/forebear-dev/forebear/rpc/client"
)

// The limits on clients over HTTP. Each one has servers of its own.
const (
	MaxMessageBytes = 16 << 20
	MaxHTTPClients  = 256
	IdleTimeout     = time.Hour
)

// httpClients serves streamable HTTP, with one relay for each MCP session.
type httpClients struct {
	*Proxy
	ctx    context.Context
	relays sync.WaitGroup

	mu       sync.Mutex
	sessions map[string]*httpSession
}

type httpSession struct {
	transport *mcp.StreamableServerTransport
	end       context.CancelFunc
	idle      *time.Timer
	requests  atomic.Int32
}

// Listen serves clients on a listener, which must be on loopback, until ctx ends.
func (p *Proxy) Listen(ctx context.Context, listener net.Listener) error {
	clients := &httpClients{Proxy: p, ctx: ctx, sessions: map[string]*httpSession{}}
	defer clients.relays.Wait()
	server := &http.Server{Handler: clients, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (c *httpClients) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A browser names its page in one of these, and a rebound DNS name shows in the host.
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" || !client.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		http.Error(w, "a web page may not call the proxy", http.StatusForbidden)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, MaxMessageBytes)
	id := r.Header.Get(sessionHeader)
	c.mu.Lock()
	session := c.sessions[id]
	c.mu.Unlock()
	switch {
	case id == "" && r.Method == http.MethodPost:
		c.open(w, r)
	case session == nil:
		http.Error(w, "no such session", http.StatusNotFound)
	case r.Method == http.MethodDelete:
		session.end()
		w.WriteHeader(http.StatusNoContent)
	default:
		session.serve(w, r)
	}
}

func (s *httpSession) serve(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	s.idle.Stop()
	s.transport.ServeHTTP(w, r)
	if s.requests.Add(-1) == 0 {
		s.idle.Reset(IdleTimeout)
	}
}

// open starts a session for a handshake. Any other request with no session would be checked against an
// empty history, so it is refused, which also makes a client of the sessionless protocol shake hands.
func (c *httpClients) open(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || members(body).text("method") != "initialize" {
		http.Error(w, "the proxy needs a session: send initialize first", http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	ctx, end := context.WithCancel(c.ctx)
	id := rand.Text()
	session := &httpSession{transport: &mcp.StreamableServerTransport{SessionID: id}, end: end, idle: time.AfterFunc(IdleTimeout, end)}
	conn, err := session.transport.Connect(ctx)
	c.mu.Lock()
	admitted := err == nil && len(c.sessions) < MaxHTTPClients
	if admitted {
		c.sessions[id] = session
	}
	c.mu.Unlock()
	if !admitted {
		end()
		http.Error(w, fmt.Sprintf("the proxy serves at most %d clients", MaxHTTPClients), http.StatusServiceUnavailable)
		return
	}
	c.relays.Go(func() {
		if err := c.serve(ctx, conn); err != nil && ctx.Err() == nil {
			fmt.Fprintln(c.Stderr, "forebear:", err)
		}
		session.idle.Stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sessions, id)
	})
	if session.serve(w, r); w.Header().Get(sessionHeader) == "" {
		end()
	}
}
