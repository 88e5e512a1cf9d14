package mcpproxy

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tmaxmax/go-sse"

	"github.com/forebear-dev/forebear/rpc/client"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// An httpLink does the two things that the SDK's HTTP transport does only under the SDK's own client: it
// sends the agreed protocol version, and it listens for messages that answer no request.
type httpLink struct {
	server Server

	// Requests are addressed to origin, and get the rest of the URL only as they leave. That may hold a key,
	// and an HTTP error, which the model reads and the history keeps, quotes its request's address.
	origin string
	url    *url.URL

	client  *http.Client
	version atomic.Value
	started chan struct{}
	start   func()
}

func newHTTPLink(server Server) (*httpLink, error) {
	address, err := url.Parse(server.URL)
	if err != nil {
		return nil, errors.New("its URL is malformed")
	}
	origin := (&url.URL{Scheme: address.Scheme, Host: address.Host}).String()
	if client.RequireSecure(origin) != nil {
		return nil, errors.New("its URL must begin https://, or http:// for a server on this machine")
	}
	link := &httpLink{server: server, origin: origin, url: address, started: make(chan struct{})}
	link.start = sync.OnceFunc(func() { close(link.started) })
	// A redirect would take the server's headers, and the call, somewhere else.
	link.client = &http.Client{Transport: link, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return link, nil
}

func (l *httpLink) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL = l.url
	if user := l.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for name, setting := range l.server.Headers {
		request.Header.Set(name, setting)
	}
	if version, _ := l.version.Load().(string); version != "" {
		request.Header.Set(versionHeader, version)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// follow keeps the stream open from the end of the handshake, unless the server offers none.
func (l *httpLink) follow(ctx context.Context, conn mcp.Connection, receive func(jsonrpc.Message)) {
	const pause = time.Second
	select {
	case <-l.started:
	case <-ctx.Done():
		return
	}
	for l.readStream(ctx, conn.SessionID(), receive) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (l *httpLink) readStream(ctx context.Context, session string, receive func(jsonrpc.Message)) (again bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.origin, nil)
	if err != nil {
		return false
	}
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set(sessionHeader, session)
	response, err := l.client.Do(request)
	if err != nil {
		return true
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.StatusCode >= http.StatusInternalServerError
	}
	for event, err := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: MaxMessageBytes}) {
		if err != nil {
			break
		}
		if message, err := jsonrpc.DecodeMessage([]byte(event.Data)); err == nil {
			receive(message)
		}
	}
	return true
}
