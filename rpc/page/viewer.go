package page

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/forebear-dev/forebear/rpc/client"
	rpc "github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
)

// A Viewer serves the page for whatever a client reaches: a trace, a data folder or a server. The browser
// gets a token that dies with the Viewer, and never the client's own key.
type Viewer struct {
	http.Handler
	token string
}

// The page's requests. A Viewer passes on no other, so its token cannot make a key that outlives it.
var procedures = []string{
	ViewPath, rpc.AdminServiceGetIdentityProcedure,
	rpc.MonitorServiceListSessionsProcedure, rpc.MonitorServiceListDecisionsProcedure, rpc.MonitorServiceGetDecisionProcedure,
	rpc.MonitorServiceGetNodesProcedure, rpc.MonitorServiceQueryProcedure,
	rpc.ApprovalServiceListApprovalsProcedure, rpc.ApprovalServiceSettleApprovalProcedure,
}

// NewViewer makes a Viewer with a fresh token.
func NewViewer(c *client.Client) (*Viewer, error) {
	upstream, err := url.Parse(c.URL)
	if err != nil {
		return nil, err
	}
	mux, refusals := http.NewServeMux(), connecthttp.NewErrorWriter()
	v := &Viewer{Handler: mux, token: rand.Text()}
	proxy := &httputil.ReverseProxy{
		Transport: sender{c.HTTP},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.Out.Header = http.Header{"Content-Type": {"application/json"}}
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			_ = refusals.Write(w, r, connect.NewError(connect.CodeUnavailable, err.Error())) // It fails only if the browser has gone.
		},
	}
	Mount(mux)
	for _, procedure := range procedures {
		mux.HandleFunc("POST "+procedure, func(w http.ResponseWriter, r *http.Request) {
			if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+v.token)) != 1 {
				_ = refusals.Write(w, r, connect.NewError(connect.CodeUnauthenticated, "open the link that forebear view printed"))
				return
			}
			proxy.ServeHTTP(w, r)
		})
	}
	return v, nil
}

type sender struct{ connecthttp.HTTPClient }

func (s sender) RoundTrip(r *http.Request) (*http.Response, error) { return s.Do(r) }

// Link is the address that signs a browser in. The token is in the fragment, which a browser never sends.
func (v *Viewer) Link(base string) string { return base + "/#token=" + v.token }

// Serve answers on a listener until ctx ends.
func (v *Viewer) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: v, ReadTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
