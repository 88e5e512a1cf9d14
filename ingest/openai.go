package ingest

import (
	"encoding/json/jsontext"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
)

func openAICalls(message *object) (calls []monitor.Call) {
	for _, call := range message.children("tool_calls") {
		id := call.need("id")
		if call.has("custom") {
			custom := call.child("custom") // Its input is free text.
			args := value.Object(value.Member{Key: "input", Value: value.String(custom.text("input"))})
			calls = append(calls, monitor.Call{ID: id, Tool: custom.need("name"), Args: args.String()})
			continue
		}
		calls = append(calls, openAIFunction(id, call.child("function")))
	}
	if message.has("function_call") { // The older form has no ids: a result names the function.
		function := message.child("function_call")
		calls = append(calls, openAIFunction(function.name("name"), function))
	}
	return calls
}

func openAIFunction(id string, function *object) monitor.Call {
	function.expect("name", "arguments")
	return monitor.Call{ID: id, Tool: function.need("name"), Args: function.arguments("arguments")}
}

func openAIResult(message *object) monitor.Event {
	key := "tool_call_id"
	if strings.EqualFold(message.name("role"), "function") {
		key = "name"
	}
	text := resultText(message)
	// The format has no error flag, but some of its writers add one.
	flagged := message.flag("is_error") || message.text("status") == "error"
	return monitor.Event{Role: monitor.RoleTool, Call: message.need(key), Text: text, Error: flagged || looksFailed(text)}
}

func looksFailed(text string) bool {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "[BLOCKED]") || strings.HasPrefix(text, "Error") {
		return true
	}
	if !strings.HasPrefix(text, "{") || !strings.Contains(text, `"error"`) && !strings.Contains(text, `\u`) {
		return false
	}
	members, _ := split(jsontext.Value(text)) // Text that is not JSON has no members.
	for _, m := range members {
		if kind := m.value.Kind(); m.key == "error" && kind != 'n' && kind != 'f' {
			return true
		}
	}
	return false
}
