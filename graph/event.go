package graph

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"
)

// The roles of a message. External is the role of every event that has an Origin.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
	RoleExternal  = "external"
)

// The limits on what is recorded.
const (
	MaxIDBytes    = 1 << 10
	MaxEventBytes = 64 << 20
	MaxBatchBytes = 256 << 20
)

// The ways in which a graph refuses.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("conflict")
)

// A Refusal is an error that errors.Is takes for its Kind, with a message of its own.
type Refusal struct {
	Kind    error
	Message string
}

// Refuse makes a Refusal.
func Refuse(kind error, format string, args ...any) error {
	return &Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return r.Message }
func (r *Refusal) Unwrap() error { return r.Kind }

// An Event is one message or tool result. Once recorded it is an immutable node of its session's graph.
type Event struct {
	ID    string // Unique in the session.
	Role  string // May be left out if Origin is set.
	Agent string // A tool event takes it from the message that made the call.
	Text  string

	// Inputs are the ids of what the event was computed from, after those in Shared. An empty list is
	// nothing. A nil list with no Shared is the default: for a tool event, the message that made the
	// call; for any other, the previous event, or all of them after a run of tool events.
	Inputs []string
	Shared Prefix

	// Calls are the tool calls that this message makes. Recording them checks nothing.
	Calls []Call

	// Call is the id of the call that a tool event answers: the newest with that id. The event also
	// depends on the message that made it.
	Call string
	// Tool and Args, if Tool is set, are exactly what ran, in place of what that message asked for.
	// Such an event needs no recorded call. Give it the Call that its check had as CallID, if any.
	Tool, Args string
	// Error marks a failed result, which is taint but never evidence.
	Error bool

	// Origin marks the event as unattributed, and says where it came from.
	Origin string

	Metadata string    // JSON, or empty.
	Writer   string    // The authenticated principal. A server stamps it.
	Time     time.Time // Zero means now.
}

// A Call is a tool call that a message makes.
type Call struct {
	ID, Tool string
	Args     string // JSON. Empty means {}.
}

// A Prefix is the first Count inputs of an earlier node. It keeps "every earlier message" the same size
// on the wire and on disk however long the conversation. The zero Prefix is empty.
type Prefix struct {
	Node  string
	Count int
}

// A Node is a recorded Event, with all that it left out filled in. Its Inputs follow those in Shared;
// a long list may be split between the two otherwise than it was sent.
type Node struct {
	Event
	Position   int // Its place in the session's order of arrival, from 0.
	InputCount int // The length of the whole list.
}

// Succeeded reports whether the event is evidence that a tool ran and succeeded.
func (e *Event) Succeeded() bool { return e.Tool != "" && !e.Error && e.Origin == "" }

// normalize gives one form to each thing that can be said in two ways, and refuses what is malformed.
func (e *Event) normalize() error {
	switch {
	case e.ID == "":
		return Refuse(ErrInvalid, "an event has no id")
	case len(e.ID) > MaxIDBytes:
		return Refuse(ErrInvalid, "an event's id is longer than %d bytes", MaxIDBytes)
	case e.size() > MaxEventBytes:
		return Refuse(ErrInvalid, "event %q is larger than %d MiB", e.ID, MaxEventBytes>>20)
	case e.Metadata != "" && !jsontext.Value(e.Metadata).IsValid():
		return Refuse(ErrInvalid, "the metadata of event %q is not valid JSON", e.ID)
	case e.Args != "" && e.Tool == "":
		return Refuse(ErrInvalid, "event %q has arguments but names no tool", e.ID)
	}
	for _, call := range e.Calls {
		if call.Tool == "" || len(call.ID) > MaxIDBytes {
			return Refuse(ErrInvalid, "a call of event %q names no tool, or has an id longer than %d bytes", e.ID, MaxIDBytes)
		}
	}
	switch {
	case e.Role == "" && e.Origin != "":
		e.Role = RoleExternal
	case e.Role == RoleExternal && e.Origin == "":
		e.Origin = "unknown"
	}
	switch answers := e.Call != "" || e.Tool != ""; e.Role {
	case RoleTool:
		if !answers && e.Origin == "" {
			return Refuse(ErrInvalid, "tool event %q names neither the call that it answers nor a tool", e.ID)
		}
	case RoleSystem, RoleUser, RoleAssistant:
		if answers {
			return Refuse(ErrInvalid, "event %q answers a call, so its role must be tool and not %s", e.ID, e.Role)
		}
	case RoleExternal:
	default:
		return Refuse(ErrInvalid, "the role of event %q is %.40q, and must be system, user, assistant or tool", e.ID, e.Role)
	}
	return nil
}

func (e *Event) size() int {
	const perInput, perCall = 4, 8
	size := len(e.ID) + len(e.Agent) + len(e.Text) + len(e.Call) + len(e.Tool) + len(e.Args) +
		len(e.Origin) + len(e.Metadata) + len(e.Writer) + perInput*len(e.Inputs)
	for _, call := range e.Calls {
		size += perCall + len(call.ID) + len(call.Tool) + len(call.Args)
	}
	return size
}
