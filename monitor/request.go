package monitor

import (
	"time"

	"github.com/forebear-dev/forebear/datalog/value"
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
