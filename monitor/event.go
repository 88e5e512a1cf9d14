package monitor

import "github.com/forebear-dev/forebear/graph"

type (
	// An Event is one message or tool result.
	Event = graph.Event
	// A Call is a tool call that a message makes.
	Call = graph.Call
	// A Prefix is the first inputs of an earlier node.
	Prefix = graph.Prefix
	// A Node is a recorded Event.
	Node = graph.Node
)

// The roles of a message.
const (
	RoleSystem    = graph.RoleSystem
	RoleUser      = graph.RoleUser
	RoleAssistant = graph.RoleAssistant
	RoleTool      = graph.RoleTool
	RoleExternal  = graph.RoleExternal
)
