package monitor

import "time"

// The roles of a message. External is the role of every event that has an Origin.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
	RoleExternal  = "external"
)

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
// Session.Inputs gives the whole list.
type Node struct {
	Event
	Position   int // Its place in the session's order of arrival, from 0.
	InputCount int // The length of the whole list.
}
