// Package vocabulary names the relations that the engine supplies to a policy and reads back from it.
package vocabulary

import (
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// The index of each relation in Sources. Another dialect appends its own from SourceCount on.
const (
	Call = iota
	HTTP
	Input
	Agent
	Caller
	Role
	Context
	Config
	Now
	Ancestor
	Message
	Result
	Output
	Unattributed
	Parent
	Precedes
	Author
	Writer
	Recorded
	Metadata
	Granted
	GrantedAt

	SourceCount
)

// The index of each relation in Outputs.
const (
	Deny = iota
	Allow
	Ask
	Warn
	Suggest
	Credential

	OutputCount
)

// Prelude is the native relations with a table of functions. A function's Ambient name is a key of
// the request's context. The caller owns the result and may append to it.
func Prelude(functions []schema.Function) *schema.Prelude {
	return &schema.Prelude{Sources: Sources(), Outputs: Outputs(), Functions: functions}
}

type columns = []schema.Column

func text(name string) schema.Column { return schema.Column{Name: name, Kinds: value.Strings} }

func selector(name string) schema.Column {
	return schema.Column{Name: name, Kinds: value.Strings, Selects: true}
}

// payload is JSON that a model or tool wrote. It is Unknown where the text has no single reading.
func payload(name string) schema.Column {
	return schema.Column{Name: name, Kinds: value.JSON | value.Unknowns, Bulky: true}
}

// Sources lists the relations that the engine supplies.
func Sources() []schema.Source {
	node, tool, args := text("node"), selector("tool"), payload("args")
	setting := columns{text("key"), {Name: "value", Kinds: value.JSON}}
	when := schema.Column{Name: "time", Kinds: value.Numbers}
	returned := columns{node, tool, args, payload("value")}
	return []schema.Source{
		Call: {
			Name: "call", Scope: schema.Requested, Columns: columns{tool, args},
			Doc: "The tool call, agent transfer or delegation being checked.",
		},
		HTTP: {
			Name: "http", Scope: schema.Requested,
			Columns: columns{text("method"), text("url"), {Name: "headers", Kinds: value.Objects}, payload("body")},
			Doc:     "The outgoing HTTP request being checked. Header names are in lower case.",
		},
		Input: {
			Name: "input", Scope: schema.Requested, Shape: schema.Inputs, Columns: columns{node},
			Doc: "The messages that the action was computed from directly.",
		},
		Agent: {
			Name: "agent", Scope: schema.Requested, Columns: columns{text("name")},
			Doc: "The calling agent's label, chosen by the application.",
		},
		Caller: {
			Name: "caller", Scope: schema.Requested, Columns: columns{text("principal")},
			Doc: "Who authenticated.",
		},
		Role: {
			Name: "role", Scope: schema.Requested, Columns: columns{text("name")},
			Doc: "The roles of whoever authenticated.",
		},
		Context: {
			Name: "context", Scope: schema.Requested, Columns: setting,
			Doc: "Facts sent with the check.",
		},
		Config: {
			Name: "config", Scope: schema.Configured, Columns: setting,
			Doc: "Facts bound with the policy.",
		},
		Now: {
			Name: "now", Scope: schema.Requested, Columns: columns{when},
			Doc: "The time of the check, in seconds since 1970.",
		},
		Ancestor: {
			Name: "ancestor", Scope: schema.Ancestry, Shape: schema.Members, Columns: columns{node},
			Doc: "Each input and everything it depends on.",
		},
		Message: {
			Name: "message", Scope: schema.Ancestry,
			Columns: columns{node, selector("role"), text("agent"), {Name: "text", Kinds: value.Strings, Bulky: true}},
			Doc:     "An ancestor's text. The role is system, user, assistant, tool, or external if it is unattributed.",
		},
		Result: {
			Name: "result", Scope: schema.Ancestry, Columns: returned,
			Doc: "A tool ran and succeeded. Use it as evidence.",
		},
		Output: {
			Name: "output", Scope: schema.Ancestry, Columns: returned,
			Doc: "Anything a tool returned, failures too. Use it for taint.",
		},
		Unattributed: {
			Name: "unattributed", Scope: schema.Ancestry, Columns: columns{node, text("origin")},
			Doc: "A value whose producer is unknown or in another session.",
		},
		Parent: {
			Name: "parent", Scope: schema.Ancestry, Shape: schema.Edges,
			Columns: columns{node, {Name: "input", Kinds: value.Strings, Bulky: true}},
			Doc:     "A node depends directly on an input.",
		},
		Precedes: {
			Name: "precedes", Scope: schema.Ancestry, Shape: schema.Precedes, Columns: columns{text("earlier"), text("later")},
			Doc: "The later node depends on the earlier one, directly or not.",
		},
		Author: {
			Name: "author", Scope: schema.Ancestry, Columns: columns{node, text("agent")},
			Doc: "A node's agent label.",
		},
		Writer: {
			Name: "writer", Scope: schema.Ancestry, Columns: columns{node, text("principal")},
			Doc: "The authenticated principal that recorded a node.",
		},
		Recorded: {
			Name: "recorded", Scope: schema.Ancestry, Columns: columns{node, when},
			Doc: "When a node was recorded, in seconds since 1970.",
		},
		Metadata: {
			Name: "metadata", Scope: schema.Ancestry, Columns: columns{node, payload("value")},
			Doc: "What the adapter recorded with a node.",
		},
		Granted: {
			Name: "granted", Scope: schema.Ledger, Columns: columns{text("id"), tool, args},
			Doc: "Calls already allowed in this session, on any branch.",
		},
		GrantedAt: {
			Name: "granted_at", Scope: schema.Ledger, Columns: columns{text("id"), when},
			Doc: "When a grant was made, in seconds since 1970. Every grant has exactly one row.",
		},
	}
}

// Outputs lists the relations that make the verdict. A reason may be any value: one that is not a
// string is shown as JSON.
func Outputs() []schema.Output {
	reason := columns{{Name: "reason", Kinds: value.JSON}}
	return []schema.Output{
		Deny:       {Name: "deny", Columns: reason, Doc: "The verdict is deny. Beats everything."},
		Allow:      {Name: "allow", Doc: "Without it the verdict is deny."},
		Ask:        {Name: "ask", Columns: reason, Doc: "An otherwise allowed call needs a person."},
		Warn:       {Name: "warn", Columns: reason, Doc: "Reported with the verdict. Changes nothing."},
		Suggest:    {Name: "suggest", Columns: columns{{Name: "text", Kinds: value.JSON}}, Doc: "Advice reported with the verdict."},
		Credential: {Name: "credential", Columns: columns{text("name")}, Doc: "Adds a stored credential to an allowed HTTP request."},
	}
}
