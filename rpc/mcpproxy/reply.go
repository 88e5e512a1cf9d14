package mcpproxy

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/forebear-dev/forebear/monitor"
)

// A reply is the parts of a tool's result that a policy sees.
type reply struct {
	IsError    bool            `json:"isError"`
	ResultType string          `json:"resultType"`
	Structured json.RawMessage `json:"structuredContent"`
	TaskID     string          `json:"taskId"` // Of a receipt under the tasks extension.
	Task       struct {
		ID string `json:"taskId"`
	} `json:"task"` // Of a receipt in protocol 2025-11-25.
	Content  []block `json:"content"`
	Contents []block `json:"contents"` // Of a resource.
	Messages []struct {
		Content block `json:"content"`
	} `json:"messages"` // Of a prompt.
}

type block struct {
	Text     string `json:"text"`
	URI      string `json:"uri"`
	Resource *block `json:"resource"`
}

// describe fills in an event's text: that of the reply's blocks, or else its structured content, or else
// all of its JSON. Only a finished, readable reply with no error is a success.
func describe(event *monitor.Event, result json.RawMessage, failure error) (task string) {
	var r reply
	if failure != nil {
		event.Text, event.Error = failure.Error(), true
		if wire, ok := errors.AsType[*jsonrpc.Error](failure); ok && len(wire.Data) > 0 {
			event.Text = strings.ToValidUTF8(string(encode(wire)), "\uFFFD")
		}
		return ""
	}
	unreadable := decode(result, &r) != nil
	event.Error = unreadable || r.IsError || r.Task.ID != "" || r.ResultType != "" && r.ResultType != "complete"
	blocks := slices.Concat(r.Content, r.Contents)
	for _, message := range r.Messages {
		blocks = append(blocks, message.Content)
	}
	var texts []string
	for _, b := range blocks {
		if b.Resource != nil {
			b = *b.Resource
		}
		if b.Text != "" {
			texts = append(texts, b.Text)
		} else if b.URI != "" {
			texts = append(texts, b.URI)
		}
	}
	switch {
	case unreadable || len(texts) == 0 && r.Structured == nil:
		event.Text = string(result)
	case len(texts) == 0:
		event.Text = string(r.Structured)
	default:
		event.Text = strings.Join(texts, "\n")
	}
	event.Text = strings.ToValidUTF8(event.Text, "\uFFFD")
	return cmp.Or(r.Task.ID, r.TaskID)
}
