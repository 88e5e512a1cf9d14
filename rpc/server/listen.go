package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/forebear-dev/forebear/rpc/auth"
)

// DefaultAddress is where a server listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7411"

// TLSFiles name PEM files. The zero value is no TLS.
type TLSFiles struct {
	Cert, Key string
	ClientCA  string // If set, a client certificate that it signed is an identity.
}

func (f TLSFiles) load() (*tls.Config, error) {
	if f == (TLSFiles{}) {
		return nil, nil
	}
	if f.Cert == "" || f.Key == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	certificate, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot load the TLS certificate: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	if f.ClientCA != "" {
		config.ClientAuth = tls.VerifyClientCertIfGiven
		config.ClientCAs, err = auth.LoadAuthorities(f.ClientCA)
	}
	return config, err
}

// Listen opens an address, and gives the URL by which this machine reaches it. Only a loopback address
// can go without TLS.
func Listen(address string, files TLSFiles) (listener net.Listener, url string, err error) {
	config, err := files.load()
	if err != nil {
		return nil, "", err
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %q, which should be HOST:PORT: %w", address, err)
	}
	if config == nil && !resolved.IP.IsLoopback() {
		return nil, "", fmt.Errorf("%s is not a loopback address, so it needs --tls-cert and --tls-key", address)
	}
	if listener, err = net.Listen("tcp", resolved.String()); err != nil {
		return nil, "", err
	}
	if config == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	host, _, _ := net.SplitHostPort(address) // It has been resolved, so it splits.
	if resolved.IP == nil || resolved.IP.IsUnspecified() {
		host = "localhost"
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	return tls.NewListener(listener, config), "https://" + net.JoinHostPort(host, port), nil
}

const (
	readTimeout    = time.Minute // For a request to arrive, whole.
	idleTimeout    = 10 * time.Minute
	shutdownGrace  = 10 * time.Second
	maxHeaderBytes = 64 << 10
	healthInterval = 100 * time.Millisecond
)

// Serve answers on a listener until ctx ends or the store fails, and then lets the calls in progress
// finish. A failed store is an error, since only opening it again can show what reached the disk.
func (s *Server) Serve(ctx context.Context, listener net.Listener) (err error) {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{
		Handler: s, Protocols: &protocols, ReadTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		HTTP2:    &http.HTTP2Config{MaxConcurrentStreams: s.limits.InFlight},
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	closeUnused(server)
	running, stop := context.WithCancelCause(ctx)
	go func() { stop(server.Serve(listener)) }()
	for err == nil && sleep(running, healthInterval) {
		err = s.Service.Monitor.Err()
	}
	if err == nil && ctx.Err() == nil {
		err = context.Cause(running)
	}

	s.Service.Drain()
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		s.log.Warn("cut off the calls still in progress")
		_ = server.Close() // Its one error is from the listener, which Shutdown closed.
	}
	s.Service.Sender.Close()
	return err
}

// closeUnused has a shutdown close the connections that never carried a request. Clients dial such spares
// under load, and net/http would wait five seconds for each to speak.
func closeUnused(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(connection net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(connection, nil)
		} else {
			unused.Delete(connection)
		}
	}
	server.RegisterOnShutdown(func() {
		for connection := range unused.Range {
			_ = connection.(net.Conn).Close() // It may have closed already.
		}
	})
}
