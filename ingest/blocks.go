package ingest

import (
	"strings"

	"github.com/forebear-dev/forebear/monitor"
)

// content reads a string, OpenAI's parts or Anthropic's blocks into a turn. Each tool result among
// them becomes an event of its own, after whatever part of the turn came before it.
func (c *chat) content(message *object, turn monitor.Event) monitor.Event {
	if message.get("content").Kind() != '[' {
		turn.Text = message.name("content")
		return turn
	}
	var texts []string
	for _, block := range message.children("content") {
		switch kind := strings.ToLower(block.need("type")); {
		case kind == "text" || kind == "input_text" || kind == "output_text":
			texts = append(texts, block.text("text"))
		case kind == "refusal":
			texts = append(texts, block.text("refusal"))
		case strings.HasSuffix(kind, "tool_use"): // Also server_tool_use and mcp_tool_use.
			block.expect("id", "name", "input")
			call := monitor.Call{ID: block.need("id"), Tool: block.need("name"), Args: block.arguments("input")}
			turn.Calls = append(turn.Calls, call)
		case strings.HasSuffix(kind, "tool_result"): // Also web_search_tool_result and its like.
			if len(texts) > 0 || len(turn.Calls) > 0 {
				turn.Text = strings.Join(texts, "\n")
				c.add(turn)
				texts, turn.Text, turn.Calls = nil, "", nil
			}
			c.add(anthropicResult(block))
		case strings.Contains(kind, "tool") || strings.Contains(kind, "call") || strings.Contains(kind, "function"):
			block.failf("cannot read a block of type %.40q, and skipping it could hide a call", kind)
		}
	}
	turn.Text = strings.Join(texts, "\n")
	return turn
}

func anthropicResult(block *object) monitor.Event {
	block.expect("tool_use_id", "content", "is_error")
	event := monitor.Event{
		Role: monitor.RoleTool, Call: block.need("tool_use_id"), Text: resultText(block), Error: block.flag("is_error"),
	}
	// A tool that the provider runs reports failure by its content's type.
	if block.name("type") != "tool_result" && block.get("content").Kind() == '{' {
		event.Error = event.Error || strings.HasSuffix(block.child("content").text("type"), "_error")
	}
	return event
}

// resultText is the text of a result's content. Content with anything but text and images is kept as
// JSON, so that a policy can read all of it.
func resultText(result *object) string {
	content := result.get("content")
	if content.Kind() != '[' {
		return asText(content)
	}
	var texts []string
	elements := result.split("content", content, '[')
	for _, element := range elements {
		if element.value.Kind() != '{' {
			return string(content)
		}
		switch block := result.asChild("content[]", element.value); block.text("type") {
		case "text":
			texts = append(texts, block.text("text"))
		case "image", "image_url":
		default:
			return string(content)
		}
	}
	return strings.Join(texts, "\n")
}
