// Package page is the web page: its files, and the one request that it needs beside the API.
//
// The files hold no data, so anybody may fetch them. The page then calls the API like any other client,
// with a bearer token that the user gives it, and sees only what that token may.
package page

import (
	"context"
	"embed"
	"net/http"
	"path"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/drawing"
	"github.com/forebear-dev/forebear/rpc/service"
	"github.com/forebear-dev/forebear/workbench/why"
)

//go:embed assets
var assets embed.FS

// The browser refuses any script, style or request that is not the page's own, any string assigned as
// markup, and any frame around the Approve button.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"require-trusted-types-for 'script'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// A browser runs a module only if its type is right, and a system's own table may have it wrong.
var mediaTypes = map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

// Mount serves the page's files.
func Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, "index.html") })
	mux.HandleFunc("GET /page/{file}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) })
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)]+"; charset=utf-8")
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-cache")
	_, _ = w.Write(content) // It fails only if the browser has gone.
}

// ViewPath is where the page posts a ViewRequest.
const ViewPath = "/page/view"

// A ViewRequest names a session, and a node or a decision of it or neither.
type ViewRequest struct {
	Session  string `json:"session"`
	Node     string `json:"node"`
	Decision uint64 `json:"decision"`
	Limit    int    `json:"limit"`
}

// A View is a graph that is laid out, and the explanation of its decision.
type View struct {
	Drawing *drawing.Drawing `json:"drawing"`
	Why     *why.Explanation `json:"why,omitzero"`
}

// maxNodes bounds the work of one layout.
const maxNodes = 640

// Look answers a request, within what the caller of ctx may read.
func Look(ctx context.Context, s *service.Service, request ViewRequest) (view View, err error) {
	focus := drawing.Focus{Session: request.Session, Node: request.Node, Limit: min(request.Limit, maxNodes), Asides: true}
	if request.Node == "" && request.Decision != 0 {
		session, err := s.Readable(ctx, request.Session)
		if err != nil {
			return view, err
		}
		if view.Why, err = why.Explain(ctx, session, monitor.Viewpoint{Decision: request.Decision}, why.Options{}); err != nil {
			return view, err
		}
		focus.Decision, focus.Paths = request.Decision, drawing.Deciding(view.Why)
	}
	for {
		if view.Drawing, err = drawing.Fetch(ctx, s, focus); err != nil {
			return view, err
		}
		switch {
		case !view.Drawing.Tangled():
			return view, view.Drawing.Layout()
		case focus.Limit > 1:
			focus.Limit /= 2
		default:
			focus.Paths = focus.Paths[:len(focus.Paths)/2] // The explanation still has them all.
		}
	}
}
