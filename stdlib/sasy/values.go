package sasy

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/forebear-dev/forebear/datalog/value"
)

// The branches of AgentRole.
const (
	RoleSystem    = "SystemRole"
	RoleUser      = "UserRole"
	RoleAssistant = "Assistant"
	RoleAgent     = "AgentType"
)

// A ToolCall is one entry of a message's tools_json.
type ToolCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Message is a value of the record type Message.
func Message(contents string, calls []ToolCall, agent, role, entity, principal string) value.Value {
	tools := "[]"
	if len(calls) > 0 {
		encoded, _ := json.Marshal(calls, jsontext.AllowInvalidUTF8(true)) // Nothing else in strings can fail.
		tools = string(encoded)
	}
	return value.Array(value.String(contents), value.String(tools), value.String(agent), value.Array(value.String(role)),
		value.String(entity), value.String(principal))
}

// CallTool is the action $CallTool(tool, args).
func CallTool(tool, args string) value.Value {
	return value.Array(value.String("CallTool"), value.String(tool), value.String(args))
}

// HTTPRequest is the action $HTTPRequest(url, body, headers), given the headers as an object.
func HTTPRequest(url, body string, headers value.Value) value.Value {
	return value.Array(value.String("HTTPRequest"), value.String(url), value.String(body), value.String(string(headers.AppendJSON(nil))))
}
