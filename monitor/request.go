package monitor

import (
	"time"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/graph"
)

// A Request asks whether one action may run: a tool call, or an HTTP request.
type Request struct {
	Tool string
	Args string // JSON. Empty means {}. Text that is not JSON, or repeats a key, is denied.
	HTTP *HTTP  // In place of Tool and Args.

	// Inputs are the ids of what the action was computed from, after those in Shared. An empty list is
	// nothing. A nil list with no Shared is the newest event, or all of a closing run of tool events.
	Inputs []string
	Shared Prefix

	// Events are recorded first, as by Record, even in a dry run.
	Events []Event

	Agent   string
	Context map[string]value.Value
	Time    time.Time // Zero means now.

	// Caller and Roles come from authentication. A server stamps them.
	Caller string
	Roles  []string

	// CallID is the model's id for the call. It pairs the grant with the result recorded later.
	CallID string
	// RequestID is made by the client, and never shown to the model. The same action and inputs under
	// the same RequestID are a retry, which ignores its own grant and adds none.
	RequestID string

	// DryRun gives the verdict but grants nothing, and neither asks for nor spends an approval.
	DryRun bool

	// Facts has rows for the Requested sources, by name, that another vocabulary adds to the native one.
	Facts map[string][][]value.Value
}

// HTTP is an outgoing HTTP request.
type HTTP struct {
	Method, URL string
	Headers     map[string]string // A policy sees the names in lower case.
	Body        string            // A policy sees the parsed value when it is JSON, else the text.
}

// MaxRequestBytes bounds a request's arguments, or its HTTP body.
const MaxRequestBytes = graph.MaxEventBytes

func (r *Request) hasAction() bool { return r.Tool != "" || r.HTTP != nil || len(r.Facts) > 0 }

func (r *Request) validate() error {
	switch {
	case r.Tool != "" && r.HTTP != nil:
		return refuse(ErrInvalid, "a request is for a tool call or for an HTTP request, and cannot be for both")
	case len(r.Args) > MaxRequestBytes || r.HTTP != nil && len(r.HTTP.Body) > MaxRequestBytes:
		return refuse(ErrInvalid, "a request is larger than %d MiB", MaxRequestBytes>>20)
	case r.Shared.Count < 0:
		return refuse(ErrInvalid, "a request cannot share a negative number of inputs")
	}
	for key, v := range r.Context {
		if !value.JSON.Has(v.Kind()) {
			return refuse(ErrInvalid, "the context's %.80q is not a JSON value", key)
		}
	}
	return nil
}
