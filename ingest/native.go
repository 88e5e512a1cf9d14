package ingest

import (
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
)

// nativeEvent reads one event of Forebear's own format. The monitor fills in what it leaves out.
func nativeEvent(o *object, number int) monitor.Event {
	o.expect("id", "role", "agent", "text", "inputs", "calls", "call", "error", "origin", "session",
		"tool", "args", "metadata", "writer", "time", "context")
	event := monitor.Event{
		ID:       o.name("id"),
		Agent:    o.name("agent"),
		Text:     o.text("text"),
		Inputs:   o.names("inputs"),
		Call:     o.name("call"),
		Tool:     o.name("tool"),
		Args:     o.arguments("args"),
		Error:    o.flag("error"),
		Origin:   o.name("origin"),
		Metadata: string(o.get("metadata")),
		Writer:   o.name("writer"),
		Time:     o.time("time"),
	}
	if event.ID == "" {
		event.ID = "@" + strconv.Itoa(number)
	}
	if o.has("role") || event.Origin == "" {
		event.Role = role(o)
	}
	for i, call := range o.children("calls") {
		call.expect("id", "tool", "args")
		id := call.name("id")
		if id == "" {
			id = event.ID + "." + strconv.Itoa(i+1)
		}
		event.Calls = append(event.Calls, monitor.Call{ID: id, Tool: call.need("tool"), Args: call.arguments("args")})
	}
	return event
}

func nativeContext(o *object) map[string]value.Value {
	if !o.has("context") {
		return nil
	}
	object, err := value.Parse(o.get("context"))
	if err != nil {
		o.failf(`"context": %w`, err)
	} else if object.Kind() != value.KindObject {
		o.mistyped("context", "an object", o.get("context"))
	}
	context := map[string]value.Value{}
	for _, member := range object.Members() {
		context[member.Key] = member.Value
	}
	return context
}

func role(o *object) string {
	switch role := strings.ToLower(strings.TrimSpace(o.need("role"))); role {
	case monitor.RoleSystem, monitor.RoleUser, monitor.RoleAssistant, monitor.RoleTool, monitor.RoleExternal:
		return role
	case "developer":
		return monitor.RoleSystem
	case "function":
		return monitor.RoleTool
	default:
		o.failf("unknown role %.40q: use system, user, assistant or tool", role)
		return ""
	}
}
