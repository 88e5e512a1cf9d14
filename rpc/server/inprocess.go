package server

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
)

// InProcess gives a client that reaches the server through memory, with no socket. It acts as the caller
// or, if that is nil, by the token.
func (s *Server) InProcess(caller *auth.Identity, token string) (c *client.Client, stop func(), err error) {
	listener := &pipeListener{incoming: make(chan net.Conn), closed: make(chan struct{})}
	c, err = client.New("http://localhost", client.Options{Token: token, Transport: &http.Transport{DialContext: listener.dial, MaxIdleConnsPerHost: 64}})
	if err != nil {
		return nil, nil, err
	}
	server := &http.Server{Handler: s, BaseContext: func(net.Listener) context.Context { return auth.NewContext(context.Background(), caller) }}
	go server.Serve(listener) //nolint:errcheck // It ends only when stop closes it.
	return c, func() {
		c.Close()
		_ = server.Close() // Closing a pipe does not fail.
	}, nil
}

// A pipeListener accepts the connections that its own dial makes.
type pipeListener struct {
	incoming chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.incoming <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case connection := <-l.incoming:
		return connection, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
