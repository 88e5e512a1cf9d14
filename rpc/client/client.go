// Package client calls a Forebear server from Go.
//
//	c, err := client.New("http://127.0.0.1:7411", client.Options{Token: token})
//	session, err := c.Session(ctx, "chat-1", nil)
//	decision, err := session.Check(ctx, monitor.Request{Tool: "pay", Args: `{"id":"7"}`})
//
// A Session records and checks as a monitor.Session does. Every other RPC is a method of the Client.
package client

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
)

// Options are the settings of a Client.
type Options struct {
	Token string      // A key or a JWT. It may be left out beside a client certificate.
	TLS   *tls.Config // Nil trusts the system's roots.

	// Transport, if not nil, carries the requests in place of the network.
	Transport http.RoundTripper
}

// A Client is safe for concurrent use.
type Client struct {
	forebearv1connect.MonitorServiceClient
	forebearv1connect.PolicyServiceClient
	forebearv1connect.ApprovalServiceClient
	forebearv1connect.EgressServiceClient
	forebearv1connect.AdminServiceClient

	// HTTP and URL reach any other path of the same server.
	HTTP connecthttp.HTTPClient
	URL  string

	http *http.Client
}

const (
	dialTimeout = 10 * time.Second
	// idleConnections lets many goroutines share a client without dialling for each call.
	idleConnections = 256
)

// New makes a client. It does not connect until the first call.
func New(serverURL string, options Options) (*Client, error) {
	if err := RequireSecure(serverURL); err != nil {
		return nil, err
	}
	if options.Transport == nil {
		// With its own dialer a Transport speaks HTTP/1.1, which in Go answers a small call sooner than HTTP/2.
		options.Transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     options.TLS,
			TLSHandshakeTimeout: dialTimeout,
			DisableCompression:  true,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     time.Minute,
		}
	}
	c := &Client{URL: strings.TrimRight(serverURL, "/"), http: &http.Client{Transport: options.Transport}}
	sender := authorizing{transport: options.Transport}
	if token := strings.TrimSpace(options.Token); token != "" {
		sender.header = []string{"Bearer " + token}
	}
	c.HTTP = sender
	rpc := c.Connect()
	c.MonitorServiceClient = forebearv1connect.NewMonitorServiceClient(rpc)
	c.PolicyServiceClient = forebearv1connect.NewPolicyServiceClient(rpc)
	c.ApprovalServiceClient = forebearv1connect.NewApprovalServiceClient(rpc)
	c.EgressServiceClient = forebearv1connect.NewEgressServiceClient(rpc)
	c.AdminServiceClient = forebearv1connect.NewAdminServiceClient(rpc)
	return c, nil
}

// Connect gives what the generated client of any other service of the same server needs.
func (c *Client) Connect(options ...connecthttp.Option) *connect.Client {
	defaults := []connecthttp.Option{
		connecthttp.WithCompressors(),   // The server never compresses, so no check negotiates it.
		connecthttp.WithReadMaxBytes(0), // The server bounds its answers, some far above Connect's default.
	}
	return connect.NewClient(connecthttp.NewTransport(c.HTTP, c.URL, append(defaults, options...)...))
}

// Close drops the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// authorizing calls the transport directly, so that no redirect can lead the token elsewhere.
type authorizing struct {
	transport http.RoundTripper
	header    []string
}

func (a authorizing) Do(request *http.Request) (*http.Response, error) {
	if a.header != nil {
		request.Header["Authorization"] = a.header
	}
	// net/http sends the headers in a packet of their own unless it can see that the body is in memory.
	if size := request.ContentLength; 0 < size && size <= onePacket {
		body := make([]byte, size)
		_, err := io.ReadFull(request.Body, body)
		if request.Body.Close(); err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return a.transport.RoundTrip(request)
}

// onePacket is the size of net/http's write buffer.
const onePacket = 4 << 10

// RequireSecure refuses a URL whose traffic would cross a network in the clear.
func RequireSecure(address string) error {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return fmt.Errorf("%q is not a URL that begins http:// or https://", address)
	case parsed.Scheme == "http" && !IsLoopback(parsed.Hostname()):
		return errors.New(parsed.Host + " is not on this machine, so its URL must begin https://")
	default:
		return nil
	}
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	if host == "127.0.0.1" || strings.EqualFold(host, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
