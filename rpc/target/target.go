// Package target gives a command a client, whether its sessions are on a server or in a data folder
// that no server has open. So each command is written once, against the client.
package target

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/folder"
	"github.com/forebear-dev/forebear/rpc/server"
)

// A Target says where the sessions are. The zero Target is the user's own data folder.
type Target struct {
	Server string // A URL. It wins over Data.
	Token  string // Empty means the token in the data folder.
	Data   string

	CA, Cert, Key string // PEM files, for a server with a private CA or one that asks for a certificate.
}

// What a data folder may lack, for errors.Is.
var (
	ErrNoServer = errors.New("no server is running")
	ErrNoStore  = errors.New("holds no store")
)

// Dial gives a client of the named server, or of the one running on the data folder. The role, which is
// auth.Agent or auth.Admin, picks the folder's token.
func (t Target) Dial(role string) (*client.Client, error) {
	var err error
	if t.Server == "" || t.Token == "" && t.Cert == "" {
		if t, err = t.fromFolder(role); err != nil {
			return nil, err
		}
	}
	config, err := t.tls()
	if err != nil {
		return nil, err
	}
	return client.New(t.Server, client.Options{Token: t.Token, TLS: config})
}

// fromFolder fills in the server and the token. It gives the folder's token to no server but the folder's own.
func (t Target) fromFolder(role string) (Target, error) {
	data, err := folder.Named(t.Data)
	if err != nil {
		return t, err
	}
	running, err := data.URL()
	switch {
	case err != nil:
		return t, err
	case t.Server == "" && running == "":
		return t, fmt.Errorf("%w on %s: start one with `forebear serve`, or set FOREBEAR_URL", ErrNoServer, data)
	case t.Server != "" && !sameServer(t.Server, running):
		return t, fmt.Errorf("%s is not the server of %s, so it needs a token: set FOREBEAR_TOKEN, or --data to its folder", t.Server, data)
	}
	if t.Server = running; t.Token == "" && t.Cert == "" {
		t.Token, err = data.Token(role)
	}
	return t, err
}

func sameServer(named, running string) bool {
	a, errA := url.Parse(named)
	b, errB := url.Parse(running)
	return errA == nil && errB == nil && running != "" && a.Scheme == b.Scheme && a.Port() == b.Port() &&
		(a.Hostname() == b.Hostname() || a.Hostname() == "localhost" && client.IsLoopback(b.Hostname()))
}

func (t Target) tls() (config *tls.Config, err error) {
	config = new(tls.Config)
	if t.CA != "" {
		if config.RootCAs, err = auth.LoadAuthorities(t.CA); err != nil {
			return nil, err
		}
	}
	if t.Cert != "" || t.Key != "" {
		certificate, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("cannot load the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// Open is Dial, but if no server is running it opens the data folder in this process, until release.
func (t Target) Open(role string) (c *client.Client, release func() error, err error) {
	c, err = t.Dial(role)
	if !errors.Is(err, ErrNoServer) {
		return c, func() error { c.Close(); return nil }, err
	}
	data, err := folder.Named(t.Data)
	if err != nil {
		return nil, nil, err
	}
	m, err := monitor.Open(string(data), monitor.Options{MustExist: true})
	if errors.Is(err, monitor.ErrNotFound) {
		return nil, nil, fmt.Errorf("%s %w: start `forebear serve`, name another folder with --data, or set FOREBEAR_URL", data, ErrNoStore)
	}
	if err != nil {
		return nil, nil, err
	}
	c, stop, err := embed(m, data, role, t.Token)
	if err != nil {
		return nil, nil, errors.Join(err, m.Close())
	}
	return c, func() error { stop(); return m.Close() }, nil
}

// Embed gives a client of a monitor in this process, with the identity of the role's token. Call stop
// before closing the monitor.
func Embed(m *monitor.Monitor, role string) (c *client.Client, stop func(), err error) {
	return embed(m, "", role, "")
}

// embed needs no token, since whoever can open the store can read and write all of it. Given one, it uses it.
func embed(m *monitor.Monitor, data folder.Folder, role, token string) (*client.Client, func(), error) {
	s, err := server.New(m, server.Options{Folder: data})
	if err != nil {
		return nil, nil, err
	}
	var caller *auth.Identity
	if token == "" {
		caller = auth.BuiltIn(role)
	}
	return s.InProcess(caller, token)
}
