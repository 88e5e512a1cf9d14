package ingest

import (
	"slices"
	"strconv"

	"github.com/forebear-dev/forebear/monitor"
)

// A chat turns the messages of one imported conversation into events, numbered m1, m2 and so on.
// OpenAI's and Anthropic's messages never use one key in two ways, so it takes either without asking which.
type chat struct {
	count  int
	shared monitor.Prefix // The inputs of the last model turn.
	since  []string       // That turn, and every event after it.
	events []monitor.Event
}

// message converts one message. The result is valid until the next call.
func (c *chat) message(o *object) []monitor.Event {
	c.events = c.events[:0]
	o.expect("role", "content", "tool_calls", "tool_call_id", "function_call")
	if o.has("parts") && !o.has("content") {
		o.failf(`a message with "parts" is in neither OpenAI's chat format nor Anthropic's`)
	}
	role := role(o)
	if role == monitor.RoleTool {
		c.add(openAIResult(o))
		return c.events
	}
	turn := monitor.Event{Role: role, Agent: o.name("name")}
	turn = c.content(o, turn)
	turn.Calls = append(turn.Calls, openAICalls(o)...)
	if turn.Text == "" {
		turn.Text = o.text("refusal")
	}
	// A message that only carries tool results is not also a turn: the user said nothing.
	if len(c.events) == 0 || turn.Text != "" || len(turn.Calls) > 0 {
		c.add(turn)
	}
	return c.events
}

// add makes every earlier event an input of a model turn, in space that does not grow with the chat.
// Other events keep the monitor's default inputs.
func (c *chat) add(event monitor.Event) {
	c.count++
	event.ID = "m" + strconv.Itoa(c.count)
	if event.Role == monitor.RoleAssistant {
		event.Shared, event.Inputs = c.shared, slices.Clone(c.since)
		c.shared, c.since = monitor.Prefix{}, c.since[:0]
		if c.count > 1 {
			c.shared = monitor.Prefix{Node: event.ID, Count: c.count - 1}
		}
	}
	c.since = append(c.since, event.ID)
	c.events = append(c.events, event)
}
